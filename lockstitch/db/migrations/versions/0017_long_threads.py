"""Indexes that keep an answer from reading the whole of a long thread, or every workspace's notes."""

import sqlalchemy as sa
from alembic import op

from lockstitch.db.migrations import ddl

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    ddl.create_index("answers", "finished_at", "conversation_id")
    ddl.create_index("messages", "needs_names", "conversation_id")
    has_files = sa.text("files IS NOT NULL")
    op.create_index(
        "ix_messages_with_files",
        "messages",
        ["conversation_id", "state"],
        sqlite_where=has_files,
        postgresql_where=has_files,
    )
    ddl.create_index("notes", "workspace_id", "is_pinned")
    ddl.create_index("skills", "workspace_id")
    op.drop_index("ix_answers_finished_at", "answers")  # Last, as its lock holds off readers too.
