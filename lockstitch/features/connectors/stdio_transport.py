"""Runs a connector's command, and exchanges messages with it. Import this only when it is needed.

The MCP library's own transport reads a line of any length on the event loop, and leaves a call waiting for
ever if it cannot parse the reply.
"""

import asyncio
import os
import re
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import anyio
import mcp_types
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from lockstitch.config.schema import ConnectorEntry
from lockstitch.features.connectors import messages
from lockstitch.features.connectors.access import check_cannot_decide, variable
from lockstitch.features.connectors.messages import Failure, Unreadable
from lockstitch.proxies.rules import proxy_variables

PROCESS_ENDED = "its process ended"

_GRACE_SECONDS = 2
_LOOK_SECONDS = 0.01
_CLOSED = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)
# Libraries write a reply's id either first or last.
_ID_AT_AN_END = re.compile(rb'^\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+)|"id":\s*(\d+)[^{}\[\]]*\}\s*$')


@asynccontextmanager
async def over_stdio(
    entry: ConnectorEntry, errors: TextIO, on_end: Callable[[str], None]
) -> AsyncIterator[Any]:
    """Yields the streams that the library wants. `on_end` is told why, if the server becomes unusable."""
    assert entry.command
    check_cannot_decide(entry)
    # As in an activated environment, so that `python` is one that has the MCP library.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    passed = {name: variable(name) for name in entry.pass_env}
    env = {**get_default_environment(), "PATH": path, **proxy_variables(), **entry.env, **passed}
    process = await anyio.open_process(
        entry.command, env=env, cwd=entry.folder, stderr=errors, start_new_session=True
    )
    to_library, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, from_library = anyio.create_memory_object_stream[SessionMessage]()
    pipes = _Pipes(process, to_library, on_end)
    tasks = [asyncio.create_task(pipes.read()), asyncio.create_task(pipes.write(from_library))]
    try:
        yield incoming, outgoing
    finally:
        for task in tasks:
            task.cancel()
        for stream in (to_library, incoming, outgoing, from_library):
            stream.close()
        await _stop(process)


class _Pipes:
    def __init__(
        self,
        process: Process,
        to_library: MemoryObjectSendStream[SessionMessage],
        on_end: Callable[[str], None],
    ) -> None:
        self._process = process
        self._to_library = to_library
        self._on_end = on_end
        # Those of the requests that await a reply, by id.
        self._methods: dict[str, str] = {}
        self._unasked = 0

    async def write(self, from_library: MemoryObjectReceiveStream[SessionMessage]) -> None:
        assert self._process.stdin
        try:
            async for each in from_library:
                if isinstance(message := each.message, mcp_types.JSONRPCRequest):
                    self._methods[str(message.id)] = message.method
                line = message.model_dump_json(by_alias=True, exclude_unset=True)
                await self._process.stdin.send(f"{line}\n".encode())
        except _CLOSED:
            self._end(PROCESS_ENDED)

    async def read(self) -> None:
        assert self._process.stdout
        lines = BufferedByteReceiveStream(self._process.stdout)
        try:
            while self._unasked < messages.MOST_UNASKED:
                self._unasked += 1
                await self._pass_on(await lines.receive_until(b"\n", messages.LARGEST_MESSAGE))
            self._end(messages.ENDLESS)
        except anyio.DelimiterNotFound:
            self._end(messages.TOO_LARGE)
        except Unreadable as why:
            self._end(str(why))
        except _CLOSED:
            self._end(PROCESS_ENDED)

    async def _pass_on(self, line: bytes) -> None:
        """Passes a message on, or raises Unreadable for a broken reply that could be to any request."""
        ends = line if len(line) < 200 else line[:100] + line[-100:]
        if not ends.lstrip(b"\xef\xbb\xbf \t").startswith(b"{"):  # Some servers print their log here.
            await asyncio.sleep(0)
            return
        try:
            message = await messages.read_message(line, dict(self._methods))
        except Unreadable as why:
            if b'"jsonrpc"' not in ends or b'"method"' in ends:
                return
            if not (found := _ID_AT_AN_END.search(ends)):
                raise
            message = Failure(str(why)).as_reply(int(found[1] or found[2]))
        if "method" not in message:
            if not self._methods.pop(str(message["id"]), ""):  # Such as a log in JSON.
                return
            self._unasked = 0
        with suppress(ValidationError):
            valid = mcp_types.jsonrpc_message_adapter.validate_python(message, by_name=False)
            await self._to_library.send(SessionMessage(valid))

    def _end(self, why: str) -> None:
        self._on_end(why)
        self._to_library.close()


async def _stop(process: Process) -> None:
    """Ends a server by closing its input. One that stays is killed, with all that it started."""
    assert process.stdin
    try:
        with anyio.move_on_after(_GRACE_SECONDS), suppress(*_CLOSED):
            await process.stdin.aclose()
            while process.returncode is None:  # `wait` would also wait for its children's pipes.
                await asyncio.sleep(_LOOK_SECONDS)
    finally:
        if process.returncode is None:
            await terminate_posix_process_tree(process, _GRACE_SECONDS)
        with anyio.move_on_after(_GRACE_SECONDS):
            await process.aclose()
