"""A person's open to-dos, on their Home tab."""

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from lockstitch.config.store import load_settings, settings_of
from lockstitch.db.columns import now
from lockstitch.features.memory.models import Note
from lockstitch.identity.models import Person
from lockstitch.surfaces.slack.home import Button, HomeSection, Listing, Row, Viewer

_DONE_ACTION = "finish_todo"


async def _draw(viewer: Viewer) -> Listing | None:
    if not settings_of(viewer.workspace).memory:
        return None
    return await viewer.database.read(_list_todos, viewer.person, viewer.most_rows)


def _list_todos(tx: Session, person: Person, most: int) -> Listing:
    oldest = tx.scalars(select(Note).where(_is_open_for(person)).order_by(Note.id).limit(most))
    rows = [Row(note.text, button=Button("Done", _DONE_ACTION, note.id)) for note in oldest]
    total = tx.scalars(select(func.count()).where(_is_open_for(person))).one()
    return Listing("Your to-dos", rows, total, "None. Try “add a to-do: renew the certificate”.")


def _finish(tx: Session, person: Person, note_id: int) -> None:
    if load_settings(tx, person.workspace_id).memory:
        tx.execute(update(Note).where(Note.id == note_id, _is_open_for(person)).values(done_at=now()))


def _is_open_for(person: Person) -> ColumnElement[bool]:
    return (Note.author_id == person.id) & Note.is_todo & Note.done_at.is_(None)


TODOS_SECTION = HomeSection(_draw, {_DONE_ACTION: _finish})
