"""An admin's order to erase a person, and what they are shown before they give it."""

from typing import Any

from sqlalchemy import Select, delete, func, select
from sqlalchemy.orm import Session

from lockstitch.contracts import names
from lockstitch.conversations.models import Message, MessageKind
from lockstitch.conversations.uploads import UPLOADED, uploads_of
from lockstitch.conversations.workflow_outbox import store_wake
from lockstitch.db.outbox import OutboxEntry
from lockstitch.errors import LockstitchError
from lockstitch.features.members.service import set_admin
from lockstitch.features.memory.models import Note
from lockstitch.features.pages.models import Page
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.schedules.tasks import IS_LIVE
from lockstitch.features.skills.models import Skill
from lockstitch.identity.models import Erasure, MembershipStatus, Person, Token
from lockstitch.maintenance.redaction import HAS_WORDS
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.storage.models import File
from lockstitch.storage.volumes.models import Volume, VolumeFile


class NoSuchPerson(LockstitchError):
    def __init__(self, person_id: int) -> None:
        super().__init__(f"There is no person {person_id}. `lockstitch members` lists them.")


def erasable(tx: Session, admin: Person, person_id: int) -> Person:
    person = tx.get(Person, person_id)
    if not person or person.workspace_id != admin.workspace_id:
        raise NoSuchPerson(person_id)
    if person.standing is MembershipStatus.BOT or person.erasure is Erasure.DONE:
        raise NoSuchPerson(person_id)
    return person


def holdings(tx: Session, person: Person) -> dict[str, int]:
    def count(rows: Select[Any]) -> int:
        return tx.scalars(select(func.count()).select_from(rows.subquery())).one()

    said = select(Message.id).filter_by(author_id=person.id, kind=MessageKind.TEXT, copy_of=None)
    at_home = select(VolumeFile.id).join(Volume).where(Volume.person_id == person.id)
    from_slack = select(File.id).where(File.message_id.in_(said), ~File.slack_file_id.startswith(UPLOADED))
    return {
        "Messages": count(said.where(HAS_WORDS)),
        "Files": count(from_slack) + len(uploads_of(tx, Message.author_id == person.id)) + count(at_home),
        "Notes": count(select(Note.id).filter_by(author_id=person.id)),
        "Skills": count(select(Skill.id).filter_by(author_id=person.id)),
        "Pages": count(select(Page.id).filter_by(asker_id=person.id)),
        "Tasks": count(select(ScheduledTask.id).filter_by(creator_id=person.id).where(IS_LIVE)),
    }


def order_erasure(tx: Session, admin: Person, person_id: int) -> None:
    """From this commit on it will be done, whatever is killed."""
    person = erasable(tx, admin, person_id)
    set_admin(tx, admin, person.id, False)  # Which refuses to leave the workspace without one.
    if person.erasure is None:
        person.erasure = Erasure.DUE
        log_activity(tx, admin, AuditAction.PERSON_ERASED, person.id, owner_id=person.id)
    tx.execute(delete(Token).filter_by(person_id=person.id))
    wake = OutboxEntry(
        workspace_id=person.workspace_id,
        workflow_type=names.ERASURE_WORKFLOW,
        workflow_id=names.ERASURE_ID,
        summary="Erase people",
        search_attributes={},
    )
    store_wake(tx, wake)
