"""Usage, summed by the day."""

from lockstitch.db.migrations import ddl

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    ddl.create_table(
        "usage_totals",
        ddl.reference("workspace_id", "workspaces"),
        ddl.required("split", ddl.TEXT),
        ddl.required("day", ddl.TIME),
        ddl.required("name", ddl.TEXT),
        ddl.required("requests", ddl.INTEGER),
        ddl.optional("nano_usd", ddl.INTEGER),
        ddl.required("unpriced_tokens", ddl.INTEGER),
        key=["workspace_id", "split", "day", "name"],
    )
