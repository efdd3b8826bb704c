"""Finds the messages that were sent while nothing was listening. Slack resends events for minutes only."""

import asyncio
import logging
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from lockstitch.config.installation import home_workspace
from lockstitch.config.store import settings_of
from lockstitch.contracts.names import catch_up_id
from lockstitch.conversations.waker import Waker
from lockstitch.conversations.wakes import catch_up_wake, take_wakes
from lockstitch.db.columns import now
from lockstitch.db.conversation_tables import Conversation, Message, MessageKind, SurfaceName, WakeUp
from lockstitch.db.database import Database
from lockstitch.db.workspace_tables import Workspace
from lockstitch.surfaces.slack.client import RateLimited, Refused, SlackClient, SlackClients, next_cursor
from lockstitch.surfaces.slack.messages import is_ours, read_message, time_ts, ts_time
from lockstitch.surfaces.slack.resync import drop_deleted_roots
from lockstitch.surfaces.slack.routing import store_message

log = logging.getLogger(__name__)

# Covers a socket that was deaf before we noticed, and a clock that differs from Slack's.
_OVERLAP = timedelta(minutes=2)
# An answer that waits for the same ration gets it first.
_GIVE_WAY_SECONDS = 3
_PAGE_SIZE = 200
_MOST_PAGES = 25
_MOST_OLD_THREADS = 25


def note_listening(tx: Session) -> None:
    home_workspace(tx).slack_heard_until = now()


def note_gap(tx: Session) -> WakeUp | None:
    """Call when listening begins or resumes."""
    workspace = home_workspace(tx)
    heard_until, workspace.slack_heard_until = workspace.slack_heard_until, now()
    if heard_until is None or workspace.slack_connected_at is None:
        return None
    workspace.slack_gap_ended_at = now()
    earliest = max(workspace.slack_connected_at, now() - settings_of(workspace).catch_up_limit)
    workspace.slack_catch_up_from = max(earliest, workspace.slack_catch_up_from or heard_until - _OVERLAP)
    tx.add(wake := catch_up_wake(workspace))
    return wake


async def catch_up(database: Database, clients: SlackClients, waker: Waker, workflow_id: str) -> None:
    """Safe to repeat: what it finds goes through the inbox, like an event delivered twice."""
    workspace = await database.write(_take, workflow_id)
    if workspace and workspace.slack_catch_up_from:
        await _Scan(database, clients.of(workspace), waker, workspace, workspace.slack_catch_up_from).run()
        await database.write(_close_gap, workspace.id, workflow_id)


class _Scan:
    def __init__(
        self, database: Database, client: SlackClient, waker: Waker, workspace: Workspace, since: datetime
    ) -> None:
        self._database = database
        self._client = client
        self._waker = waker
        self._workspace = workspace
        self._since = since

    async def run(self) -> None:
        threads = await self._database.read(_recent_threads, self._workspace)
        # Where the agent was last used comes first, because Slack rations these reads.
        channels = {thread.channel: thread.is_direct for thread in threads}
        types = "public_channel,private_channel,mpim,im"
        async for page in self._pages("users.conversations", "channels", types=types, exclude_archived=True):
            channels |= {channel["id"]: bool(channel.get("is_im")) for channel in page}
        seen = {
            (channel, ts)
            for channel, direct in channels.items()
            for ts in await self._channel(channel, direct)
        }
        older = [thread for thread in threads if (thread.channel, thread.thread) not in seen]
        for thread in older[:_MOST_OLD_THREADS]:
            await self._thread(thread.channel, thread.thread, thread.is_direct)

    async def _channel(self, channel: str, is_direct: bool) -> list[str]:
        """Reads one page past the gap, as older messages show whether they have new replies."""
        roots: list[dict[str, Any]] = []
        async for page in self._pages("conversations.history", "messages", channel=channel):
            roots += page
            if any(ts_time(root["ts"]) < self._since for root in page):
                break
        if roots:
            await self._waker.commit(drop_deleted_roots, self._workspace, channel, roots)
        for root in sorted(roots, key=lambda root: ts_time(root["ts"])):
            await self._store(channel, root, is_direct)
            if ts_time(root.get("latest_reply") or "0") >= self._since:
                await self._thread(channel, root["ts"], is_direct)
        return [root["ts"] for root in roots]

    async def _thread(self, channel: str, thread: str, is_direct: bool) -> None:
        pages = self._pages(
            "conversations.replies", "messages", channel=channel, ts=thread, oldest=time_ts(self._since)
        )
        replies = {reply["ts"]: reply async for page in pages for reply in page}
        for ts in sorted(replies, key=ts_time):
            await self._store(channel, replies[ts], is_direct)

    async def _store(self, channel: str, raw: dict[str, Any], is_direct: bool) -> None:
        if ts_time(raw["ts"]) < self._since or is_ours(raw, self._workspace):
            return
        try:
            message = read_message(raw, self._workspace, is_direct=is_direct)
        except ValidationError:
            return
        if message:
            await self._waker.commit(store_message, self._workspace, channel, message, is_direct=is_direct)

    async def _pages(self, method: str, key: str, **arguments: Any) -> AsyncIterator[list[dict[str, Any]]]:
        cursor, pages = None, 0
        while pages < _MOST_PAGES:
            try:
                page = await self._client.call(method, cursor=cursor, limit=_PAGE_SIZE, **arguments)
            except RateLimited as limit:
                await asyncio.sleep((limit.seconds or 0) + _GIVE_WAY_SECONDS)
                continue
            except Refused as refusal:
                log.warning(
                    "Catching up skips %s: %s.", arguments.get("channel", "unknown channels"), refusal
                )
                return
            yield page.get(key) or []
            pages += 1
            if not (cursor := next_cursor(page)):
                return


def _take(tx: Session, workflow_id: str) -> Workspace | None:
    take_wakes(tx, workflow_id)
    connected = tx.scalars(select(Workspace).where(Workspace.slack_team_id.is_not(None)))
    return next((each for each in connected if catch_up_id(each.slack_team_id or "") == workflow_id), None)


def _close_gap(tx: Session, workspace_id: int, workflow_id: str) -> None:
    workspace = tx.get_one(Workspace, workspace_id, with_for_update={"key_share": True})
    # A wake means that a new gap opened during the scan, and the next scan must cover both.
    if not tx.scalar(select(WakeUp.id).where(WakeUp.workflow_id == workflow_id).limit(1)):
        workspace.slack_catch_up_from = None


def _recent_threads(tx: Session, workspace: Workspace) -> list[Conversation]:
    query = select(Conversation).where(
        Conversation.workspace_id == workspace.id,
        Conversation.surface == SurfaceName.SLACK,
        Conversation.joined_at.is_not(None),
        ~Conversation.is_channel,
        ~Conversation.is_archived,
        # Runs that nobody has replied to would crowd out the threads that people use.
        exists().where(
            Message.conversation_id == Conversation.id, Message.kind == MessageKind.TEXT, ~Message.from_bot
        ),
    )
    return list(tx.scalars(query.order_by(Conversation.active_at.desc()).limit(1_000)))
