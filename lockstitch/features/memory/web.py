"""Memory on the web: the notes that an answer saved unasked, which its page shows with an Undo."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.errors import Conflict
from lockstitch.features.memory.models import Note
from lockstitch.features.memory.service import undo_note
from lockstitch.hooks import Undoable
from lockstitch.identity.models import Person
from lockstitch.surfaces.web.answer_log import may_read


def unasked_notes(tx: Session, conversation_id: int) -> list[Undoable]:
    workspace_id = select(Conversation.workspace_id).filter_by(id=conversation_id).scalar_subquery()
    unasked = select(Note.id, Note.text, Note.created_at).filter_by(
        workspace_id=workspace_id, conversation_id=conversation_id, is_unasked=True
    )
    return [
        Undoable(at, f"Noted for later: {text}", f"/notes/{note_id}/undo")
        for note_id, text, at in tx.execute(unasked.order_by(Note.id))
    ]


def undo_on_the_web(tx: Session, note_id: int, person: Person) -> None:
    shown = select(Note).join(Conversation).where(Conversation.surface != SurfaceName.SLACK, Note.is_unasked)
    note = tx.scalar(shown.where(Note.id == note_id, Note.workspace_id == person.workspace_id))
    if not (note and may_read(tx, person, note.conversation_id, None)):
        raise Conflict("That note is gone already, or it cannot be undone here.")
    undo_note(tx, note_id, person)
