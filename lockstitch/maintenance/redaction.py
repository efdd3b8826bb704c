"""Takes the words out of a locked conversation's messages and finished answers."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest
from lockstitch.approvals.queries import erase_questions
from lockstitch.conversations.answer_models import Answer, Step
from lockstitch.conversations.inbox import forget_summaries
from lockstitch.conversations.models import Message, MessageState
from lockstitch.conversations.uploads import erase_uploads, uploads_of
from lockstitch.db.rules import apply_rules
from lockstitch.identity.models import Erasure
from lockstitch.maintenance import rules

# Of messages or answers in one transaction, which every other writer on SQLite waits for.
BATCH = 200
HAS_WORDS = Message.state.not_in([MessageState.DELETED, MessageState.CLOSED])
IS_UNEMPTIED = Answer.erasure.is_distinct_from(Erasure.DONE)


def empty_messages(tx: Session, conversation_id: int, which: ColumnElement[bool], state: MessageState) -> int:
    """Empties a batch of messages, and returns how many."""
    here = select(Message.id).where(Message.conversation_id == conversation_id, HAS_WORDS, which)
    if ids := tx.scalars(here.order_by(Message.id).limit(BATCH)).all():
        erase_uploads(tx, uploads_of(tx, Message.id.in_(ids)))
        apply_rules(tx, rules.WITH_A_MESSAGE, ids)
        tx.execute(update(Message).where(Message.id.in_(ids)).values(state=state))
        _forget_digests(tx, conversation_id)
    return len(ids)


def empty_answers(
    tx: Session, conversation_id: int, which: ColumnElement[bool], *, keep_approvals: bool = False
) -> Sequence[int]:
    """Empties a batch of answers, the oldest first, and returns their ids."""
    here = select(Answer.id).where(
        Answer.conversation_id == conversation_id, Answer.finished_at.is_not(None), IS_UNEMPTIED, which
    )
    if ids := tx.scalars(here.order_by(Answer.id).limit(BATCH).with_for_update(key_share=True)).all():
        apply_rules(tx, rules.WITH_A_STEP, select(Step.id).where(Step.answer_id.in_(ids)).correlate(None))
        if keep_approvals:
            erase_questions(tx, ids)
        else:
            empty_requests(tx, HumanRequest.answer_id.in_(ids))
        apply_rules(tx, rules.WITH_AN_ANSWER, ids)
        _forget_digests(tx, conversation_id)
    return ids


def empty_requests(tx: Session, which: ColumnElement[bool]) -> None:
    apply_rules(tx, rules.WITH_A_REQUEST, select(HumanRequest.id).where(which).correlate(None))


def _forget_digests(tx: Session, conversation_id: int) -> None:
    apply_rules(tx, rules.WITH_ANY_PART, [conversation_id])
    forget_summaries(tx, conversation_id, None)  # Those of a direct message's later threads.
