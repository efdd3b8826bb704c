"""What an admin does with notes. The words of a private one are shown only to its author."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.db.records import Record, person_record, time_record
from lockstitch.errors import LockstitchError
from lockstitch.features.memory.models import Note
from lockstitch.features.memory.notes import kind_of, remove_note
from lockstitch.identity.models import Person
from lockstitch.operations.audit_log import log_saved
from lockstitch.operations.models import AuditAction


def note_records(
    tx: Session, admin: Person, *, text: str = "", kind: str = "", author: str = "", channel: str = ""
) -> list[Record]:
    """The newest first. `author` is a Slack id or a part of a name."""
    notes = tx.scalars(select(Note).filter_by(workspace_id=admin.workspace_id).order_by(Note.id.desc()))
    records = (_record(note, admin) for note in notes if _is_by(note.author, author))
    return [
        record
        for record in records
        if text.casefold() in (record["text"] or "").casefold()
        and kind in ("", record["kind"])
        and channel in ("", record["channel"], record["source"])
    ]


def delete_notes(tx: Session, admin: Person, note_ids: list[int]) -> None:
    for note_id in dict.fromkeys(note_ids):
        note = tx.get(Note, note_id, with_for_update=True)
        if note is None or note.workspace_id != admin.workspace_id:
            raise LockstitchError(f"Nothing was deleted: there is no note {note_id}.")
        remove_note(tx, note, "I had noted something here, and an admin has deleted it.")
        log_saved(tx, admin, AuditAction.NOTE_DELETED, note)


def _is_by(person: Person, wanted: str) -> bool:
    return wanted == person.slack_user_id or wanted.casefold() in person.name.casefold()


def _record(note: Note, reader: Person) -> Record:
    return {
        "id": note.id,
        "kind": kind_of(note),
        "text": note.text if note.is_shared or note.author_id == reader.id else None,
        "author": person_record(note.author),
        "channel": note.channel,
        "source": note.source,
        "shared": note.is_shared,
        "unasked": note.is_unasked,
        "created_at": time_record(note.created_at),
        "done_at": time_record(note.done_at),
    }
