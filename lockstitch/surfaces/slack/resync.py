"""Compares a thread or a channel with Slack after a time in which nothing was listening."""

from datetime import datetime
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.store import settings_of
from lockstitch.conversations.inbox import Incoming, delete_copies, receive
from lockstitch.db.conversation_tables import Conversation, Message, MessageKind, MessageState
from lockstitch.db.workspace_tables import Workspace
from lockstitch.surfaces.slack.history import ThreadRead
from lockstitch.surfaces.slack.markers import SETTLES_WITHIN
from lockstitch.surfaces.slack.messages import is_ours, read_message, ts_time
from lockstitch.surfaces.slack.routing import store_message


def apply_thread(tx: Session, workspace: Workspace, conversation_id: int, read: ThreadRead) -> None:
    """Store the messages, edits and deletions that were missed. What Slack would not give is done without."""
    conversation = tx.get_one(Conversation, conversation_id, with_for_update={"key_share": True})
    conversation.compared_at = gap_end = workspace.slack_gap_ended_at
    if gap_end is None:
        return
    since = gap_end - settings_of(workspace).catch_up_limit
    query = select(Message).where(
        Message.conversation_id == conversation.id,
        Message.kind == MessageKind.TEXT,
        Message.copy_of.is_(None),
    )
    stored = {message.external_id: message for message in tx.scalars(query.where(Message.sent_at >= since))}
    for raw in read.oldest_first():
        is_missed = ts_time(raw["ts"]) >= max(since, conversation.joined_at or since)
        if not is_ours(raw, workspace) and (raw.get("edited") if raw["ts"] in stored else is_missed):
            _store(tx, workspace, conversation, raw)
    if read.whole and conversation.thread in read.messages:
        for message in stored.values():
            if _is_gone(message, read, gap_end):
                receive(
                    tx,
                    conversation,
                    message.author,
                    Incoming(message.external_id, message.sent_at, deleted=True),
                )


def drop_deleted_roots(tx: Session, workspace: Workspace, channel: str, roots: list[dict[str, Any]]) -> None:
    """`roots` are the channel's newest top-level messages. Nothing is known of older ones."""
    own = select(Conversation).filter_by(workspace_id=workspace.id, channel=channel, is_channel=True)
    conversation = tx.scalar(own.with_for_update(key_share=True))
    if conversation is None or (gap_end := workspace.slack_gap_ended_at) is None:
        return
    read = ThreadRead({root["ts"]: root for root in roots})
    stored = select(Message).filter_by(
        conversation_id=conversation.id, channel=channel, kind=MessageKind.TEXT, copy_of=None
    )
    for message in tx.scalars(stored.where(Message.sent_at >= min(map(ts_time, read.messages)))).all():
        if _is_gone(message, read, gap_end):
            delete_copies(tx, workspace.id, channel, message.external_id)
            receive(
                tx, conversation, message.author, Incoming(message.external_id, message.sent_at, deleted=True)
            )


def _store(tx: Session, workspace: Workspace, conversation: Conversation, raw: dict[str, object]) -> None:
    try:
        message = read_message(raw, workspace, is_direct=conversation.is_direct)
    except ValidationError:
        return
    if message:
        store_message(tx, workspace, conversation.channel, message, is_direct=conversation.is_direct)


def _is_gone(message: Message, read: ThreadRead, gap_end: datetime) -> bool:
    """A newer message may only be slow to be listed, and its deletion would have come as an event."""
    listed = read.messages.get(message.external_id)
    is_missing = listed is None or listed.get("subtype") == "tombstone"
    return (
        is_missing
        and message.state is not MessageState.DELETED
        and message.sent_at < gap_end - SETTLES_WITHIN
    )
