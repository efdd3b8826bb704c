"""The web chat's commands, waiting mark, widgets and shared pages."""

import sqlalchemy as sa
from alembic import op

from lockstitch.db.migrations import ddl

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for table, flag in (
        ("messages", "from_composer"),
        ("answers", "only_summarises"),
        ("answers", "is_summarising"),
    ):
        ddl.add_columns(table, ddl.required(flag, ddl.BOOLEAN, default=False))
    ddl.add_columns("answers", ddl.optional("asks_back", ddl.BOOLEAN))
    ddl.add_columns("messages", ddl.optional("command", ddl.TEXT))
    ddl.add_columns(
        "conversations", ddl.optional("chosen_model", ddl.TEXT), ddl.optional("next_chat", ddl.TEXT)
    )
    ddl.add_columns("files", ddl.optional("widget", ddl.TEXT))
    op.create_table(
        "chat_shares",
        sa.Column("id", ddl.INTEGER, primary_key=True),
        sa.Column("workspace_id", ddl.INTEGER, sa.ForeignKey("workspaces.id"), nullable=False),
        sa.Column("conversation_id", ddl.INTEGER, sa.ForeignKey("conversations.id"), nullable=False),
        sa.Column("person_id", ddl.INTEGER, sa.ForeignKey("people.id"), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("through", ddl.INTEGER, nullable=False),
        sa.Column("shows_widgets", sa.Boolean(), nullable=False),
        sa.Column("shared_at", ddl.TIME, nullable=False),
        sa.UniqueConstraint("conversation_id", name="uq_chat_shares_conversation_id"),
        sa.UniqueConstraint("key", name="uq_chat_shares_key"),
    )
