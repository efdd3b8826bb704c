"""Approvals and questions, with their approvers, decisions and cards."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)
WORD = sa.String(32)


def upgrade() -> None:
    op.create_table(
        "route_threads",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("ts", sa.Text(), nullable=True),
        sa.Column("approver_ids", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversations.id"], name="fk_route_threads_conversation_id"
        ),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_route_threads_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_route_threads"),
        sa.UniqueConstraint("conversation_id", "channel", name="uq_route_threads_conversation_id_channel"),
    )
    op.create_table(
        "requests",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=False),
        sa.Column("answer_id", INTEGER, nullable=False),
        sa.Column("call_id", INTEGER, nullable=True),
        sa.Column("requester_id", INTEGER, nullable=False),
        sa.Column("kind", WORD, nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("first_arguments", sa.Text(), nullable=False),
        sa.Column("arguments", sa.Text(), nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("arguments_schema", sa.JSON(), nullable=False),
        sa.Column("hold_reason", sa.Text(), nullable=False),
        sa.Column("anyone_may_decide", sa.Boolean(), nullable=False),
        sa.Column("approvals_needed", INTEGER, nullable=False),
        sa.Column("not_requester", sa.Boolean(), nullable=False),
        sa.Column("offers_thread", sa.Boolean(), nullable=False),
        sa.Column("route_id", INTEGER, nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("announced_at", TIME, nullable=True),
        sa.Column("edited_at", TIME, nullable=True),
        sa.Column("remind_at", TIME, nullable=True),
        sa.Column("escalate_at", TIME, nullable=True),
        sa.Column("escalated", sa.Boolean(), nullable=False),
        sa.Column("expires_at", TIME, nullable=True),
        sa.Column("settled_at", TIME, nullable=True),
        sa.Column("outcome", WORD, nullable=True),
        sa.Column("is_planned", sa.Boolean(), nullable=False),
        sa.Column("cards_due_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_requests_answer_id"),
        sa.ForeignKeyConstraint(
            ["call_id"], ["tool_calls.id"], name="fk_requests_call_id", ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversations.id"], name="fk_requests_conversation_id"
        ),
        sa.ForeignKeyConstraint(["requester_id"], ["people.id"], name="fk_requests_requester_id"),
        sa.ForeignKeyConstraint(["route_id"], ["route_threads.id"], name="fk_requests_route_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_requests_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_requests"),
        sa.UniqueConstraint("call_id", name="uq_requests_call_id"),
    )
    op.create_index("ix_requests_answer_id", "requests", ["answer_id"])
    op.create_index("ix_requests_cards_due_at", "requests", ["cards_due_at"])
    op.create_index("ix_requests_conversation_id_state", "requests", ["conversation_id", "state"])
    op.create_index("ix_requests_state_expires_at", "requests", ["state", "expires_at"])
    op.create_table(
        "approvers",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("request_id", INTEGER, nullable=False),
        sa.Column("person_id", INTEGER, nullable=False),
        sa.Column("role", WORD, nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_approvers_person_id"),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name="fk_approvers_request_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_approvers_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_approvers"),
    )
    op.create_index("ix_approvers_request_id", "approvers", ["request_id"])
    op.create_table(
        "cards",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("request_id", INTEGER, nullable=False),
        sa.Column("marker", sa.Text(), nullable=False),
        sa.Column("place", WORD, nullable=False),
        sa.Column("recipient_id", INTEGER, nullable=True),
        sa.Column("channel", sa.Text(), nullable=True),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("ts", sa.Text(), nullable=True),
        sa.Column("state", WORD, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("posts", INTEGER, nullable=False),
        sa.Column("posted_at", TIME, nullable=True),
        sa.Column("may_be_doubled", sa.Boolean(), nullable=False),
        sa.Column("shown_digest", sa.Text(), nullable=True),
        sa.Column("shown_revision", INTEGER, nullable=False),
        sa.Column("redrawn_at", TIME, nullable=True),
        sa.Column("failures", INTEGER, nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("failed_at", TIME, nullable=True),
        sa.Column("retry_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["recipient_id"], ["people.id"], name="fk_cards_recipient_id"),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name="fk_cards_request_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_cards_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_cards"),
        sa.UniqueConstraint("marker", name="uq_cards_marker"),
    )
    op.create_index("ix_cards_channel_thread", "cards", ["channel", "thread"])
    op.create_index("ix_cards_request_id", "cards", ["request_id"])
    op.create_table(
        "decisions",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("request_id", INTEGER, nullable=False),
        sa.Column("person_id", INTEGER, nullable=False),
        sa.Column("choice", WORD, nullable=False),
        sa.Column("via", WORD, nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("arguments", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("message_id", INTEGER, nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_decisions_message_id"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_decisions_person_id"),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name="fk_decisions_request_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_decisions_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_decisions"),
    )
    op.create_index("ix_decisions_message_id", "decisions", ["message_id"])
    op.create_index("ix_decisions_request_id", "decisions", ["request_id"])
