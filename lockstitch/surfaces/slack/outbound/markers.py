"""Slack has no idempotency key, so a post carries a marker by which a retry can find it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from lockstitch.db.columns import now
from lockstitch.identity.models import Workspace
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClient, next_cursor
from lockstitch.surfaces.slack.inbound.history import RATIONED_PAGE_SIZE, read_thread
from lockstitch.surfaces.slack.inbound.messages import is_ours, time_ts, ts_time

# A post can still be on its way when its sender dies, and Slack may not list it at once.
SETTLES_WITHIN = timedelta(seconds=2)
# How far our clock and Slack's may differ.
CLOCK_SKEW = timedelta(minutes=5)

_MARKER_EVENT = "lockstitch_message"
_PAGE_SIZE = 999
_MOST_PAGES = 20


def marker_metadata(marker: str) -> dict[str, Any]:
    return {"event_type": _MARKER_EVENT, "event_payload": {"marker": marker}}


def marker_of(raw: Mapping[str, Any]) -> str | None:
    marker: str | None = (raw.get("metadata") or {}).get("event_payload", {}).get("marker")
    return marker


async def let_settle(sent_at: datetime) -> None:
    await asyncio.sleep(min(SETTLES_WITHIN, sent_at + SETTLES_WITHIN - now()).total_seconds())


async def find_marked(
    client: SlackClient, workspace: Workspace, channel: str, thread: str | None, marker: str, since: datetime
) -> list[str]:
    """The messages that carry this marker, in a thread or at the top level, oldest first."""
    oldest = time_ts(since - CLOCK_SKEW)
    messages: list[dict[str, Any]] = []
    if thread:
        read = await read_thread(client, channel, thread, oldest=oldest)
        messages = read.oldest_first()
        if isinstance(read.trouble, TryLater) and marker not in map(marker_of, messages):
            raise read.trouble
    else:
        with suppress(Refused):
            messages = await _top_level(client, channel, oldest)
    found = [raw["ts"] for raw in messages if is_ours(raw, workspace) and marker_of(raw) == marker]
    return sorted(found, key=ts_time)


async def _top_level(client: SlackClient, channel: str, oldest: str) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.call(
            "conversations.history",
            channel=channel,
            oldest=oldest,
            cursor=cursor,
            limit=_PAGE_SIZE,
            include_all_metadata=True,
        )
        messages += page.get("messages") or []
        # Where Slack rations reading, a second page would never be given.
        if not (cursor := next_cursor(page)) or len(messages) <= RATIONED_PAGE_SIZE:
            break
    return messages
