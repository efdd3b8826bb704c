"""The hourly sweep, which deletes what has expired or is past retention, and frees its space.

Retention empties what was said longer ago than a workspace keeps it, in conversations where nothing waits.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, false, or_, select, true, update
from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest
from lockstitch.config.store import settings_of
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.closing import start_afresh
from lockstitch.conversations.models import Conversation, Message, MessageState, Notice, SurfaceName
from lockstitch.db.columns import now
from lockstitch.db.database import Database, leave_no_trace
from lockstitch.db.free_space import release_some
from lockstitch.db.rules import apply_rules
from lockstitch.delivery.models import Post
from lockstitch.faults import fault_point
from lockstitch.hooks import features
from lockstitch.identity.models import Workspace
from lockstitch.maintenance import rules
from lockstitch.maintenance.redaction import BATCH, HAS_WORDS, IS_UNEMPTIED, empty_answers, empty_messages
from lockstitch.runs.models import Run, RunState
from lockstitch.storage.tables.store import empty_trash

_CONVERSATIONS_AT_ONCE = 20
_HERE = Conversation.id
_HAS_WAITING_WORK = or_(
    Conversation.run_is_open,
    exists().where(Answer.conversation_id == _HERE, Answer.finished_at.is_(None)),
    exists().where(
        Message.conversation_id == _HERE, Message.state.in_([MessageState.NEW, MessageState.WAITING])
    ),
    exists().where(Message.conversation_id == _HERE, Message.is_gathered),
    exists().where(Notice.conversation_id == _HERE, ~Notice.sent),
    exists().where(Post.conversation_id == _HERE, Post.is_due),
    exists().where(HumanRequest.conversation_id == _HERE, HumanRequest.cards_due_at.is_not(None)),
    exists().where(Run.parent_id == _HERE, Run.state != RunState.ENDED),
)


async def tidy_up(database: Database) -> int:
    """Runs the sweep, and returns how many messages and answers retention emptied."""
    for rule in [*rules.ON_EXPIRY, *(rule for feature in features() for rule in feature.expiry_rules)]:
        while await database.write(rule.apply, rule.column <= now(), BATCH):
            pass
    while await database.write(empty_trash, most=1):
        pass
    emptied = 0
    for workspace in await database.read(lambda tx: tx.scalars(select(Workspace)).all()):
        for feature in features():
            await feature.sweep(database, workspace.id)
        emptied += await apply_retention(database, workspace)
    while await database.write(release_some):
        pass
    await database.write(leave_no_trace, ())
    return emptied


async def apply_retention(database: Database, workspace: Workspace) -> int:
    """Applies a workspace's retention, and returns how many messages and answers it emptied."""
    if not (days := settings_of(workspace).retention_days):
        return 0
    # A day at a time, as each cut into a conversation that goes on has it summarised afresh.
    before = (now() - timedelta(days=days)).replace(hour=0, minute=0, second=0, microsecond=0)
    emptied = start = 0
    while found := await database.read(_overdue, workspace.id, before, start):
        count, start = await database.write(_empty_some, found, before)
        emptied += count
        fault_point("mid_retention")
    for rule in [*rules.WITH_AGE, *(rule for feature in features() for rule in feature.retention_rules)]:
        is_old = (rule.column < before) & (rule.column.class_.workspace_id == workspace.id)
        while await database.write(rule.apply, is_old, BATCH):
            pass
    return emptied


def _overdue(tx: Session, workspace_id: int, before: datetime, start: int) -> Sequence[int]:
    """The next conversations to empty: one more than a batch takes, so that the last batch can tell."""
    old = select(_HERE).where(
        Conversation.workspace_id == workspace_id,
        Conversation.id >= start,
        # What a new thread has read from Slack is left to it. A web topic brings its only copy along.
        (Conversation.created_at < before) | (Conversation.surface == SurfaceName.WEB_CHANNEL),
        _holds_old(before),
        ~_is_needed(),
    )
    return tx.scalars(old.order_by(_HERE).limit(_CONVERSATIONS_AT_ONCE + 1)).all()


def _is_needed() -> ColumnElement[bool]:
    return or_(_HAS_WAITING_WORK, *(each for feature in features() for each in feature.needs_conversation))


def _holds_old(before: datetime) -> ColumnElement[bool]:
    return _holds(Message.sent_at < before, Answer.finished_at < before)


def _holds(messages: ColumnElement[bool], answers: ColumnElement[bool]) -> ColumnElement[bool]:
    return or_(
        exists().where(Message.conversation_id == _HERE, HAS_WORDS, messages),
        exists().where(Answer.conversation_id == _HERE, IS_UNEMPTIED, answers),
    )


def _empty_some(tx: Session, ids: Sequence[int], before: datetime) -> tuple[int, int]:
    """Empties a batch. Returns how much it emptied, and the conversation to go on from."""
    count = 0
    for place, conversation_id in enumerate(ids):
        if place == _CONVERSATIONS_AT_ONCE:
            return count, conversation_id
        conversation = tx.get_one(Conversation, conversation_id, with_for_update={"key_share": True})
        count += _empty_old_part(tx, conversation, before)
        if count >= BATCH and (conversation_id != ids[-1] or _is(tx, conversation, _holds_old(before))):
            return count, conversation_id
    leave_no_trace(tx)  # Once, as it rewrites the search indexes.
    return count, ids[-1] + 1


def _empty_old_part(tx: Session, conversation: Conversation, before: datetime) -> int:
    if _is(tx, conversation, _is_needed()):
        return 0
    # Slack still has them, and may be read again. A web chat is hidden once its first message is closed.
    in_slack = conversation.surface is SurfaceName.SLACK
    state = MessageState.CLOSED if in_slack else MessageState.DELETED
    messages = empty_messages(tx, conversation.id, Message.sent_at < before, state)
    answers = empty_answers(tx, conversation.id, Answer.finished_at < before)
    conversation.closed_through = max([conversation.closed_through, *answers])
    if not _is(tx, conversation, _holds(true(), true())):
        apply_rules(tx, rules.WITH_A_CONVERSATION, [conversation.id])
        kept_open = (each for feature in features() for each in feature.keeps_conversation_open)
        if not _is(tx, conversation, or_(false(), *kept_open)):
            start_afresh(tx, conversation)
            if not in_slack:
                here = update(Message).filter_by(conversation_id=conversation.id)
                tx.execute(here.values(state=MessageState.CLOSED))
    return messages + len(answers)


def _is(tx: Session, conversation: Conversation, condition: ColumnElement[bool]) -> bool:
    return tx.scalar(select(_HERE).where(Conversation.id == conversation.id, condition)) is not None
