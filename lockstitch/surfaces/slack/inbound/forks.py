"""Gives a forked conversation its snapshot of the channel."""

from typing import Any

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.answers import attach_context
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.inbox import Incoming, add_copy
from lockstitch.conversations.models import Conversation, Message, MessageKind, MessageState
from lockstitch.db.database import Database
from lockstitch.identity.people import slack_person
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClient, next_cursor
from lockstitch.surfaces.slack.inbound.messages import read_message, ts_time

_MESSAGES = 100


async def record_fork(
    database: Database, client: SlackClient, attempt: StepAttempt, request: Message
) -> bool:
    """Returns whether messages may be missing."""
    conversation = attempt.conversation
    try:
        page = await client.call(
            "conversations.history",
            channel=conversation.channel,
            latest=conversation.forks_at,
            limit=_MESSAGES,
        )
    except (TryLater, Refused):
        page = None
    await database.write(_record, attempt, request, page)
    return page is None or _is_cut_short(page)


def _is_cut_short(page: dict[str, Any]) -> bool:
    """Where Slack rations reading, it gives fewer messages than were asked for."""
    return bool(next_cursor(page)) and len(page.get("messages") or []) < _MESSAGES


def _record(tx: Session, attempt: StepAttempt, request: Message, page: dict[str, Any] | None) -> None:
    conversation = tx.get_one(Conversation, attempt.conversation.id, with_for_update={"key_share": True})
    if conversation.forks_at is None:
        return
    conversation.has_gap |= page is None or _is_cut_short(page)
    if page is None:
        _copy_what_is_stored(tx, conversation, conversation.forks_at)
    for raw in (page or {}).get("messages") or []:
        try:
            message = read_message(raw, attempt.workspace, is_direct=conversation.is_direct)
        except ValidationError:
            continue
        if message and message.incoming.kind is MessageKind.TEXT:
            author = slack_person(tx, conversation.workspace_id, message.author_id, message.bot_name)
            add_copy(tx, conversation, author, message.incoming)
    conversation.forks_at = None
    attach_context(tx, attempt.answer, request)


def _copy_what_is_stored(tx: Session, fork: Conversation, before: str) -> None:
    channel = select(Conversation.id).filter_by(
        workspace_id=fork.workspace_id, channel=fork.channel, is_channel=True
    )
    said = select(Message).where(
        Message.conversation_id.in_(channel),
        Message.kind == MessageKind.TEXT,
        Message.state.not_in([MessageState.DELETED, MessageState.CLOSED]),
        Message.sent_at < ts_time(before),
    )
    for each in tx.scalars(said.order_by(Message.sent_at.desc()).limit(_MESSAGES)).all():
        said_then = Incoming(
            each.external_id,
            each.sent_at,
            each.text,
            from_bot=each.from_bot,
            has_quotes=each.has_quotes,
            files=each.files,
            needs_names=each.needs_names,
        )
        add_copy(tx, fork, each.author, said_then)
