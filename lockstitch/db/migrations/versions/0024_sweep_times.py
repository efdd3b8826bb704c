"""When the last sweep was, so that a leap of the clock can be noticed."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    for name in ("swept_at", "sweep_put_off_at"):
        op.add_column("workspaces", sa.Column(name, sa.DateTime(timezone=True)))
