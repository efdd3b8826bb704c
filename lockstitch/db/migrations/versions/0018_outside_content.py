"""The mark of outside content on calls, files and tables, and the order of a step's calls."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    # Nothing says where the earlier rows came from, so they are taken at their worst.
    for table, column in [
        ("tool_calls", "follows_outside_content"),
        ("volume_files", "is_outside_content"),
        ("data_tables", "is_outside_content"),
    ]:
        op.add_column(table, sa.Column(column, sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column(
        "tool_calls", sa.Column("links_followed", sa.BigInteger().with_variant(sa.Integer, "sqlite"))
    )
    op.add_column("tool_calls", sa.Column("runs_after", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("steps", sa.Column("note", sa.Text(), nullable=False, server_default=""))
