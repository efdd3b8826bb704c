"""Counts the attempts at a step that died, so that retries have an end."""

from lockstitch.db.migrations import ddl

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    ddl.add_columns("answers", ddl.required("lost_attempts", ddl.INTEGER, default="0"))
