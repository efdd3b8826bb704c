"""An admin's order to erase a person, and what they are shown before they give it."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from lockstitch.contracts.signals import ErasureOrdered
from lockstitch.conversations.models import Message, MessageKind
from lockstitch.conversations.uploads import UPLOADED, uploads_of
from lockstitch.conversations.workflow_outbox import erasure_workflow
from lockstitch.db.outbox import add_signal
from lockstitch.db.rules import count
from lockstitch.errors import NotFound
from lockstitch.features.members.service import set_admin
from lockstitch.hooks import features
from lockstitch.identity.models import Erasure, MembershipStatus, Person, Token
from lockstitch.maintenance.redaction import HAS_WORDS
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.storage.models import File
from lockstitch.storage.volumes.models import Volume, VolumeFile


def erasable(tx: Session, admin: Person, person_id: int) -> Person:
    person = tx.get(Person, person_id)
    if (
        not person
        or person.workspace_id != admin.workspace_id
        or person.standing is MembershipStatus.BOT
        or person.erasure is Erasure.DONE
    ):
        raise NotFound(f"There is no person {person_id}. `lockstitch members` lists them.")
    return person


def holdings(tx: Session, person: Person) -> dict[str, int]:
    """Counts the person's messages and files, and what each feature keeps of theirs."""
    said = select(Message.id).filter_by(author_id=person.id, kind=MessageKind.TEXT, copy_of=None)
    home = select(Volume.id).filter_by(person_id=person.id)
    from_slack = count(tx, File.message_id.in_(said) & ~File.slack_file_id.startswith(UPLOADED))
    from_the_web = len(uploads_of(tx, Message.author_id == person.id))
    return {
        "Messages": count(tx, Message.id.in_(said) & HAS_WORDS),
        "Files": from_slack + from_the_web + count(tx, VolumeFile.volume_id.in_(home)),
    } | {kind: held for feature in features() for kind, held in feature.holdings(tx, person.id).items()}


def order_erasure(tx: Session, admin: Person, person_id: int) -> Person:
    """Marks a person to be erased and signs them out. From this commit on it is done, whatever is killed."""
    person = erasable(tx, admin, person_id)
    set_admin(tx, admin, person.id, False)  # Which refuses to leave the workspace without one.
    if person.erasure is None:
        person.erasure = Erasure.DUE
        log_activity(tx, admin, AuditAction.PERSON_ERASED, person.id, owner_id=person.id)
    tx.execute(delete(Token).filter_by(person_id=person.id))
    add_signal(tx, erasure_workflow(person.workspace_id), ErasureOrdered(person.id))
    return person
