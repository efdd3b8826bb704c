"""The changes to the glossary's tables, oldest first. Add to the list, and never edit a released one."""

import sqlalchemy as sa
from alembic.operations import Operations


def create_terms(op: Operations) -> None:
    op.create_table(
        "glossary_terms",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("workspace_id", sa.BigInteger, sa.ForeignKey("workspaces.id"), nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("term", sa.Text, nullable=False),
        sa.Column("meaning", sa.Text, nullable=False),
        sa.Column("author_id", sa.BigInteger, sa.ForeignKey("people.id")),
        sa.UniqueConstraint("workspace_id", "key"),
    )


MIGRATIONS = [create_terms]
