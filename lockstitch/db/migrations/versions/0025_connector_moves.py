"""When each connector was last pointed elsewhere, so that earlier approvals do not follow it."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("connector_moves", sa.JSON(), nullable=False, server_default="{}"))
