"""Gives what waits in a web chat back to its composer, after a stop, an error or a closing question."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer, Ending, Step
from lockstitch.conversations.models import Message, MessageKind, MessageState
from lockstitch.conversations.queries import pending_messages
from lockstitch.conversations.uploads import erase_uploads, uploads_of
from lockstitch.db.database import leave_no_trace


def typed_ahead(tx: Session, conversation_id: int) -> list[Message]:
    """List the waiting messages that came from a composer. What a program sent stays in the queue."""
    pending = pending_messages(tx, conversation_id)
    return [each for each in pending if each.from_composer and each.kind is MessageKind.TEXT]


def return_queue(tx: Session, conversation_id: int, before: datetime) -> None:
    for message in typed_ahead(tx, conversation_id):
        if message.sent_at < before:
            message.state = MessageState.RETURNED


def return_queue_if_overtaken(tx: Session, conversation_id: int) -> None:
    """Return the queue if the last answer failed or ended with a question. No answer may be running."""
    newest = select(Answer).filter_by(conversation_id=conversation_id).order_by(Answer.id.desc())
    last = tx.scalar(newest.limit(1))
    if last and last.finished_at and last.ending is Ending.FAILED:
        return_queue(tx, conversation_id, last.finished_at)
    elif last and last.asks_back:
        # What was written while the question was being judged is the reply to it.
        shown_at = tx.scalar(select(func.max(Step.created_at)).filter_by(answer_id=last.id))
        if shown_at:  # Retention may have taken its steps.
            return_queue(tx, conversation_id, shown_at)


def forget_returned(tx: Session, conversation_id: int, ids: Collection[int]) -> None:
    """Erase returned messages that have been sent again, or cleared away."""
    returned = (Message.conversation_id == conversation_id) & (Message.state == MessageState.RETURNED)
    erase_uploads(tx, uploads_of(tx, returned, Message.id.in_(ids)))
    emptied = update(Message).values(state=MessageState.DELETED, text="", prefix="", files=None)
    tx.execute(emptied.where(returned, Message.id.in_(ids)))
    leave_no_trace(tx, indexed=["messages"])
