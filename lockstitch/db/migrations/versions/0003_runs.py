"""Scheduled tasks, unattended runs, their posts, and the monthly caps."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)
WORD = sa.String(32)


def upgrade() -> None:
    op.create_table(
        "spending",
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("month", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("nano_usd", INTEGER, nullable=False),
        sa.Column("warned_of", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_spending_workspace_id"),
        sa.PrimaryKeyConstraint("workspace_id", "month", "account", name="pk_spending"),
    )
    op.create_table(
        "holds",
        sa.Column("answer_id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("nano_usd", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_holds_answer_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_holds_workspace_id"),
        sa.PrimaryKeyConstraint("answer_id", name="pk_holds"),
    )
    op.create_table(
        "scheduled_tasks",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("creator_id", INTEGER, nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=False),
        sa.Column("call_id", INTEGER, nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("instruction", sa.Text(), nullable=False),
        sa.Column("zone", sa.Text(), nullable=False),
        sa.Column("recurrence", sa.JSON(), nullable=True),
        sa.Column("only_if_news", sa.Boolean(), nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("due_at", TIME, nullable=True),
        sa.Column("pause_reason", sa.Text(), nullable=False),
        sa.Column("failures_in_a_row", INTEGER, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["call_id"], ["tool_calls.id"], name="fk_scheduled_tasks_call_id", ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversations.id"], name="fk_scheduled_tasks_conversation_id"
        ),
        sa.ForeignKeyConstraint(["creator_id"], ["people.id"], name="fk_scheduled_tasks_creator_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_scheduled_tasks_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_scheduled_tasks"),
        sa.UniqueConstraint("call_id", name="uq_scheduled_tasks_call_id"),
    )
    op.create_index("ix_scheduled_tasks_conversation_id", "scheduled_tasks", ["conversation_id"])
    op.create_index("ix_scheduled_tasks_creator_id_state", "scheduled_tasks", ["creator_id", "state"])
    op.create_index("ix_scheduled_tasks_due_at", "scheduled_tasks", ["due_at"])
    op.create_table(
        "runs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("origin", WORD, nullable=False),
        sa.Column("owner_id", INTEGER, nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("conversation_id", INTEGER, nullable=True),
        sa.Column("answer_id", INTEGER, nullable=True),
        sa.Column("zone", sa.Text(), nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("outcome", WORD, nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("ended_at", TIME, nullable=True),
        sa.Column("task_id", INTEGER, nullable=True),
        sa.Column("only_if_news", sa.Boolean(), nullable=False),
        sa.Column("parent_id", INTEGER, nullable=True),
        sa.Column("call_id", INTEGER, nullable=True),
        sa.Column("webhook", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_runs_answer_id"),
        sa.ForeignKeyConstraint(["call_id"], ["tool_calls.id"], name="fk_runs_call_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["conversation_id"], ["conversations.id"], name="fk_runs_conversation_id"),
        sa.ForeignKeyConstraint(["owner_id"], ["people.id"], name="fk_runs_owner_id"),
        sa.ForeignKeyConstraint(["parent_id"], ["conversations.id"], name="fk_runs_parent_id"),
        sa.ForeignKeyConstraint(["task_id"], ["scheduled_tasks.id"], name="fk_runs_task_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_runs_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sa.UniqueConstraint("call_id", name="uq_runs_call_id"),
        sa.UniqueConstraint("conversation_id", name="uq_runs_conversation_id"),
    )
    op.create_index("ix_runs_parent_id", "runs", ["parent_id"])
    op.create_index("ix_runs_state_owner_id", "runs", ["state", "owner_id"])
    op.create_index("ix_runs_task_id", "runs", ["task_id"])
    op.create_index("ix_runs_webhook_created_at", "runs", ["webhook", "created_at"])
    op.create_table(
        "posts",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("marker", sa.Text(), nullable=False),
        sa.Column("recipient_id", INTEGER, nullable=True),
        sa.Column("conversation_id", INTEGER, nullable=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("about_channel", sa.Text(), nullable=True),
        sa.Column("run_id", INTEGER, nullable=True),
        sa.Column("answer_id", INTEGER, nullable=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("is_due", sa.Boolean(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=True),
        sa.Column("thread", sa.Text(), nullable=True),
        sa.Column("sent_at", TIME, nullable=True),
        sa.Column("ts", sa.Text(), nullable=True),
        sa.Column("shown_digest", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["answer_id"], ["answers.id"], name="fk_posts_answer_id"),
        sa.ForeignKeyConstraint(["conversation_id"], ["conversations.id"], name="fk_posts_conversation_id"),
        sa.ForeignKeyConstraint(["recipient_id"], ["people.id"], name="fk_posts_recipient_id"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_posts_run_id"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_posts_workspace_id"),
        sa.PrimaryKeyConstraint("id", name="pk_posts"),
        sa.UniqueConstraint("key", name="uq_posts_key"),
    )
    op.create_index("ix_posts_channel_ts", "posts", ["channel", "ts"])
    op.create_index("ix_posts_is_due", "posts", ["is_due"])
    op.add_column("answers", sa.Column("origin", WORD, nullable=False, server_default="person"))
    op.add_column(
        "answers", sa.Column("out_of_credit", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("conversations", sa.Column("origin", WORD, nullable=False, server_default="person"))
    op.add_column(
        "conversations", sa.Column("run_is_open", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.drop_index("ix_conversations_workspace_id_channel", table_name="conversations")
    op.create_index(
        "ix_conversations_workspace_id_channel_thread", "conversations", ["workspace_id", "channel", "thread"]
    )
    op.add_column("messages", sa.Column("run_id", INTEGER, nullable=True))
    op.add_column(
        "requests", sa.Column("only_requester", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("workspaces", sa.Column("webhooks", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column(
        "workspaces", sa.Column("is_paused", sa.Boolean(), nullable=False, server_default=sa.false())
    )
