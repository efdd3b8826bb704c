"""The log of what admins did."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.db.knowledge_tables import Act, Activity, Note, Skill
from lockstitch.db.records import Record, person_record, time_record
from lockstitch.db.workspace_tables import Person


def log_activity(tx: Session, admin: Person, act: Act, subject_id: int) -> None:
    tx.add(Activity(workspace_id=admin.workspace_id, person_id=admin.id, act=act, subject_id=subject_id))


def log_if_anothers(tx: Session, person: Person, act: Act, saved: Note | Skill) -> None:
    """In a chat, an admin acts as one only where they change what somebody else has saved."""
    if person.is_admin and saved.author_id != person.id:
        log_activity(tx, person, act, saved.id)


def activity_records(tx: Session, workspace_id: int, most: int, before: int | None = None) -> list[Record]:
    """The newest first."""
    newest = select(Activity).filter_by(workspace_id=workspace_id).order_by(Activity.id.desc()).limit(most)
    if before:
        newest = newest.where(Activity.id < before)
    return [
        {
            "id": each.id,
            "at": time_record(each.created_at),
            "by": person_record(each.person),
            "act": each.act,
            "subject": each.subject_id,
        }
        for each in tx.scalars(newest)
    ]
