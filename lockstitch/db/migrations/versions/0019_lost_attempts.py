"""Counts the attempts at a step that died, so that retries have an end."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("answers", sa.Column("lost_attempts", number, nullable=False, server_default="0"))
