"""Reads Slack's echo of our own message, which may be the only sign that it arrived.

The echo confirms the message. If that was given up and replaced, or has landed outside its thread,
the echoed copy is deleted.
"""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lockstitch.approvals.models import Card, CardState
from lockstitch.conversations.models import Conversation
from lockstitch.delivery.models import Post
from lockstitch.delivery.workflows import suspect_duplicate
from lockstitch.surfaces.slack.cards.sending import confirm_card
from lockstitch.surfaces.slack.inbound.messages import CLOCK_SKEW, MessageFields, ts_time
from lockstitch.surfaces.slack.models import PartState, SlackPart
from lockstitch.surfaces.slack.outbound.post_once import marker_of
from lockstitch.surfaces.slack.outbound.posts import confirm_post
from lockstitch.surfaces.slack.outbound.reply_messages import is_being_started, parts_in_thread


def note_echo(tx: Session, workspace_id: int, channel: str, raw: Mapping[str, Any]) -> None:
    if raw.get("subtype") not in (None, "bot_message") or raw.get("files"):
        return
    echo = MessageFields.model_validate(raw)
    if marker := marker_of(raw):
        is_extra = _note_marked(tx, workspace_id, channel, echo, marker)
    else:
        is_extra = _note_stream(tx, workspace_id, channel, echo)
    if is_extra:
        suspect_duplicate(tx, workspace_id, channel, ts=echo.ts)


def _note_marked(tx: Session, workspace_id: int, channel: str, echo: MessageFields, marker: str) -> bool:
    """Confirms the message that has this marker. Returns True if the echoed copy should not stay."""
    ours = {"workspace_id": workspace_id, "marker": marker}
    if part := tx.scalar(select(SlackPart).filter_by(**ours)):
        strayed = tx.get_one(Conversation, part.conversation_id).thread and not echo.thread_ts
        return bool(strayed) or not _confirm_part(tx, part, echo.ts)
    if card := tx.scalar(select(Card).filter_by(**ours, channel=channel)):
        if card.state is CardState.UNCONFIRMED and (echo.thread_ts or not card.thread):
            confirm_card(tx, card, echo.ts)
        return card.ts != echo.ts
    if post := tx.scalar(select(Post).filter_by(**ours, channel=channel)):
        if not post.ts and (echo.thread_ts or not post.thread):
            confirm_post(tx, post, echo.ts)
        return post.ts != echo.ts
    return False


def _note_stream(tx: Session, workspace_id: int, channel: str, echo: MessageFields) -> bool:
    """Does the same for a stream's start, which has no marker and is known by its thread and time."""
    parts = parts_in_thread(tx, workspace_id, channel, echo.thread_ts) if echo.thread_ts else []
    if any(part.ts == echo.ts for part in parts):
        return False
    sent_at = ts_time(echo.ts)
    if starting := next(filter(is_being_started, parts), None):
        return starting.created_at <= sent_at and not _confirm_part(tx, starting, echo.ts)
    lost = (part for part in parts if part.state is PartState.ABANDONED)
    return any(abs(sent_at - part.created_at) < CLOCK_SKEW for part in lost)


def _confirm_part(tx: Session, part: SlackPart, ts: str) -> bool:
    """Confirms a reply's message. Returns False if it was given up, or is another copy."""
    if not part.ts:
        awaited = update(SlackPart).filter_by(marker=part.marker, ts=None)
        tx.execute(awaited.where(SlackPart.state != PartState.ABANDONED).values(ts=ts))
    return tx.scalar(select(SlackPart.ts).filter_by(marker=part.marker)) == ts
