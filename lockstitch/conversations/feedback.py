"""Thumbs up or down on an answer, kept for admins."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer, Feedback
from lockstitch.conversations.queries import asked_messages
from lockstitch.db.database import insert_if_absent
from lockstitch.identity.models import Person

LONGEST_REASON = 2_000
_OPENS_ANSWER = "When you send this, admins can read your rating, your request and this answer."
_ONLY_RATING = "Admins can read your rating and your reason. It opens nothing else to them."


def what_admins_will_see(tx: Session, answer_id: int, person: Person) -> str:
    """Says what a rating shows to admins. The form that takes a reason must show this before it is sent."""
    return _OPENS_ANSWER if _is_own(tx, answer_id, person) else _ONLY_RATING


def rate_answer(
    tx: Session, answer_id: int, person: Person, is_good: bool, reason: str | None = None
) -> None:
    """Stores a rating. A bare thumb has no `reason`, and keeps the earlier one unless the rating changes.

    The form has one, even if it is empty. Only the form warns the asker, so only it opens the answer.
    """
    whose = {"answer_id": answer_id, "person_id": person.id}
    insert_if_absent(tx, Feedback, workspace_id=person.workspace_id, is_good=is_good, **whose)
    feedback = tx.scalars(select(Feedback).filter_by(**whose).with_for_update()).one()
    if reason is not None or feedback.is_good != is_good:
        feedback.is_good, feedback.reason = is_good, (reason or "").strip()
    if reason is not None:
        feedback.opens_answer = _is_own(tx, answer_id, person)


def rating_by(tx: Session, answer_id: int, person: Person) -> Feedback | None:
    return tx.scalar(select(Feedback).filter_by(answer_id=answer_id, person_id=person.id))


def is_opened_to_admins(tx: Session, answer_id: int) -> bool:
    return tx.scalar(select(Feedback.id).filter_by(answer_id=answer_id, opens_answer=True)) is not None


def _is_own(tx: Session, answer_id: int, person: Person) -> bool:
    """Whether this person alone asked for the answer."""
    askers = {
        tx.get_one(Answer, answer_id).asker_id,
        *(each.author_id for each in asked_messages(tx, answer_id)),
    }
    return askers == {person.id}
