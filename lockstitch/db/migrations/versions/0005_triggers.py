"""Which message a trigger's run is for, and whether it took a summons."""

from alembic import op

from lockstitch.db.migrations import ddl

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    ddl.add_columns(
        "runs", ddl.optional("wake_id", ddl.TEXT), ddl.required("took_summons", ddl.BOOLEAN, default=False)
    )
    ddl.create_index("runs", "wake_id")
    op.execute(
        "update runs set took_summons = not only_if_news, "
        "wake_id = (select workflow_id from conversations where id = runs.conversation_id) "
        "where origin = 'trigger'"
    )
