"""Workspaces, people, agents, conversations and answers."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)
WORD = sa.String(32)


def upgrade() -> None:
    op.create_table(
        "workspaces",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("models", sa.JSON(), nullable=False),
        sa.Column("connectors", sa.JSON(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("sealed_key_check", sa.Text(), nullable=False),
        sa.Column("sealed_model_connection", sa.Text(), nullable=True),
        sa.Column("slack_team_id", sa.Text(), nullable=True),
        sa.Column("slack_bot_user_id", sa.Text(), nullable=True),
        sa.Column("slack_bot_id", sa.Text(), nullable=True),
        sa.Column("slack_bot_name", sa.Text(), nullable=True),
        sa.Column("sealed_slack_bot_token", sa.Text(), nullable=True),
        sa.Column("slack_connected_at", TIME, nullable=True),
        sa.Column("slack_heard_until", TIME, nullable=True),
        sa.Column("slack_gap_ended_at", TIME, nullable=True),
        sa.Column("slack_catch_up_from", TIME, nullable=True),
        sa.Column("slack_rations_reading", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workspaces"),
        sa.UniqueConstraint("slack_team_id", name="uq_workspaces_slack_team_id"),
    )
    op.create_table(
        "agents",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("handle", sa.Text(), nullable=False),
        sa.Column("is_default", sa.Boolean(), nullable=False),
        sa.Column("approval_rights", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_agents_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_agents"),
        sa.UniqueConstraint("workspace_id", "handle", name="uq_agents_workspace_id_handle"),
    )
    op.create_table(
        "people",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("slack_user_id", sa.Text(), nullable=True),
        sa.Column("slack_team_id", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("zone", sa.Text(), nullable=False),
        sa.Column("standing", WORD, nullable=False),
        sa.Column("checked_at", TIME, nullable=True),
        sa.Column("is_admin", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_people_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_people"),
        sa.UniqueConstraint("workspace_id", "slack_user_id", name="uq_people_workspace_id_slack_user_id"),
    )
    op.create_table(
        "wakes",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("workflow_type", sa.Text(), nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("search_attributes", sa.JSON(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_wakes_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_wakes"),
    )
    op.create_index("ix_wakes_workflow_id", "wakes", ["workflow_id"])
    op.create_table(
        "agent_versions",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("agent_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=True),
        sa.Column("definition", sa.JSON(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name="fk_agent_versions_agent_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_agent_versions_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_agent_versions"),
        sa.UniqueConstraint("agent_id", "number", name="uq_agent_versions_agent_id_number"),
    )
    op.create_table(
        "conversations",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("workflow_id", sa.Text(), nullable=False),
        sa.Column("surface", WORD, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text(), nullable=False),
        sa.Column("is_direct", sa.Boolean(), nullable=False),
        sa.Column("agent_id", INTEGER, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("active_at", TIME, nullable=False),
        sa.Column("joined_at", TIME, nullable=True),
        sa.Column("muted", sa.Boolean(), nullable=False),
        sa.Column("read_through", sa.Text(), nullable=True),
        sa.Column("has_gap", sa.Boolean(), nullable=False),
        sa.Column("compared_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name="fk_conversations_agent_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_conversations_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_conversations"),
        sa.UniqueConstraint("workflow_id", name="uq_conversations_workflow_id"),
    )
    op.create_index("ix_conversations_workspace_id_channel", "conversations", ["workspace_id", "channel"])
    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("person_id", INTEGER, nullable=False),
        sa.Column("kind", WORD, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_tokens_person_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_tokens_workspace_id"),
        sa.PrimaryKeyConstraint("digest", name="pk_tokens"),
    )
    op.create_table(
        "answers",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=False),
        sa.Column("agent_version_id", INTEGER, nullable=False),
        sa.Column("asker_id", INTEGER, nullable=False),
        sa.Column("asker_zone", sa.Text(), nullable=False),
        sa.Column("asked_at", TIME, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("attempt_open", sa.Boolean(), nullable=False),
        sa.Column("model_index", INTEGER, nullable=False),
        sa.Column("model_failures", INTEGER, nullable=False),
        sa.Column("context_tokens", INTEGER, nullable=True),
        sa.Column("requested_ending", WORD, nullable=True),
        sa.Column("ending_after_calls", WORD, nullable=True),
        sa.Column("waits_for_person", sa.Boolean(), nullable=False),
        sa.Column("live_text", sa.Text(), nullable=False),
        sa.Column("broken_text", sa.Text(), nullable=False),
        sa.Column("ending", WORD, nullable=True),
        sa.Column("ending_note", sa.Text(), nullable=False),
        sa.Column("delivery_error", sa.Text(), nullable=True),
        sa.Column("finished_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_version_id"], ["agent_versions.id"], name="fk_answers_agent_version_id"
        ),
        sa.ForeignKeyConstraint(["asker_id"], ["people.id"], name="fk_answers_asker_id"),
        sa.ForeignKeyConstraint(["conversation_id"], ["conversations.id"], name="fk_answers_conversation_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_answers_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_answers"),
    )
    op.create_index("ix_answers_conversation_id_id", "answers", ["conversation_id", "id"])
    op.create_index("ix_answers_finished_at", "answers", ["finished_at"])
    op.create_table(
        "messages",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("author_id", INTEGER, nullable=False),
        sa.Column("kind", WORD, nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("sent_at", TIME, nullable=False),
        sa.Column("edited_at", TIME, nullable=True),
        sa.Column("addresses_agent", sa.Boolean(), nullable=False),
        sa.Column("mentions_agent", sa.Boolean(), nullable=False),
        sa.Column("addresses_other", sa.Boolean(), nullable=False),
        sa.Column("mentions_other", sa.Boolean(), nullable=False),
        sa.Column("from_bot", sa.Boolean(), nullable=False),
        sa.Column("has_quotes", sa.Boolean(), nullable=False),
        sa.Column("needs_names", sa.Boolean(), nullable=False),
        sa.Column("judged_a_request", sa.Boolean(), nullable=True),
        sa.Column("marked_waiting", sa.Boolean(), nullable=False),
        sa.Column("continues_answer_id", INTEGER, nullable=True),
        sa.Column("choice", WORD, nullable=True),
        sa.Column("card_marker", sa.Text(), nullable=True),
        sa.Column("card_revision", INTEGER, nullable=True),
        sa.Column("answer_id", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_messages_answer_id"),
        sa.ForeignKeyConstraint(["author_id"], ["people.id"], name="fk_messages_author_id"),
        sa.ForeignKeyConstraint(
            ["continues_answer_id"], ["answers.id"], name="fk_messages_continues_answer_id"
        ),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversations.id"], name="fk_messages_conversation_id"
        ),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_messages_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_messages"),
        sa.UniqueConstraint(
            "workspace_id", "channel", "external_id", name="uq_messages_workspace_id_channel_external_id"
        ),
    )
    op.create_index("ix_messages_answer_id", "messages", ["answer_id"])
    op.create_index("ix_messages_conversation_id_state", "messages", ["conversation_id", "state"])
    op.create_index("ix_messages_state", "messages", ["state"])
    op.create_table(
        "slack_parts",
        sa.Column("marker", sa.Text(), nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=False),
        sa.Column("answer_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("ts", sa.Text(), nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("start", INTEGER, nullable=False),
        sa.Column("end", INTEGER, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("tasks", sa.JSON(), nullable=False),
        sa.Column("recorded_by_attempt", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_slack_parts_answer_id"),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversations.id"], name="fk_slack_parts_conversation_id"
        ),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_slack_parts_workspace_id"),
        sa.PrimaryKeyConstraint("marker", name="pk_slack_parts"),
    )
    op.create_index("ix_slack_parts_answer_id", "slack_parts", ["answer_id"])
    op.create_index("ix_slack_parts_conversation_id", "slack_parts", ["conversation_id"])
    op.create_table(
        "steps",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("answer_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("response", sa.Text(), nullable=False),
        sa.Column("context_tokens", INTEGER, nullable=False),
        sa.Column("cached_tokens", INTEGER, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_steps_answer_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_steps_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_steps"),
        sa.UniqueConstraint("answer_id", "number", name="uq_steps_answer_id_number"),
    )
    op.create_table(
        "summaries",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=False),
        sa.Column("through_answer_id", INTEGER, nullable=False),
        sa.Column("through_step", INTEGER, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversations.id"], name="fk_summaries_conversation_id"
        ),
        sa.ForeignKeyConstraint(["through_answer_id"], ["answers.id"], name="fk_summaries_through_answer_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_summaries_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_summaries"),
    )
    op.create_index("ix_summaries_conversation_id", "summaries", ["conversation_id"])
    op.create_table(
        "notices",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=False),
        sa.Column("message_id", INTEGER, nullable=False),
        sa.Column("kind", WORD, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("sent", sa.Boolean(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["conversation_id"], ["conversations.id"], name="fk_notices_conversation_id"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_notices_message_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_notices_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_notices"),
    )
    op.create_index("ix_notices_sent_conversation_id", "notices", ["sent", "conversation_id"])
    op.create_table(
        "tool_calls",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("step_id", INTEGER, nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("arguments", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("effect", WORD, nullable=False),
        sa.Column("is_repeatable", sa.Boolean(), nullable=False),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("remark", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("is_outside_content", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["step_id"], ["steps.id"], name="fk_tool_calls_step_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_tool_calls_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_tool_calls"),
    )
    op.create_index("ix_tool_calls_step_id", "tool_calls", ["step_id"])
    op.create_table(
        "usage",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("person_id", INTEGER, nullable=False),
        sa.Column("answer_id", INTEGER, nullable=True),
        sa.Column("message_id", INTEGER, nullable=True),
        sa.Column("purpose", WORD, nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("model_name", sa.Text(), nullable=False),
        sa.Column("input_tokens", INTEGER, nullable=False),
        sa.Column("output_tokens", INTEGER, nullable=False),
        sa.Column("nano_usd", INTEGER, nullable=True),
        sa.Column("estimated", sa.Boolean(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_usage_answer_id"),
        sa.ForeignKeyConstraint(["message_id"], ["messages.id"], name="fk_usage_message_id"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_usage_person_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_usage_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_usage"),
    )
    op.create_index("ix_usage_answer_id", "usage", ["answer_id"])
    op.create_index("ix_usage_message_id", "usage", ["message_id"])
