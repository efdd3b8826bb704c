"""Sends a conversation's notices: private notes, the mark on a waiting message, and clearing a status."""

from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lockstitch.conversations.models import Conversation, MessageState, Notice, NoticeKind, SurfaceName
from lockstitch.db.changes import wake_only
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.faults import fault_point
from lockstitch.identity.models import Workspace
from lockstitch.surfaces.interface import Surface, TryLater

_WORTH_SENDING_FOR = timedelta(days=1)


async def send_notices(
    database: Database, surfaces: Mapping[SurfaceName, Surface], conversation_id: int
) -> None:
    workspace, conversation, notices = await database.read(_unsent, conversation_id)
    put_off: TryLater | None = None
    for notice in notices:
        # Slack keeps no record of a private note to look for, so it is claimed first and never sent twice.
        at_most_once = notice.kind is NoticeKind.PRIVATE_NOTE
        if at_most_once and not await database.write(_mark, notice, sent=True):
            continue
        try:
            if not _is_stale(notice):
                # A web chat's card can be decided in Slack, and then the note belongs there.
                surface = SurfaceName.SLACK if notice.message.card_marker else conversation.surface
                await surfaces[surface].send_notice(workspace, conversation, notice)
        except TryLater as trouble:
            put_off = trouble
            if at_most_once and not trouble.may_have_happened:
                await database.write(_mark, notice, sent=False)
            continue
        fault_point("after_notice")
        if not at_most_once:
            await database.write(_mark, notice, sent=True)
    if put_off:
        raise put_off


def _is_stale(notice: Notice) -> bool:
    no_longer_waits = (
        notice.kind is NoticeKind.MARK_WAITING and notice.message.state is not MessageState.WAITING
    )
    return no_longer_waits or (
        notice.kind is not NoticeKind.UNMARK_WAITING and now() - notice.created_at > _WORTH_SENDING_FOR
    )


def _unsent(tx: Session, conversation_id: int) -> tuple[Workspace, Conversation, list[Notice]]:
    conversation = tx.get_one(Conversation, conversation_id)
    unsent = select(Notice).where(Notice.conversation_id == conversation_id, ~Notice.sent).order_by(Notice.id)
    return tx.get_one(Workspace, conversation.workspace_id), conversation, list(tx.scalars(unsent))


def _mark(tx: Session, notice: Notice, *, sent: bool) -> bool:
    wake_only(notice.conversation_id)
    unchanged = update(Notice).where(Notice.id == notice.id, Notice.sent != sent)
    return tx.scalar(unchanged.values(sent=sent).returning(Notice.id)) is not None
