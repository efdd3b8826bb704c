"""Approvals and questions, with their approvers, decisions and cards."""

from lockstitch.db.migrations import ddl

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    ddl.create_table(
        "route_threads",
        *ddl.id_and_workspace(),
        ddl.reference("conversation_id", "conversations"),
        ddl.required("channel", ddl.TEXT),
        ddl.optional("ts", ddl.TEXT),
        ddl.required("approver_ids", ddl.JSON),
        unique=[["conversation_id", "channel"]],
    )
    ddl.create_table(
        "requests",
        *ddl.id_and_workspace(),
        ddl.reference("conversation_id", "conversations"),
        ddl.reference("answer_id", "answers"),
        ddl.reference("call_id", "tool_calls", nullable=True, ondelete="SET NULL"),
        ddl.reference("requester_id", "people"),
        ddl.required("kind", ddl.WORD),
        ddl.required("state", ddl.WORD),
        ddl.required("tool", ddl.TEXT),
        ddl.required("first_arguments", ddl.TEXT),
        ddl.required("arguments", ddl.TEXT),
        ddl.required("revision", ddl.INTEGER),
        ddl.required("arguments_schema", ddl.JSON),
        ddl.required("hold_reason", ddl.TEXT),
        ddl.required("anyone_may_decide", ddl.BOOLEAN),
        ddl.required("approvals_needed", ddl.INTEGER),
        ddl.required("not_requester", ddl.BOOLEAN),
        ddl.required("offers_thread", ddl.BOOLEAN),
        ddl.reference("route_id", "route_threads", nullable=True),
        ddl.required("created_at", ddl.TIME),
        ddl.optional("announced_at", ddl.TIME),
        ddl.optional("edited_at", ddl.TIME),
        ddl.optional("remind_at", ddl.TIME),
        ddl.optional("escalate_at", ddl.TIME),
        ddl.required("escalated", ddl.BOOLEAN),
        ddl.optional("expires_at", ddl.TIME),
        ddl.optional("settled_at", ddl.TIME),
        ddl.optional("outcome", ddl.WORD),
        ddl.required("is_planned", ddl.BOOLEAN),
        ddl.optional("cards_due_at", ddl.TIME),
        unique=[["call_id"]],
    )
    ddl.create_index("requests", "answer_id")
    ddl.create_index("requests", "cards_due_at")
    ddl.create_index("requests", "conversation_id", "state")
    ddl.create_index("requests", "state", "expires_at")
    ddl.create_table(
        "approvers",
        *ddl.id_and_workspace(),
        ddl.reference("request_id", "requests"),
        ddl.reference("person_id", "people"),
        ddl.required("role", ddl.WORD),
    )
    ddl.create_index("approvers", "request_id")
    ddl.create_table(
        "cards",
        *ddl.id_and_workspace(),
        ddl.reference("request_id", "requests"),
        ddl.required("marker", ddl.TEXT),
        ddl.required("place", ddl.WORD),
        ddl.reference("recipient_id", "people", nullable=True),
        ddl.optional("channel", ddl.TEXT),
        ddl.optional("thread", ddl.TEXT),
        ddl.optional("ts", ddl.TEXT),
        ddl.required("state", ddl.WORD),
        ddl.required("created_at", ddl.TIME),
        ddl.required("posts", ddl.INTEGER),
        ddl.optional("posted_at", ddl.TIME),
        ddl.required("may_be_doubled", ddl.BOOLEAN),
        ddl.optional("shown_digest", ddl.TEXT),
        ddl.required("shown_revision", ddl.INTEGER),
        ddl.optional("redrawn_at", ddl.TIME),
        ddl.required("failures", ddl.INTEGER),
        ddl.optional("error", ddl.TEXT),
        ddl.optional("failed_at", ddl.TIME),
        ddl.optional("retry_at", ddl.TIME),
        unique=[["marker"]],
    )
    ddl.create_index("cards", "channel", "thread")
    ddl.create_index("cards", "request_id")
    ddl.create_table(
        "decisions",
        *ddl.id_and_workspace(),
        ddl.reference("request_id", "requests"),
        ddl.reference("person_id", "people"),
        ddl.required("choice", ddl.WORD),
        ddl.required("via", ddl.WORD),
        ddl.required("revision", ddl.INTEGER),
        ddl.required("arguments", ddl.TEXT),
        ddl.required("text", ddl.TEXT),
        ddl.reference("message_id", "messages", nullable=True),
        ddl.required("created_at", ddl.TIME),
    )
    ddl.create_index("decisions", "message_id")
    ddl.create_index("decisions", "request_id")
