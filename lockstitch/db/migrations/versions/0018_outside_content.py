"""The mark of outside content on calls, files and tables, and the order of a step's calls."""

from lockstitch.db.migrations import ddl

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    # Nothing says where the earlier rows came from, so they are taken at their worst.
    for table, column in [
        ("tool_calls", "follows_outside_content"),
        ("volume_files", "is_outside_content"),
        ("data_tables", "is_outside_content"),
    ]:
        ddl.add_columns(table, ddl.required(column, ddl.BOOLEAN, default=True))
    ddl.add_columns(
        "tool_calls",
        ddl.optional("links_followed", ddl.INTEGER),
        ddl.required("runs_after", ddl.JSON, default="[]"),
    )
    ddl.add_columns("steps", ddl.required("note", ddl.TEXT, default=""))
