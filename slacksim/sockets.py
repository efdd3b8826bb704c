"""Socket Mode connections."""

import asyncio
import contextlib
import itertools
import json
import uuid
from dataclasses import dataclass

from aiohttp import WSMsgType, web

from slacksim.serving import Json, hang_up
from slacksim.settings import Settings

MAX_CONNECTIONS = 10
SECONDS_AFTER_NOTICE = 10


@dataclass(eq=False)
class _Connection:
    request: web.Request
    socket: web.WebSocketResponse
    deaf: bool = False

    async def send(self, frame: Json) -> None:
        if not self.deaf:
            with contextlib.suppress(ConnectionError):
                await self.socket.send_json(frame)


class Sockets:
    def __init__(self, settings: Settings) -> None:
        self.opened = 0
        self._settings = settings
        self._tickets: set[str] = set()
        self._spent_tickets: set[str] = set()
        # Those that were told to disconnect, and get no more envelopes.
        self._leaving: list[_Connection] = []
        self._connections: list[_Connection] = []
        self._acks: dict[str, asyncio.Future[Json | None]] = {}
        self._turn = itertools.count()

    @property
    def connected(self) -> bool:
        return any(not connection.deaf for connection in self._connections)

    def issue_ticket(self) -> str:
        ticket = uuid.uuid4().hex
        self._tickets.add(ticket)
        return ticket

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if (ticket := request.query.get("ticket")) not in self._tickets:
            raise web.HTTPUnauthorized
        socket = web.WebSocketResponse(autoping=False, autoclose=False)
        await socket.prepare(request)
        connection = _Connection(request, socket)
        if ticket in self._spent_tickets:  # It connects, and then gets nothing, not even a hello.
            await self._listen(connection)
            return socket
        self._spent_tickets.add(ticket)
        if len(self._connections) >= MAX_CONNECTIONS:
            await connection.send({"type": "disconnect", "reason": "too_many_websockets"})
            return socket
        self._connections.append(connection)
        self.opened += 1
        try:
            info = {"app_id": self._settings.app_id}
            count = len(self._connections) + len(self._leaving)
            await connection.send({"type": "hello", "num_connections": count, "connection_info": info})
            await self._listen(connection)
        finally:
            self._forget(connection)
        if connection.deaf:
            await asyncio.Event().wait()  # Not even the closing handshake is answered.
        return socket

    async def exchange(self, frame: Json, sent: asyncio.Event) -> Json | None:
        """Sends an envelope down one connection, deaf or not, and returns its acknowledgement's payload."""
        if not self._connections:
            raise ConnectionError
        envelope_id = str(uuid.uuid4())
        self._acks[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            connection = self._connections[next(self._turn) % len(self._connections)]
            await connection.send({"envelope_id": envelope_id, **frame})
            sent.set()
            return await self._acks[envelope_id]
        finally:
            del self._acks[envelope_id]

    def drop(self) -> None:
        for connection in self._connections + self._leaving:
            self._hang_up(connection)

    async def ask_to_disconnect(self, reason: str) -> None:
        """A connection is closed a little later. Until then, only a warned one still gets envelopes."""
        for connection in list(self._connections):
            if reason != "warning":
                self._forget(connection)
                self._leaving.append(connection)
            asyncio.get_running_loop().call_later(SECONDS_AFTER_NOTICE, self._hang_up, connection)
            await connection.send({"type": "disconnect", "reason": reason})

    def deafen(self) -> None:
        for connection in self._connections:
            connection.deaf = True

    async def _listen(self, connection: _Connection) -> None:
        async for frame in connection.socket:
            if connection.deaf:
                continue
            if frame.type is WSMsgType.PING:
                with contextlib.suppress(ConnectionError):
                    await connection.socket.pong(frame.data)
            elif frame.type is WSMsgType.TEXT:
                with contextlib.suppress(ValueError, KeyError, TypeError, asyncio.InvalidStateError):
                    ack = json.loads(frame.data)  # It can be late, repeated or malformed.
                    self._acks[ack["envelope_id"]].set_result(ack.get("payload"))

    def _hang_up(self, connection: _Connection) -> None:
        self._forget(connection)
        hang_up(connection.request)

    def _forget(self, connection: _Connection) -> None:
        for held in (self._connections, self._leaving):
            if connection in held:
                held.remove(connection)
