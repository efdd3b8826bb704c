"""Drafts, channels, triggers, the choice of model, and feedback."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)
WORD = sa.String(32)


def upgrade() -> None:
    op.create_table(
        "feedback",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("answer_id", INTEGER, nullable=False),
        sa.Column("person_id", INTEGER, nullable=False),
        sa.Column("is_good", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_feedback_answer_id"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_feedback_person_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_feedback_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_feedback"),
        sa.UniqueConstraint("answer_id", "person_id", name="uq_feedback_answer_id_person_id"),
    )
    op.add_column("agents", sa.Column("slack_is_on", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("agents", sa.Column("slack_channels", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("agents", sa.Column("published_id", INTEGER, nullable=True))
    op.add_column("agents", sa.Column("draft_id", INTEGER, nullable=True))
    op.add_column(
        "agents", sa.Column("has_triggers", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("answers", sa.Column("models", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("answers", sa.Column("auto_pick", sa.Text(), nullable=True))
    op.add_column("answers", sa.Column("model_names", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column(
        "answers", sa.Column("has_read_outside", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "conversations", sa.Column("is_bound", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "conversations", sa.Column("is_channel", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "conversations", sa.Column("is_test", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "conversations", sa.Column("is_archived", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "conversations", sa.Column("starts_fresh", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("conversations", sa.Column("forks_at", sa.Text(), nullable=True))
    op.add_column(
        "conversations", sa.Column("is_closing", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("conversations", sa.Column("closed_through", INTEGER, nullable=False, server_default="0"))
    op.add_column("messages", sa.Column("copy_of", sa.Text(), nullable=True))
    op.add_column(
        "messages", sa.Column("is_gathered", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "messages", sa.Column("is_ambient", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("messages", sa.Column("prefix", sa.Text(), nullable=False, server_default=""))
    op.add_column("messages", sa.Column("models", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("messages", sa.Column("after_step", INTEGER, nullable=False, server_default="0"))
    op.create_index("ix_messages_copy_of", "messages", ["copy_of"])
    op.create_index("ix_messages_is_gathered_conversation_id", "messages", ["is_gathered", "conversation_id"])
    op.add_column("runs", sa.Column("follows_a_bot", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column(
        "tool_calls", sa.Column("is_private", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("workspaces", sa.Column("channels", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("workspaces", sa.Column("host_model", sa.Text(), nullable=True))
    op.add_column("workspaces", sa.Column("connected_model", sa.Text(), nullable=True))

    op.execute(
        "update agents set published_id = (select max(id) from agent_versions where agent_id = agents.id)"
    )
    op.execute("update conversations set is_bound = true where joined_at is not null or origin != 'person'")
    op.execute("update conversations set starts_fresh = true where origin != 'person'")
