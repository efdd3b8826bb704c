"""A Socket Mode client that opens the next connection before Slack closes the last.

The SDK's closes the old connection first, so that each planned refresh loses the clicks of that moment, and
it tries a spent address for ever.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import ClientWebSocketResponse

from lockstitch.logs import describe
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.inbound.sockets import Frame, OpenSocket, read_frame
from lockstitch.surfaces.slack.install.connection import BadToken

log = logging.getLogger(__name__)

_PLANNED = ("warning", "refresh_requested")
# Slack closes a connection about this long after announcing it.
_OVERLAP_SECONDS = 10
_RETRY_SECONDS = 5
_LEAST_SECONDS_BETWEEN_OPENINGS = 1
_DRAIN_SECONDS = 5


class SlackSocket:
    """Keeps a connection open.

    `on_hello` is told whether there was a gap, and how many connections others hold on this token. `accept`
    returns an envelope's acknowledgement, or None to have Slack send it again.
    """

    def __init__(
        self,
        open_connection: Callable[[], Awaitable[OpenSocket]],
        on_hello: Callable[[bool, int], None],
        accept: Callable[[Frame], Awaitable[Frame | None]],
    ) -> None:
        self._open_connection = open_connection
        self._on_hello = on_hello
        self._accept = accept
        self._connections: list[ClientWebSocketResponse] = []

    @property
    def is_connected(self) -> bool:
        return bool(self._connections)

    async def run(self) -> None:
        """Opens connections until cancelled."""
        async with asyncio.TaskGroup() as readers:
            while True:
                held = len(self._connections)  # Slack may still count one that closes meanwhile.
                try:
                    greeted = await self._open_connection()
                except (TryLater, BadToken) as trouble:
                    log.warning("%s; trying again.", describe(trouble).rstrip("."))
                    await asyncio.sleep(getattr(trouble, "seconds", None) or _RETRY_SECONDS)
                    continue
                had_gap, opened_at, is_ending = not self.is_connected, time.monotonic(), asyncio.Event()
                self._connections.append(greeted.connection)
                readers.create_task(self._read(greeted.connection, is_ending))
                self._on_hello(had_gap, max(0, greeted.others - held))
                await is_ending.wait()
                await asyncio.sleep(opened_at + _LEAST_SECONDS_BETWEEN_OPENINGS - time.monotonic())

    async def _read(self, connection: ClientWebSocketResponse, is_ending: asyncio.Event) -> None:
        accepting: set[asyncio.Task[None]] = set()
        try:
            with suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(None) as deadline:
                    async for message in connection:
                        match read_frame(message):
                            case {"envelope_id": _} as envelope:
                                accepting.add(task := asyncio.create_task(self._answer(connection, envelope)))
                                task.add_done_callback(accepting.discard)
                            case {"type": "disconnect", "reason": reason} if reason in _PLANNED:
                                deadline.reschedule(asyncio.get_running_loop().time() + _OVERLAP_SECONDS)
                                is_ending.set()
                            case {"type": "disconnect"}:
                                break
        finally:
            self._connections.remove(connection)
            is_ending.set()
            if accepting:  # Slack resends no click, and shows an error for one that is not acknowledged.
                await asyncio.wait(accepting, timeout=_DRAIN_SECONDS)
            await connection.close()

    async def _answer(self, connection: ClientWebSocketResponse, envelope: Frame) -> None:
        if acknowledgement := await self._accept(envelope):
            if connection.closed and self._connections:
                connection = self._connections[-1]
            with suppress(ConnectionError):  # It is stored, and will be known if it comes again.
                await connection.send_json(acknowledgement)
