"""Server-sent events for an open channel. The first holds all that shows, so none is ever missed."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from api.console.events import Beat, event_stream, pause_after
from api.console.listing import RowId
from api.console.pages import render
from api.console.visit import LARGEST_ID, SignedIn
from api.console.web_channels.panes import Item, thread_items, top_level_items
from lockstitch.db.database import Database
from lockstitch.identity.models import Person
from lockstitch.services import Services
from lockstitch.surfaces.web.channels.directory import mark_read
from lockstitch.surfaces.web.channels.service import NoSuchChannel
from lockstitch.surfaces.web.channels.timeline import Pulse, Thread, load_thread, load_top_level, take_pulse

# While people are talking to each other, the channel is looked at more often than an idle chat.
_LIVELY_SECONDS = 0.5
_LIVELY_FOR_SECONDS = 60
# A card can wait for weeks, and little happens to it that the pulse does not show.
_WAITING_THREAD_SECONDS = 2.0


def routes(services: Services, stopping: asyncio.Event) -> APIRouter:
    router = APIRouter()

    @router.get("/web-channels/{channel}/events")
    async def events(
        request: Request,
        visit: SignedIn,
        channel: RowId,
        topic: Annotated[int | None, Query(ge=0, le=LARGEST_ID)] = None,
    ) -> Response:
        watcher = _Watcher(services.database, visit.person, channel, topic)
        first = await watcher.look()  # It refuses what this person may not read.
        return event_stream(services, stopping, request, visit, watcher.follow(first))

    return router


class _Watcher:
    def __init__(self, database: Database, reader: Person, channel: int, topic: int | None) -> None:
        self._database = database
        self._reader = reader
        self._channel = channel
        self._topic = topic
        self._pulse: Pulse | None = None
        self._thread: Thread | None = None
        self._shown: dict[str, Sequence[Item]] = {}
        self._read_through = 0
        self._thread_is_due_at = 0.0

    async def follow(self, news: str) -> AsyncIterator[Beat]:
        with suppress(NoSuchChannel):  # They have been removed, which the page learns as it reconnects.
            changed_at = time.monotonic()
            while True:
                changed_at = time.monotonic() if news else changed_at
                is_busy, running = (
                    (self._thread.is_busy, self._thread.running) if self._thread else (False, None)
                )
                pause = pause_after(is_busy, running, time.monotonic() - changed_at)
                is_writing = running and running.live_text  # A long reply is dear to draw again.
                is_lively = not is_writing and time.monotonic() - changed_at < _LIVELY_FOR_SECONDS
                yield news, min(pause, _LIVELY_SECONDS) if is_lively else pause
                news = await self.look()

    async def look(self) -> str:
        """An event, or nothing if nothing has changed."""
        where, before, was_busy = (self._reader, self._channel), self._pulse, self._is_busy
        self._pulse = pulse = await self._database.read(take_pulse, *where)
        panes = {}
        if pulse != before:
            top_level = await self._database.read(load_top_level, *where)
            panes["top-level"] = top_level_items(top_level)
            if top_level.newest_id > self._read_through:
                self._read_through = top_level.newest_id
                await self._database.write(mark_read, *where, top_level.newest_id)
        if self._topic is not None and (
            pulse != before or (was_busy and time.monotonic() >= self._thread_is_due_at)
        ):
            self._thread = await self._database.read(load_thread, *where, self._topic, shown=self._thread)
            waits = bool(self._thread.running and self._thread.running.is_waiting)
            self._thread_is_due_at = time.monotonic() + _WAITING_THREAD_SECONDS * waits
            panes["replies"] = thread_items(self._thread)
        changed = {
            pane: await self._draw(pane, items)
            for pane, items in panes.items()
            if items != self._shown.get(pane)
        }
        if not changed and before and (before.may_write, was_busy) == (pulse.may_write, self._is_busy):
            return ""
        return (
            f"data: {json.dumps({'panes': changed, 'busy': self._is_busy, 'may_write': pulse.may_write})}\n\n"
        )

    @property
    def _is_busy(self) -> bool:
        return bool(self._thread and self._thread.is_busy)

    async def _draw(self, pane: str, items: Sequence[Item]) -> list[tuple[str, str | None]]:
        """Every key in order, with HTML unless the page has it."""
        shown = {each.key: each for each in self._shown.get(pane, ())}
        self._shown[pane] = items
        return [
            (
                each.key,
                None
                if shown.get(each.key) == each
                else await render("web_channels/item.html", item=each, topic=self._topic),
            )
            for each in items
        ]
