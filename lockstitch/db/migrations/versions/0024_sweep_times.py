"""When the last sweep was, so that a leap of the clock can be noticed."""

from lockstitch.db.migrations import ddl

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    for name in ("swept_at", "sweep_put_off_at"):
        ddl.add_columns("workspaces", ddl.optional(name, ddl.TIME))
