"""When each connector was last pointed elsewhere, so that earlier approvals do not follow it."""

from lockstitch.db.migrations import ddl

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    ddl.add_columns("workspaces", ddl.required("connector_moves", ddl.JSON, default="{}"))
