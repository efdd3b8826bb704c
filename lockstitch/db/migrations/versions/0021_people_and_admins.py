"""Names in the activity log, ratings that keep an answer closed, and the end of access that had lapsed."""

import sqlalchemy as sa
from alembic import op

from lockstitch.db.migrations import ddl

revision = "0021"
down_revision = "0020"

_NO_QUESTION = '{"question": "(erased)"}'
_CLOSED_QUESTIONS = """
    select r.id from requests r join conversations c on c.id = r.conversation_id
    where r.kind = 'question' and r.answer_id <= c.closed_through
"""
_SHUT_OUT = """
    select p.id from people p join workspaces w on w.id = p.workspace_id
    where p.standing in ('guest', 'outsider', 'deactivated') or (
        w.is_by_invitation and not p.is_admin
        and not exists (select 1 from invitations i where i.workspace_id = w.id and i.email = p.email)
    )
"""


def upgrade() -> None:
    ddl.add_columns("requests", ddl.optional("texts_to_erase", ddl.JSON))
    ddl.add_columns("scheduled_tasks", ddl.optional("agent_id", ddl.INTEGER))
    op.execute(
        "update scheduled_tasks set agent_id = "
        "(select agent_id from conversations c where c.id = scheduled_tasks.conversation_id)"
    )
    _name_activity()
    _close_rated_answers()
    _erase_closed_questions()
    _end_lapsed_access()


def _name_activity() -> None:
    with op.batch_alter_table("activity") as activity:
        activity.add_column(sa.Column("name", sa.Text(), nullable=False, server_default=""))
        activity.add_column(sa.Column("owner_id", ddl.INTEGER))
        activity.create_foreign_key("fk_activity_owner_id", "people", ["owner_id"], ["id"])
    op.execute(
        "update activity set name = (select handle from agents where id = subject_id) "
        "where act like 'agent%' and subject_id in (select id from agents)"
    )
    op.execute(
        "update activity set owner_id = subject_id "
        "where act in ('admin_made', 'admin_removed', 'person_erased') "
        "and subject_id in (select id from people)"
    )


def _close_rated_answers() -> None:
    """The console's form told the asker first. In Slack only the dialog did, whose trace is a reason."""
    ddl.add_columns("feedback", ddl.required("opens_answer", ddl.BOOLEAN, default=False))
    op.execute("""
        update feedback set opens_answer = true where exists (
            select 1 from answers a join conversations c on c.id = a.conversation_id
            where a.id = feedback.answer_id and a.asker_id = feedback.person_id
            and (c.surface != 'slack' or feedback.reason != '')
        )
    """)


def _erase_closed_questions() -> None:
    op.execute(
        f"update decisions set arguments = '{{}}', text = '' where request_id in ({_CLOSED_QUESTIONS})"
    )
    emptied = (
        f"update requests set first_arguments = '{{}}', arguments = :none where id in ({_CLOSED_QUESTIONS})"
    )
    op.execute(sa.text(emptied).bindparams(none=_NO_QUESTION))


def _end_lapsed_access() -> None:
    op.execute("update people set is_admin = false where standing in ('guest', 'outsider', 'deactivated')")
    for table in ("tokens", "chat_shares"):
        op.execute(f"delete from {table} where person_id in ({_SHUT_OUT})")
