"""What it takes to answer replies that Slack delivers out of order."""

from lockstitch.db.migrations import ddl

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    ddl.add_columns("messages", ddl.required("is_undecided", ddl.BOOLEAN, default=False))
    ddl.create_table(
        "stray_replies",
        ddl.reference("workspace_id", "workspaces"),
        ddl.required("channel", ddl.TEXT),
        ddl.required("thread", ddl.TEXT),
        ddl.required("sent_at", ddl.TIME),
        ddl.required("created_at", ddl.TIME),
        key=["workspace_id", "channel", "thread", "sent_at"],
    )
    ddl.create_index("stray_replies", "created_at")
