"""Marks of outside content, and what retries, caps, the sweep and connectors need to remember.

The numbers that are missing before this one were never released.
"""

from lockstitch.db.migrations import ddl

revision = "0026"
down_revision = "0023"


def upgrade() -> None:
    # Nothing says where the earlier rows came from, so they are taken for outside content.
    for table in ("volume_files", "data_tables"):
        ddl.add_columns(table, ddl.required("is_outside_content", ddl.BOOLEAN, default=True))
    ddl.add_columns(
        "tool_calls",
        ddl.required("follows_outside_content", ddl.BOOLEAN, default=True),
        ddl.optional("links_followed", ddl.INTEGER),
        ddl.required("runs_after", ddl.JSON, default="[]"),
    )
    ddl.add_columns("steps", ddl.required("note", ddl.TEXT, default=""))
    ddl.add_columns(
        "answers",
        ddl.required("lost_attempts", ddl.INTEGER, default="0"),
        ddl.required("was_declined", ddl.BOOLEAN, default=False),
    )
    ddl.add_columns("holds", ddl.optional("awaited", ddl.INTEGER))
    ddl.add_columns(
        "workspaces",
        ddl.optional("swept_at", ddl.TIME),
        ddl.optional("sweep_put_off_at", ddl.TIME),
        ddl.required("connector_moves", ddl.JSON, default="{}"),
    )
    ddl.create_table(
        "odd_tools",
        ddl.reference("workspace_id", "workspaces"),
        ddl.required("tool", ddl.TEXT),
        ddl.required("model", ddl.TEXT),
        ddl.required("digest", ddl.TEXT),
        key=["workspace_id", "tool", "model"],
    )
