"""Which chats wait on their person."""

from collections.abc import Collection

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest, RequestState
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Conversation, Message, MessageState


def waiting_chats(tx: Session, ids: Collection[int]) -> set[int]:
    """Those with an open card, and those whose last reply asks something and has had no word back."""
    with_a_card = select(HumanRequest.conversation_id).where(
        HumanRequest.conversation_id.in_(ids),
        HumanRequest.state == RequestState.PENDING,
        HumanRequest.announced_at.is_not(None),
    )
    last_reply = (
        select(Answer.asks_back)
        .where(Answer.conversation_id == Conversation.id, ~Answer.only_summarises)
        .order_by(Answer.id.desc())
        .limit(1)
    )
    has_written = exists().where(
        Message.conversation_id == Conversation.id,
        Message.state.in_([MessageState.NEW, MessageState.WAITING]),
    )
    asking = select(Conversation.id).where(
        Conversation.id.in_(ids), last_reply.scalar_subquery(), ~has_written
    )
    return set(tx.scalars(with_a_card.union(asking)))
