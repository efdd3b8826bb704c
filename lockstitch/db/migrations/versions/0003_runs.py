"""Scheduled tasks, unattended runs, their posts, and the monthly caps."""

from alembic import op

from lockstitch.db.migrations import ddl

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    ddl.create_table(
        "spending",
        ddl.reference("workspace_id", "workspaces"),
        ddl.required("month", ddl.TEXT),
        ddl.required("account", ddl.TEXT),
        ddl.required("nano_usd", ddl.INTEGER),
        ddl.optional("warned_of", ddl.INTEGER),
        key=["workspace_id", "month", "account"],
    )
    ddl.create_table(
        "holds",
        ddl.reference("answer_id", "answers"),
        ddl.reference("workspace_id", "workspaces"),
        ddl.required("account", ddl.TEXT),
        ddl.required("nano_usd", ddl.INTEGER),
        key=["answer_id"],
    )
    ddl.create_table(
        "scheduled_tasks",
        *ddl.id_and_workspace(),
        ddl.reference("creator_id", "people"),
        ddl.reference("conversation_id", "conversations"),
        ddl.reference("call_id", "tool_calls", nullable=True, ondelete="SET NULL"),
        ddl.required("title", ddl.TEXT),
        ddl.required("instruction", ddl.TEXT),
        ddl.required("zone", ddl.TEXT),
        ddl.optional("recurrence", ddl.JSON),
        ddl.required("only_if_news", ddl.BOOLEAN),
        ddl.required("state", ddl.WORD),
        ddl.optional("due_at", ddl.TIME),
        ddl.required("pause_reason", ddl.TEXT),
        ddl.required("failures_in_a_row", ddl.INTEGER),
        ddl.required("created_at", ddl.TIME),
        unique=[["call_id"]],
    )
    ddl.create_index("scheduled_tasks", "conversation_id")
    ddl.create_index("scheduled_tasks", "creator_id", "state")
    ddl.create_index("scheduled_tasks", "due_at")
    ddl.create_table(
        "runs",
        *ddl.id_and_workspace(),
        ddl.required("origin", ddl.WORD),
        ddl.reference("owner_id", "people"),
        ddl.required("title", ddl.TEXT),
        ddl.reference("conversation_id", "conversations", nullable=True),
        ddl.reference("answer_id", "answers", nullable=True),
        ddl.required("zone", ddl.TEXT),
        ddl.required("state", ddl.WORD),
        ddl.optional("outcome", ddl.WORD),
        ddl.required("reason", ddl.TEXT),
        ddl.required("created_at", ddl.TIME),
        ddl.optional("ended_at", ddl.TIME),
        ddl.reference("task_id", "scheduled_tasks", nullable=True),
        ddl.required("only_if_news", ddl.BOOLEAN),
        ddl.reference("parent_id", "conversations", nullable=True),
        ddl.reference("call_id", "tool_calls", nullable=True, ondelete="SET NULL"),
        ddl.optional("webhook", ddl.TEXT),
        unique=[["call_id"], ["conversation_id"]],
    )
    ddl.create_index("runs", "parent_id")
    ddl.create_index("runs", "state", "owner_id")
    ddl.create_index("runs", "task_id")
    ddl.create_index("runs", "webhook", "created_at")
    ddl.create_table(
        "posts",
        *ddl.id_and_workspace(),
        ddl.required("key", ddl.TEXT),
        ddl.required("marker", ddl.TEXT),
        ddl.reference("recipient_id", "people", nullable=True),
        ddl.reference("conversation_id", "conversations", nullable=True),
        ddl.required("text", ddl.TEXT),
        ddl.optional("about_channel", ddl.TEXT),
        ddl.reference("run_id", "runs", nullable=True),
        ddl.reference("answer_id", "answers", nullable=True),
        ddl.required("created_at", ddl.TIME),
        ddl.required("is_due", ddl.BOOLEAN),
        ddl.optional("channel", ddl.TEXT),
        ddl.optional("thread", ddl.TEXT),
        ddl.optional("sent_at", ddl.TIME),
        ddl.optional("ts", ddl.TEXT),
        ddl.optional("shown_digest", ddl.TEXT),
        unique=[["key"]],
    )
    ddl.create_index("posts", "channel", "ts")
    ddl.create_index("posts", "is_due")
    ddl.add_columns(
        "answers",
        ddl.required("origin", ddl.WORD, default="person"),
        ddl.required("out_of_credit", ddl.BOOLEAN, default=False),
    )
    ddl.add_columns(
        "conversations",
        ddl.required("origin", ddl.WORD, default="person"),
        ddl.required("run_is_open", ddl.BOOLEAN, default=False),
    )
    op.drop_index("ix_conversations_workspace_id_channel", table_name="conversations")
    ddl.create_index("conversations", "workspace_id", "channel", "thread")
    ddl.add_columns("messages", ddl.optional("run_id", ddl.INTEGER))
    ddl.add_columns("requests", ddl.required("only_requester", ddl.BOOLEAN, default=False))
    ddl.add_columns(
        "workspaces",
        ddl.required("webhooks", ddl.JSON, default="{}"),
        ddl.required("is_paused", ddl.BOOLEAN, default=False),
    )
