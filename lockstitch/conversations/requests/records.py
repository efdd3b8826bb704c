"""Look-ups and locks that every change to a request starts from."""

import json
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lockstitch.conversations.records import running_answer
from lockstitch.conversations.wakes import cards_wake, store_wake
from lockstitch.db.answer_tables import Answer, Ending
from lockstitch.db.columns import now
from lockstitch.db.conversation_tables import Conversation
from lockstitch.db.request_tables import Card, Decision, Request, RequestKind, RequestState

ERASED = "(erased)"
# The arguments of a question whose words are gone.
NO_QUESTION = json.dumps({"question": ERASED})


def lock_answer(tx: Session, answer_id: int) -> Answer:
    """The answer as it is now, even if this transaction has read it before."""
    tx.flush()
    return tx.get_one(Answer, answer_id, with_for_update={"key_share": True}, populate_existing=True)


def stop_running_answer(tx: Session, conversation_id: int) -> None:
    """The caller holds the conversation's lock, and wakes it."""
    if running := running_answer(tx, conversation_id):
        answer = lock_answer(tx, running.id)
        answer.requested_ending = answer.requested_ending or Ending.STOPPED


def lock_request(tx: Session, request_id: int) -> tuple[Request, Answer]:
    answer = lock_answer(tx, tx.scalars(select(Request.answer_id).where(Request.id == request_id)).one())
    return tx.get_one(Request, request_id, populate_existing=True), answer


def pending_requests(tx: Session, answer_id: int) -> list[Request]:
    query = select(Request).where(Request.answer_id == answer_id, Request.state == RequestState.PENDING)
    return list(tx.scalars(query.order_by(Request.id).execution_options(populate_existing=True)))


def find_card(tx: Session, marker: str) -> Card | None:
    return tx.scalar(select(Card).where(Card.marker == marker))


def redraw(tx: Session, request: Request) -> None:
    """Have the request's cards in Slack brought up to date."""
    if request.announced_at and (request.cards or not request.is_planned):
        request.cards_due_at = now()
        store_wake(tx, cards_wake(tx, tx.get_one(Conversation, request.conversation_id)))


def erase_questions(tx: Session, answer_ids: Any) -> None:
    """Empties the questions of these answers, which are listed or selected, and the replies to them."""
    asked = (Request.answer_id.in_(answer_ids), Request.kind == RequestKind.QUESTION)
    replies = update(Decision).where(Decision.request_id.in_(select(Request.id).where(*asked)))
    tx.execute(replies.values(arguments="{}", text=""))
    tx.execute(update(Request).where(*asked).values(first_arguments="{}", arguments=NO_QUESTION))
