"""What answers noted without being asked, which their page shows with an Undo."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer
from lockstitch.features.memory.models import Note


@dataclass(frozen=True)
class Noted:
    id: int
    text: str


def noted_by_answer(tx: Session, answers: Sequence[Answer]) -> dict[int, tuple[Noted, ...]]:
    """Of one conversation. That runs one answer at a time, so a note's time tells whose it is."""
    here = {"workspace_id": answers[0].workspace_id, "conversation_id": answers[0].conversation_id}
    unasked = select(Note.id, Note.text, Note.created_at).filter_by(is_unasked=True, **here)
    notes = tx.execute(unasked.order_by(Note.id)).all()
    return {
        answer.id: tuple(
            Noted(note_id, text)
            for note_id, text, at in notes
            if answer.started_at <= at <= (answer.finished_at or at)
        )
        for answer in answers
    }
