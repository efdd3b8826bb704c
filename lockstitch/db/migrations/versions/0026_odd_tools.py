"""The tools that have given trouble in use, and whether a model has refused an answer."""

from lockstitch.db.migrations import ddl

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    ddl.add_columns("answers", ddl.required("was_declined", ddl.BOOLEAN, default=False))
    ddl.create_table(
        "odd_tools",
        ddl.reference("workspace_id", "workspaces"),
        ddl.required("tool", ddl.TEXT),
        ddl.required("model", ddl.TEXT),
        ddl.required("digest", ddl.TEXT),
        key=["workspace_id", "tool", "model"],
    )
