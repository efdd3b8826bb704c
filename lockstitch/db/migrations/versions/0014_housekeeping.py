"""What restoring, rotating keys, retention and erasure keep track of."""

from lockstitch.db.migrations import ddl

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    ddl.add_columns(
        "workspaces", ddl.optional("restored_at", ddl.TIME), ddl.optional("cookie_name", ddl.TEXT)
    )
    ddl.add_columns("people", ddl.optional("erasure", ddl.WORD))
    ddl.add_columns("answers", ddl.optional("erasure", ddl.WORD))
    ddl.create_index("answers", "erasure")
    ddl.create_index("notices", "message_id")
    ddl.create_index("posts", "conversation_id")
