"""What 0.4.0 left readable or dormant is closed by the upgrade."""

from alembic import command
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from sqlalchemy import select, text

from lockstitch.approvals.models import Decision, HumanRequest, RequestKind, RequestState, Via
from lockstitch.conversations.answer_models import Answer, Feedback
from lockstitch.conversations.inbox import Place, open_conversation
from lockstitch.conversations.models import Choice, SurfaceName
from lockstitch.db.columns import now
from lockstitch.db.migrate import alembic_config
from lockstitch.features.feedback.operations import FeedbackQuery, ratings
from lockstitch.identity.models import Invitation, MembershipStatus, Person, Token, Workspace
from lockstitch.identity.sign_in import installer
from lockstitch.identity.tokens import create_token
from lockstitch.operations.audit_log import activity_records, log_activity
from lockstitch.operations.models import AuditAction

ADDED = {
    "requests": ["texts_to_erase"],
    "scheduled_tasks": ["agent_id"],
    "feedback": ["opens_answer"],
}
# Where it was given, by whom and with what reason; and whether admins may read the answer.
RATINGS = [
    (SurfaceName.SLACK, "bystander", "Wrong.", False),
    (SurfaceName.SLACK, "asker", "", False),
    (SurfaceName.SLACK, "asker", "Wrong.", True),
    (SurfaceName.WEB_CHANNEL, "bystander", "", False),
    (SurfaceName.WEB, "asker", "", True),
]


def upgrade_again(tx):
    """Takes away what the migration adds, and runs it alone."""
    tx.flush()
    for table, columns in ADDED.items():
        for column in columns:
            tx.execute(text(f"alter table {table} drop column {column}"))
    with Operations(MigrationContext.configure(tx.connection())).batch_alter_table("activity") as activity:
        activity.drop_column("owner_id")
        activity.drop_column("name")
    tx.execute(text("update alembic_version set version_num = '0020'"))
    command.upgrade(alembic_config(tx.connection()), "0021")
    tx.expire_all()


def add_person(tx, name, **fields):
    tx.add(person := Person(workspace_id=1, name=name, **{"standing": MembershipStatus.MEMBER} | fields))
    tx.flush()
    return person


def add_answer(tx, name, surface, asker):
    conversation = open_conversation(tx, Place(1, name, surface, "C1", name, False))
    asked = {"asker_id": asker.id, "asker_zone": "UTC", "asked_at": now(), "finished_at": now()}
    tx.add(answer := Answer(workspace_id=1, conversation_id=conversation.id, agent_version_id=1, **asked))
    tx.flush()
    return conversation, answer


async def test_a_stored_rating_opens_its_answer_only_if_the_asker_was_told(database):
    def opened(tx):
        people = {name: add_person(tx, name) for name in ("asker", "bystander")}
        for number, (surface, rater, reason, _) in enumerate(RATINGS):
            _, answer = add_answer(tx, str(number), surface, people["asker"])
            rating = {"person_id": people[rater].id, "is_good": False, "reason": reason}
            tx.add(Feedback(workspace_id=1, answer_id=answer.id, **rating))
        upgrade_again(tx)
        return [each.reply is not None for each in reversed(ratings(tx, 1, FeedbackQuery()))]

    assert await database.write(opened) == [is_open for *_, is_open in RATINGS]


async def test_the_questions_of_closed_conversations_are_erased(database):
    def left(tx):
        asker, asked = add_person(tx, "asker"), '{"question": "Secret?"}'
        for name, kind in (("closed", "question"), ("open", "question"), ("closed too", "approval")):
            conversation, answer = add_answer(tx, name, SurfaceName.SLACK, asker)
            conversation.closed_through = 0 if name == "open" else answer.id
            same = {"workspace_id": 1, "arguments": asked}
            reply = Decision(
                person=asker, choice=Choice.ANSWER, via=Via.SLACK, revision=1, text="Secret.", **same
            )
            where = {"conversation_id": conversation.id, "answer_id": answer.id, "requester": asker}
            what = {"kind": RequestKind(kind), "state": RequestState.ANSWERED, "tool": "any"}
            tx.add(HumanRequest(first_arguments=asked, decisions=[reply], **same, **where, **what))
        upgrade_again(tx)
        words = select(
            HumanRequest.first_arguments, HumanRequest.arguments, Decision.arguments, Decision.text
        ).join(Decision)
        return [str(row).count("Secret") for row in tx.execute(words.order_by(HumanRequest.id))]

    assert await database.write(left) == [0, 4, 4]


async def test_dormant_tokens_and_admins_end_and_the_log_gains_names(database):
    def left(tx):
        admin, tx.get_one(Workspace, 1).is_by_invitation = installer(tx, 1), True
        tx.add(Invitation(workspace_id=1, email="invited@example.com", makes_admin=False))
        people = [add_person(tx, name, email=f"{name}@example.com") for name in ("invited", "withdrawn")]
        for person in (
            admin,
            *people,
            add_person(tx, "gone", standing=MembershipStatus.DEACTIVATED, is_admin=True),
        ):
            create_token(tx, person, "any", ["read"], None)
        log_activity(tx, admin, AuditAction.AGENT_EDITED, 1)
        log_activity(tx, admin, AuditAction.ADMIN_REMOVED, people[1].id)
        upgrade_again(tx)
        return (
            set(tx.scalars(select(Person.name).join(Token))),
            set(tx.scalars(select(Person.name).where(Person.is_admin))),
            [dict(each)["name"] for each in activity_records(tx, 1, 3)],
        )

    assert await database.write(left) == (
        {"Admin", "invited"},
        {"Admin"},
        ["withdrawn", "assistant", "No. 4"],
    )
