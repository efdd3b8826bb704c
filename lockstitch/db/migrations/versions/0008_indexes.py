"""Indexes that keep the console's lists quick."""

from lockstitch.db.migrations import ddl

revision = "0008"
down_revision = "0007"

INDEXES = [
    ("cards", ["state", "failed_at"]),
    ("conversations", ["workspace_id", "id"]),
    ("messages", ["author_id", "conversation_id"]),
    ("messages", ["workspace_id", "channel", "author_id"]),
    ("runs", ["owner_id", "task_id", "id"]),
    ("scheduled_tasks", ["workspace_id", "state"]),
    ("usage", ["workspace_id", "person_id", "created_at"]),
]


def upgrade() -> None:
    for table, columns in INDEXES:
        ddl.create_index(table, *columns)
