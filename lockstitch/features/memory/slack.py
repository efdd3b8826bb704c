"""Memory in Slack: the Undo button of a note that nobody asked for, and to-dos on the Home tab."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from lockstitch.agent.runtime import Runtime
from lockstitch.config.store import load_settings, settings_of
from lockstitch.conversations.models import Conversation
from lockstitch.db.columns import now
from lockstitch.db.rules import count
from lockstitch.delivery.posts import say_in_thread
from lockstitch.errors import Conflict
from lockstitch.features.memory.models import Note
from lockstitch.features.memory.service import announcement_key, undo_note
from lockstitch.features.memory.settings import MemorySettings
from lockstitch.identity.models import Person, Workspace
from lockstitch.surfaces.slack.home import Button, HomeSection, Listing, Row, Viewer
from lockstitch.surfaces.slack.inbound.clicks import Click, ClickResponder, clicked_id, is_click_on
from lockstitch.surfaces.slack.surface import SlackSurface

_UNDO = "undo_note"
_DONE_ACTION = "finish_todo"


def announce(tx: Session, note: Note) -> None:
    """Tells a Slack thread of a note that nobody asked for. The web shows the note's own row instead."""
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
        clickers = ClickResponder(runtime.database, runtime.surface(SlackSurface).clients, workspace)
        if person := await clickers.admitted(click):
            try:
                await runtime.database.write(undo_note, clicked_id(click), person)
            except Conflict as why:
                await clickers.tell(click, str(why))


def _workspace_of(tx: Session, click: Click) -> Workspace | None:
    its_own = select(Workspace).join(Note).where(Note.id == clicked_id(click))
    return tx.scalar(its_own.where(Note.channel == click.channel.id))


async def _draw(viewer: Viewer) -> Listing | None:
    if not settings_of(viewer.workspace).of(MemorySettings).memory:
        return None
    return await viewer.database.read(_list_todos, viewer.person, viewer.most_rows)


def _list_todos(tx: Session, person: Person, most: int) -> Listing:
    oldest = tx.scalars(select(Note).where(_is_open_for(person)).order_by(Note.id).limit(most))
    rows = [Row(note.text, button=Button("Done", _DONE_ACTION, note.id)) for note in oldest]
    total = count(tx, _is_open_for(person))
    return Listing("Your to-dos", rows, total, "None. Try “add a to-do: renew the certificate”.")


def _finish(tx: Session, person: Person, note_id: int) -> None:
    if load_settings(tx, person.workspace_id).of(MemorySettings).memory:
        tx.execute(update(Note).where(Note.id == note_id, _is_open_for(person)).values(done_at=now()))


def _is_open_for(person: Person) -> ColumnElement[bool]:
    return (Note.author_id == person.id) & Note.is_todo & Note.done_at.is_(None)


TODOS_SECTION = HomeSection(_draw, {_DONE_ACTION: _finish})
