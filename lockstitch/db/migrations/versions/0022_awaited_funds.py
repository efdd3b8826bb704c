"""Lets an answer wait in line for money that others hold."""

from lockstitch.db.migrations import ddl

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    ddl.add_columns("holds", ddl.optional("awaited", ddl.INTEGER))
