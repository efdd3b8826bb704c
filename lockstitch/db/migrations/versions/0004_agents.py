"""Drafts, channels, triggers, the choice of model, and feedback."""

from alembic import op

from lockstitch.db.migrations import ddl

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    ddl.create_table(
        "feedback",
        *ddl.id_and_workspace(),
        ddl.reference("answer_id", "answers"),
        ddl.reference("person_id", "people"),
        ddl.required("is_good", ddl.BOOLEAN),
        ddl.required("reason", ddl.TEXT),
        ddl.required("created_at", ddl.TIME),
        unique=[["answer_id", "person_id"]],
    )
    ddl.add_columns(
        "agents",
        ddl.required("slack_is_on", ddl.BOOLEAN, default=True),
        ddl.required("slack_channels", ddl.JSON, default="[]"),
        ddl.optional("published_id", ddl.INTEGER),
        ddl.optional("draft_id", ddl.INTEGER),
        ddl.required("has_triggers", ddl.BOOLEAN, default=False),
    )
    ddl.add_columns(
        "answers",
        ddl.required("models", ddl.JSON, default="[]"),
        ddl.optional("auto_pick", ddl.TEXT),
        ddl.required("model_names", ddl.JSON, default="{}"),
        ddl.required("has_read_outside", ddl.BOOLEAN, default=False),
    )
    ddl.add_columns(
        "conversations",
        ddl.required("is_bound", ddl.BOOLEAN, default=False),
        ddl.required("is_channel", ddl.BOOLEAN, default=False),
        ddl.required("is_test", ddl.BOOLEAN, default=False),
        ddl.required("is_archived", ddl.BOOLEAN, default=False),
        ddl.required("starts_fresh", ddl.BOOLEAN, default=False),
        ddl.optional("forks_at", ddl.TEXT),
        ddl.required("is_closing", ddl.BOOLEAN, default=False),
        ddl.required("closed_through", ddl.INTEGER, default="0"),
    )
    ddl.add_columns(
        "messages",
        ddl.optional("copy_of", ddl.TEXT),
        ddl.required("is_gathered", ddl.BOOLEAN, default=False),
        ddl.required("is_ambient", ddl.BOOLEAN, default=False),
        ddl.required("prefix", ddl.TEXT, default=""),
        ddl.required("models", ddl.JSON, default="[]"),
        ddl.required("after_step", ddl.INTEGER, default="0"),
    )
    ddl.create_index("messages", "copy_of")
    ddl.create_index("messages", "is_gathered", "conversation_id")
    ddl.add_columns("runs", ddl.required("follows_a_bot", ddl.BOOLEAN, default=False))
    ddl.add_columns("tool_calls", ddl.required("is_private", ddl.BOOLEAN, default=False))
    ddl.add_columns(
        "workspaces",
        ddl.required("channels", ddl.JSON, default="{}"),
        ddl.optional("host_model", ddl.TEXT),
        ddl.optional("connected_model", ddl.TEXT),
    )

    op.execute(
        "update agents set published_id = (select max(id) from agent_versions where agent_id = agents.id)"
    )
    op.execute("update conversations set is_bound = true where joined_at is not null or origin != 'person'")
    op.execute("update conversations set starts_fresh = true where origin != 'person'")
