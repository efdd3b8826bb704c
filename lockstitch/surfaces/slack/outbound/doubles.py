"""Deletes a copy of a message that turns up after it was given up for lost and sent again.

Each removal is a `Post` of its own, which sends nothing, so that it outlasts a restart as posts do. Its key
names either a copy that Slack has echoed, or the marker of a message that is to be looked for again.
"""

import secrets
from collections.abc import Awaitable
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import Card, CardState
from lockstitch.conversations.answer_models import Answer, PartState, SlackPart
from lockstitch.conversations.models import Conversation, Origin
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.delivery.models import Post
from lockstitch.delivery.posts import queue_post
from lockstitch.identity.models import Workspace
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import PlaceClosed, Refused, SlackClient
from lockstitch.surfaces.slack.inbound.history import read_thread
from lockstitch.surfaces.slack.inbound.messages import is_ours, time_ts, ts_time
from lockstitch.surfaces.slack.outbound.markers import CLOCK_SKEW, find_marked, marker_of
from lockstitch.surfaces.slack.outbound.roots import thread_is_gone

LOOKS_AFTER = (timedelta(seconds=6), timedelta(seconds=30))
# While the message that replaces it is unconfirmed too, nobody can say which copy is the extra one.
_WAITS_FOR_CONFIRMATION = timedelta(minutes=10)
_COPY, _LOST = "extra-copy/", "lost-post/"


def remove_later(tx: Session, workspace_id: int, channel: str, ts: str) -> None:
    queue_post(tx, workspace_id, f"{_COPY}{channel}/{ts}", channel=channel)


def look_again(tx: Session, workspace_id: int, marker: str, channel: str | None, thread: str | None) -> None:
    queue_post(tx, workspace_id, f"{_LOST}{secrets.token_hex(4)}/{marker}", channel=channel, thread=thread)


def is_a_removal(post: Post) -> bool:
    return post.key.startswith((_COPY, _LOST))


def parts_in_thread(tx: Session, workspace_id: int, channel: str, thread: str) -> list[SlackPart]:
    here = select(Conversation.id).filter_by(workspace_id=workspace_id, channel=channel, thread=thread)
    return list(tx.scalars(select(SlackPart).where(SlackPart.conversation_id.in_(here))))


class Doubles:
    def __init__(self, database: Database, client: SlackClient, workspace: Workspace) -> None:
        self._database = database
        self._client = client
        self._workspace = workspace

    async def carry_out(self, removal: Post) -> None:
        """Raises TryLater for as long as there is to be another look."""
        channel, name = removal.channel or "", removal.key.rpartition("/")[2]
        if removal.key.startswith(_COPY):
            await self._delete(channel, name)
            return
        age = now() - removal.created_at
        copies = await self._extra_copies(removal, channel, name) if age >= LOOKS_AFTER[0] else []
        for ts in copies:
            await self._delete(channel, ts)
        if not copies and (later := [each - age for each in LOOKS_AFTER if each > age]):
            raise TryLater("A message that Slack did not confirm may yet turn up", later[0].total_seconds())

    async def find_part(self, conversation: Conversation, answer: Answer, part: SlackPart) -> list[str]:
        """A post carries its marker. A stream's start cannot: it is ours, and unknown to SQL."""
        channel, thread, since = conversation.channel, conversation.thread, answer.asked_at
        if not thread:  # The top level of a channel has no streams.
            return await find_marked(
                self._client, self._workspace, channel, None, part.marker, part.created_at
            )
        if answer.origin is not Origin.PERSON:  # Then that time is not from Slack's clock.
            since = max(since - CLOCK_SKEW, conversation.joined_at or since)
        read = await read_thread(self._client, channel, thread, oldest=time_ts(since))
        others = await self._database.read(parts_in_thread, self._workspace.id, channel, thread)
        known = {other.ts for other in others if other.marker != part.marker}
        markers = (part.marker,) if part.state is PartState.EDITABLE else (part.marker, None)
        found = [
            raw["ts"]
            for raw in read.oldest_first()
            if is_ours(raw, self._workspace)
            and raw["ts"] not in known
            and not raw.get("files")  # An upload carries no marker either.
            and since < ts_time(raw["ts"]) < part.created_at + CLOCK_SKEW
            and marker_of(raw) in markers
        ]
        if not found and isinstance(read.trouble, TryLater | PlaceClosed):
            raise read.trouble
        if part.state is PartState.ABANDONED and any(map(is_being_started, others)):
            raise TryLater("A stream is being started where an earlier one was lost")
        return found

    async def _extra_copies(self, removal: Post, channel: str, marker: str) -> list[str]:
        def find(thread: str | None) -> Awaitable[list[str]]:
            return find_marked(self._client, self._workspace, channel, thread, marker, removal.created_at)

        if removal.thread and await thread_is_gone(self._client, channel, removal.thread):
            return await find(None)
        if lost := await self._database.read(_part_in_its_place, marker):
            return await self.find_part(*lost)
        found = await find(removal.thread)
        kept, is_unconfirmed = await self._database.read(_copy_to_keep, channel, marker)
        if not is_unconfirmed:
            return [ts for ts in found if ts != kept]
        if found and now() - removal.created_at < _WAITS_FOR_CONFIRMATION:
            raise TryLater("A message that was sent again is still unconfirmed")
        return []

    async def _delete(self, channel: str, ts: str) -> None:
        with suppress(Refused):
            await delete_message(self._client, channel, ts)


async def delete_message(client: SlackClient, channel: str, ts: str) -> None:
    """A live stream has to be ended first. Slack rations that, so it is done only if deleting is refused."""
    try:
        await client.call("chat.delete", channel=channel, ts=ts)
    except Refused as refusal:
        if refusal.code == "message_not_found":
            return
        with suppress(Refused):
            await client.call("chat.stopStream", channel=channel, ts=ts, session_status="active")
        await client.call("chat.delete", channel=channel, ts=ts)


def is_being_started(part: SlackPart) -> bool:
    is_recent = now() - part.created_at < _WAITS_FOR_CONFIRMATION
    return part.state is PartState.STREAMING and not part.ts and is_recent


def _part_in_its_place(tx: Session, marker: str) -> tuple[Conversation, Answer, SlackPart] | None:
    if not (part := tx.get(SlackPart, marker)):
        return None
    return tx.get_one(Conversation, part.conversation_id), tx.get_one(Answer, part.answer_id), part


def _copy_to_keep(tx: Session, channel: str, marker: str) -> tuple[str | None, bool]:
    """And whether it is too early to say."""
    if card := tx.scalar(select(Card).filter_by(marker=marker)):
        return card.ts, card.state is CardState.UNCONFIRMED
    ts = tx.scalar(select(Post.ts).filter_by(channel=channel, marker=marker))
    return ts, ts is None
