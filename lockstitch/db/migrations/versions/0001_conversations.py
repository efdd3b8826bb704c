"""Workspaces, people, agents, conversations and answers."""

from lockstitch.db.migrations import ddl

revision = "0001"
down_revision = None


def upgrade() -> None:
    ddl.create_table(
        "workspaces",
        ddl.required("id", ddl.INTEGER),
        ddl.required("name", ddl.TEXT),
        ddl.required("settings", ddl.JSON),
        ddl.required("models", ddl.JSON),
        ddl.required("connectors", ddl.JSON),
        ddl.required("created_at", ddl.TIME),
        ddl.required("sealed_key_check", ddl.TEXT),
        ddl.optional("sealed_model_connection", ddl.TEXT),
        ddl.optional("slack_team_id", ddl.TEXT),
        ddl.optional("slack_bot_user_id", ddl.TEXT),
        ddl.optional("slack_bot_id", ddl.TEXT),
        ddl.optional("slack_bot_name", ddl.TEXT),
        ddl.optional("sealed_slack_bot_token", ddl.TEXT),
        ddl.optional("slack_connected_at", ddl.TIME),
        ddl.optional("slack_heard_until", ddl.TIME),
        ddl.optional("slack_gap_ended_at", ddl.TIME),
        ddl.optional("slack_catch_up_from", ddl.TIME),
        ddl.required("slack_rations_reading", ddl.BOOLEAN),
        unique=[["slack_team_id"]],
    )
    ddl.create_table(
        "agents",
        *ddl.id_and_workspace(),
        ddl.required("handle", ddl.TEXT),
        ddl.required("is_default", ddl.BOOLEAN),
        ddl.required("approval_rights", ddl.JSON),
        unique=[["workspace_id", "handle"]],
    )
    ddl.create_table(
        "people",
        *ddl.id_and_workspace(),
        ddl.optional("slack_user_id", ddl.TEXT),
        ddl.optional("slack_team_id", ddl.TEXT),
        ddl.required("name", ddl.TEXT),
        ddl.required("zone", ddl.TEXT),
        ddl.required("standing", ddl.WORD),
        ddl.optional("checked_at", ddl.TIME),
        ddl.required("is_admin", ddl.BOOLEAN),
        unique=[["workspace_id", "slack_user_id"]],
    )
    ddl.create_table(
        "wakes",
        *ddl.id_and_workspace(),
        ddl.required("workflow_type", ddl.TEXT),
        ddl.required("workflow_id", ddl.TEXT),
        ddl.required("summary", ddl.TEXT),
        ddl.required("search_attributes", ddl.JSON),
        ddl.required("created_at", ddl.TIME),
    )
    ddl.create_index("wakes", "workflow_id")
    ddl.create_table(
        "agent_versions",
        *ddl.id_and_workspace(),
        ddl.reference("agent_id", "agents"),
        ddl.optional("number", ddl.INTEGER),
        ddl.required("definition", ddl.JSON),
        ddl.required("created_at", ddl.TIME),
        unique=[["agent_id", "number"]],
    )
    ddl.create_table(
        "conversations",
        *ddl.id_and_workspace(),
        ddl.required("workflow_id", ddl.TEXT),
        ddl.required("surface", ddl.WORD),
        ddl.required("channel", ddl.TEXT),
        ddl.required("thread", ddl.TEXT),
        ddl.required("is_direct", ddl.BOOLEAN),
        ddl.reference("agent_id", "agents"),
        ddl.required("created_at", ddl.TIME),
        ddl.required("active_at", ddl.TIME),
        ddl.optional("joined_at", ddl.TIME),
        ddl.required("muted", ddl.BOOLEAN),
        ddl.optional("read_through", ddl.TEXT),
        ddl.required("has_gap", ddl.BOOLEAN),
        ddl.optional("compared_at", ddl.TIME),
        unique=[["workflow_id"]],
    )
    ddl.create_index("conversations", "workspace_id", "channel")
    ddl.create_table(
        "tokens",
        ddl.required("digest", ddl.TEXT),
        ddl.reference("workspace_id", "workspaces"),
        ddl.reference("person_id", "people"),
        ddl.required("kind", ddl.WORD),
        ddl.required("expires_at", ddl.TIME),
        key=["digest"],
    )
    ddl.create_table(
        "answers",
        *ddl.id_and_workspace(),
        ddl.reference("conversation_id", "conversations"),
        ddl.reference("agent_version_id", "agent_versions"),
        ddl.reference("asker_id", "people"),
        ddl.required("asker_zone", ddl.TEXT),
        ddl.required("asked_at", ddl.TIME),
        ddl.required("started_at", ddl.TIME),
        ddl.required("attempt", ddl.INTEGER),
        ddl.required("attempt_open", ddl.BOOLEAN),
        ddl.required("model_index", ddl.INTEGER),
        ddl.required("model_failures", ddl.INTEGER),
        ddl.optional("context_tokens", ddl.INTEGER),
        ddl.optional("requested_ending", ddl.WORD),
        ddl.optional("ending_after_calls", ddl.WORD),
        ddl.required("waits_for_person", ddl.BOOLEAN),
        ddl.required("live_text", ddl.TEXT),
        ddl.required("broken_text", ddl.TEXT),
        ddl.optional("ending", ddl.WORD),
        ddl.required("ending_note", ddl.TEXT),
        ddl.optional("delivery_error", ddl.TEXT),
        ddl.optional("finished_at", ddl.TIME),
    )
    ddl.create_index("answers", "conversation_id", "id")
    ddl.create_index("answers", "finished_at")
    ddl.create_table(
        "messages",
        *ddl.id_and_workspace(),
        ddl.reference("conversation_id", "conversations"),
        ddl.required("channel", ddl.TEXT),
        ddl.required("external_id", ddl.TEXT),
        ddl.reference("author_id", "people"),
        ddl.required("kind", ddl.WORD),
        ddl.required("state", ddl.WORD),
        ddl.required("text", ddl.TEXT),
        ddl.required("sent_at", ddl.TIME),
        ddl.optional("edited_at", ddl.TIME),
        ddl.required("addresses_agent", ddl.BOOLEAN),
        ddl.required("mentions_agent", ddl.BOOLEAN),
        ddl.required("addresses_other", ddl.BOOLEAN),
        ddl.required("mentions_other", ddl.BOOLEAN),
        ddl.required("from_bot", ddl.BOOLEAN),
        ddl.required("has_quotes", ddl.BOOLEAN),
        ddl.required("needs_names", ddl.BOOLEAN),
        ddl.optional("judged_a_request", ddl.BOOLEAN),
        ddl.required("marked_waiting", ddl.BOOLEAN),
        ddl.reference("continues_answer_id", "answers", nullable=True),
        ddl.optional("choice", ddl.WORD),
        ddl.optional("card_marker", ddl.TEXT),
        ddl.optional("card_revision", ddl.INTEGER),
        ddl.reference("answer_id", "answers", nullable=True),
        unique=[["workspace_id", "channel", "external_id"]],
    )
    ddl.create_index("messages", "answer_id")
    ddl.create_index("messages", "conversation_id", "state")
    ddl.create_index("messages", "state")
    ddl.create_table(
        "slack_parts",
        ddl.required("marker", ddl.TEXT),
        ddl.reference("workspace_id", "workspaces"),
        ddl.reference("conversation_id", "conversations"),
        ddl.reference("answer_id", "answers"),
        ddl.required("number", ddl.INTEGER),
        ddl.required("state", ddl.WORD),
        ddl.optional("ts", ddl.TEXT),
        ddl.required("created_at", ddl.TIME),
        ddl.required("start", ddl.INTEGER),
        ddl.required("end", ddl.INTEGER),
        ddl.required("digest", ddl.TEXT),
        ddl.required("tasks", ddl.JSON),
        ddl.optional("recorded_by_attempt", ddl.INTEGER),
        key=["marker"],
    )
    ddl.create_index("slack_parts", "answer_id")
    ddl.create_index("slack_parts", "conversation_id")
    ddl.create_table(
        "steps",
        *ddl.id_and_workspace(),
        ddl.reference("answer_id", "answers"),
        ddl.required("number", ddl.INTEGER),
        ddl.required("text", ddl.TEXT),
        ddl.required("response", ddl.TEXT),
        ddl.required("context_tokens", ddl.INTEGER),
        ddl.required("cached_tokens", ddl.INTEGER),
        ddl.required("created_at", ddl.TIME),
        unique=[["answer_id", "number"]],
    )
    ddl.create_table(
        "summaries",
        *ddl.id_and_workspace(),
        ddl.reference("conversation_id", "conversations"),
        ddl.reference("through_answer_id", "answers"),
        ddl.required("through_step", ddl.INTEGER),
        ddl.required("text", ddl.TEXT),
        ddl.required("created_at", ddl.TIME),
    )
    ddl.create_index("summaries", "conversation_id")
    ddl.create_table(
        "notices",
        *ddl.id_and_workspace(),
        ddl.reference("conversation_id", "conversations"),
        ddl.reference("message_id", "messages"),
        ddl.required("kind", ddl.WORD),
        ddl.required("text", ddl.TEXT),
        ddl.required("sent", ddl.BOOLEAN),
        ddl.required("created_at", ddl.TIME),
    )
    ddl.create_index("notices", "sent", "conversation_id")
    ddl.create_table(
        "tool_calls",
        *ddl.id_and_workspace(),
        ddl.reference("step_id", "steps"),
        ddl.required("tool", ddl.TEXT),
        ddl.required("arguments", ddl.TEXT),
        ddl.required("title", ddl.TEXT),
        ddl.required("state", ddl.WORD),
        ddl.required("effect", ddl.WORD),
        ddl.required("is_repeatable", ddl.BOOLEAN),
        ddl.required("attempts", ddl.INTEGER),
        ddl.required("remark", ddl.TEXT),
        ddl.required("result", ddl.TEXT),
        ddl.required("is_outside_content", ddl.BOOLEAN),
    )
    ddl.create_index("tool_calls", "step_id")
    ddl.create_table(
        "usage",
        *ddl.id_and_workspace(),
        ddl.reference("person_id", "people"),
        ddl.reference("answer_id", "answers", nullable=True),
        ddl.reference("message_id", "messages", nullable=True),
        ddl.required("purpose", ddl.WORD),
        ddl.required("model", ddl.TEXT),
        ddl.required("model_name", ddl.TEXT),
        ddl.required("input_tokens", ddl.INTEGER),
        ddl.required("output_tokens", ddl.INTEGER),
        ddl.optional("nano_usd", ddl.INTEGER),
        ddl.required("estimated", ddl.BOOLEAN),
        ddl.required("created_at", ddl.TIME),
    )
    ddl.create_index("usage", "answer_id")
    ddl.create_index("usage", "message_id")
