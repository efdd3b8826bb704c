"""Replies that may have overtaken the mention before them. Only their place and time are kept."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from lockstitch.conversations.models import Conversation, StrayReply, SurfaceName
from lockstitch.db.columns import now
from lockstitch.db.database import insert_if_absent

# Slack's last try at an event comes some six minutes after its first.
_KEPT_FOR = timedelta(minutes=15)
_SINCE_JOINING = select(StrayReply).where(
    StrayReply.workspace_id == bindparam("workspace_id"),
    StrayReply.channel == bindparam("channel"),
    StrayReply.thread == bindparam("thread"),
    StrayReply.sent_at > bindparam("joined_at"),
)


def note_stray(tx: Session, workspace_id: int, channel: str, thread: str, sent_at: datetime) -> None:
    tx.execute(delete(StrayReply).where(StrayReply.created_at < now() - _KEPT_FOR))
    insert_if_absent(
        tx, StrayReply, workspace_id=workspace_id, channel=channel, thread=thread, sent_at=sent_at
    )


def strays_of(tx: Session, conversation: Conversation) -> Sequence[StrayReply]:
    """Those that turned out to be follow-ups, and have to be read from Slack."""
    if conversation.surface is not SurfaceName.SLACK or conversation.is_direct or not conversation.joined_at:
        return []
    here = {name: getattr(conversation, name) for name in ("workspace_id", "channel", "thread", "joined_at")}
    return tx.scalars(_SINCE_JOINING, here).all()


def forget_strays(tx: Session, conversation: Conversation, *, until: datetime) -> None:
    for stray in strays_of(tx, conversation):
        if stray.sent_at <= until:
            tx.delete(stray)
