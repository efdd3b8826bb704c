"""Tells a thread of a note that nobody asked for, and takes it back on a click."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.runtime import Runtime
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.delivery.posts import say_in_thread
from lockstitch.errors import LockstitchError
from lockstitch.features.memory.models import Note
from lockstitch.features.memory.notes import announcement_key, remove_note, why_not_theirs
from lockstitch.identity.models import Person, Workspace
from lockstitch.surfaces.slack.inbound.clickers import Clickers, clicked_id, is_click_on
from lockstitch.surfaces.slack.inbound.payloads import Click
from lockstitch.surfaces.web.answer_log import may_read

_UNDO = "undo_note"


def announce(tx: Session, note: Note) -> None:
    """In Slack. A page on the web shows the note's own row."""
    say_in_thread(
        tx,
        tx.get_one(Conversation, note.conversation_id),
        announcement_key(note.id),
        text=f"Noted for later: {note.text}",
        button={"action_id": _UNDO, "value": str(note.id), "label": "Undo"},
    )


@dataclass(frozen=True)
class UndoClicks:
    runtime: Runtime

    def takes(self, payload: Mapping[str, Any]) -> bool:
        return is_click_on(payload, _UNDO)

    async def accept(self, payload: Mapping[str, Any]) -> None:
        click, runtime = Click.model_validate(payload), self.runtime
        if not (workspace := await runtime.database.read(_workspace_of, click)):
            return  # It is gone, and its message says so, or soon will.
        clickers = Clickers(runtime.database, runtime.slack_clients, workspace)
        if (person := await clickers.admitted(click)) and (
            refusal := await runtime.workflow_client.commit(_undo, clicked_id(click), person)
        ):
            await clickers.tell(click, refusal)


def undo_on_the_web(tx: Session, note_id: int, person: Person) -> None:
    shown = select(Note).join(Conversation).where(Conversation.surface != SurfaceName.SLACK, Note.is_unasked)
    note = tx.scalar(shown.where(Note.id == note_id, Note.workspace_id == person.workspace_id))
    if not (note and may_read(tx, person, note.conversation_id, None)):
        raise LockstitchError("That note is gone already, or it cannot be undone here.")
    if refusal := _undo(tx, note_id, person):
        raise LockstitchError(refusal)


def _workspace_of(tx: Session, click: Click) -> Workspace | None:
    its_own = select(Workspace).join(Note).where(Note.id == clicked_id(click))
    return tx.scalar(its_own.where(Note.channel == click.channel.id))


def _undo(tx: Session, note_id: int, person: Person) -> str | None:
    if not (note := tx.get(Note, note_id, with_for_update=True)):
        return None
    if not (refusal := why_not_theirs(note, person)):
        remove_note(tx, note, f"I had noted something here, and {person.name} undid that.")
    return refusal
