"""Lets an answer wait in line for money that others hold."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column("holds", sa.Column("awaited", sa.BigInteger().with_variant(sa.Integer(), "sqlite")))
