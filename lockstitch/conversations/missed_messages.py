"""Tells whether Slack may hold messages of a conversation that have not reached us.

They may have been sent during downtime, or be strays: replies that overtook the mention before them. Of a
stray only the place and time are kept.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from lockstitch.conversations.models import Conversation, StrayReply, SurfaceName
from lockstitch.db.columns import now
from lockstitch.db.database import insert_if_absent
from lockstitch.identity.models import Workspace

# Slack's last try at an event comes some six minutes after its first.
_KEPT_FOR = timedelta(minutes=15)
_SINCE_JOINING = select(StrayReply).where(
    StrayReply.workspace_id == bindparam("workspace_id"),
    StrayReply.channel == bindparam("channel"),
    StrayReply.thread == bindparam("thread"),
    StrayReply.sent_at > bindparam("joined_at"),
)

# A process that listens to Slack says so several times a minute.
_UNHEARD_AFTER = timedelta(minutes=2)


def has_missed_time(workspace: Workspace, conversation: Conversation) -> bool:
    is_a_thread = conversation.surface is SurfaceName.SLACK and conversation.thread
    gap_end = workspace.slack_gap_ended_at if is_a_thread else None
    return gap_end is not None and (conversation.compared_at or conversation.created_at) < gap_end


def is_unheard(workspace: Workspace, conversation: Conversation) -> bool:
    """Whether nothing is listening to Slack yet, so that a question may have an answer already."""
    heard_until = workspace.slack_heard_until if conversation.surface is SurfaceName.SLACK else None
    return heard_until is not None and heard_until < now() - _UNHEARD_AFTER


def note_stray(tx: Session, workspace_id: int, channel: str, thread: str, sent_at: datetime) -> None:
    tx.execute(delete(StrayReply).where(StrayReply.created_at < now() - _KEPT_FOR))
    insert_if_absent(
        tx, StrayReply, workspace_id=workspace_id, channel=channel, thread=thread, sent_at=sent_at
    )


def strays_of(tx: Session, conversation: Conversation) -> Sequence[StrayReply]:
    """The strays that turned out to be follow-ups, and have to be read from Slack."""
    if conversation.surface is not SurfaceName.SLACK or conversation.is_direct or not conversation.joined_at:
        return []
    here = {name: getattr(conversation, name) for name in ("workspace_id", "channel", "thread", "joined_at")}
    return tx.scalars(_SINCE_JOINING, here).all()


def forget_strays(tx: Session, conversation: Conversation, *, until: datetime) -> None:
    for stray in strays_of(tx, conversation):
        if stray.sent_at <= until:
            tx.delete(stray)
