"""Thumbs up or down on an answer, kept for admins."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.models import Agent, AgentVersion
from lockstitch.conversations.answer_models import Answer, Feedback
from lockstitch.conversations.queries import asked_messages, request_text
from lockstitch.conversations.reply import load_reply
from lockstitch.db.database import insert_if_absent
from lockstitch.db.records import Record, person_record, time_record
from lockstitch.identity.models import Person

LONGEST_REASON = 2_000
_CLOSED = dict.fromkeys(["request", "reply"])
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


def answer_words(tx: Session, answer_id: int) -> Record:
    return {
        "request": request_text(tx, answer_id),
        "reply": load_reply(tx, tx.get_one(Answer, answer_id)).text,
    }


def feedback_records(
    tx: Session, workspace_id: int, most: int, before: int | None = None, is_good: bool | None = None
) -> list[Record]:
    """The newest first. The request and the reply are None unless their asker has opened them to admins."""
    query = (
        select(Feedback, Person, Answer, AgentVersion.number, Agent.handle)
        .join(Person, Person.id == Feedback.person_id)
        .join(Answer, Answer.id == Feedback.answer_id)
        .join(AgentVersion, AgentVersion.id == Answer.agent_version_id)
        .join(Agent, Agent.id == AgentVersion.agent_id)
        .where(Feedback.workspace_id == workspace_id)
    )
    if before:
        query = query.where(Feedback.id < before)
    if is_good is not None:
        query = query.where(Feedback.is_good == is_good)
    return [
        {
            "id": feedback.id,
            "answer": answer.id,
            "conversation": answer.conversation_id,
            "agent": handle,
            "version": number,
            "rating": "up" if feedback.is_good else "down",
            "reason": feedback.reason,
            "by": person_record(person),
            "at": time_record(feedback.created_at),
            **(answer_words(tx, answer.id) if is_opened_to_admins(tx, answer.id) else _CLOSED),
        }
        for feedback, person, answer, number, handle in tx.execute(
            query.order_by(Feedback.id.desc()).limit(most)
        ).all()
    ]


def _is_own(tx: Session, answer_id: int, person: Person) -> bool:
    """Whether this person alone asked for the answer."""
    askers = {
        tx.get_one(Answer, answer_id).asker_id,
        *(each.author_id for each in asked_messages(tx, answer_id)),
    }
    return askers == {person.id}
