"""One connection to an MCP server. This module loads the MCP library, so import it only when it is needed."""

import asyncio
import json
import os
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import httpx2
import mcp
import mcp_types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from lockstitch.agent.tools import CutOff, ToolResult
from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.features.connectors.access import Access, check_cannot_decide, variable
from lockstitch.features.connectors.bearer import GrantAuth
from lockstitch.features.connectors.guarded import GuardedTransport
from lockstitch.proxies.for_httpx import ProxyTransport
from lockstitch.proxies.rules import proxy_variables

_MOST_PAGES = 20
_LARGEST_EVENT = 64_000_000
# Calls are bounded by the caller, which knows the limit in force.
_NO_LIMIT_SECONDS = 86_400
# The server says that it did not take the call.
_REFUSALS = (mcp_types.INVALID_PARAMS, mcp_types.METHOD_NOT_FOUND)


class _Http(httpx2.AsyncClient):
    """Notes why a call did not get through, which the MCP library would not pass on."""

    obstacle: str | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
        except LockstitchError as error:
            self.obstacle = str(error)
            raise
        if request.method == "POST":
            wish = "refuses the token" if "authorization" in request.headers else "wants a token or a sign-in"
            is_refused = response.status_code in (401, 403)
            self.obstacle = f"it {wish} (HTTP {response.status_code})" if is_refused else None
        return response


class Session:
    """The library wants one task to both open and close a connection, so each has a task of its own."""

    def __init__(
        self, database: Database, access: Access, limit_seconds: float, errors: TextIO | None = None
    ) -> None:
        self.tools: list[mcp_types.Tool] = []
        self.problem: str | None = None
        self.is_retired = False
        self._database = database
        self._access = access
        self._entry = access.entry
        self._limit_seconds = limit_seconds
        self._client: mcp.Client | None = None
        self._http: _Http | None = None
        self._users = 0
        self._settled = asyncio.Event()
        self._unwanted = asyncio.Event()
        self.task = asyncio.create_task(self._own(errors))

    @property
    def is_open(self) -> bool:
        return self._client is not None and not self.is_retired

    async def opened(self, seconds: float) -> bool:
        """Past that time it goes on trying, for whoever asks next."""
        try:
            async with asyncio.timeout(seconds):
                await self._settled.wait()
        except TimeoutError:
            self.problem = "it does not answer"
        return self.is_open

    async def refresh(self) -> bool:
        """List the tools again, which also shows whether the server is alive."""
        try:
            with self._use() as client:
                self.tools = await _list_tools(client)
        except Exception as error:
            self.problem = self._explain(error)
            self.retire()
        return self.is_open

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            with self._use() as client:
                return _as_text(await client.call_tool(tool, arguments, _NO_LIMIT_SECONDS))
        except asyncio.CancelledError:
            self.retire()  # The server may be stuck in that call.
            raise
        except Exception as error:
            if isinstance(error, mcp.MCPError) and self._is_the_servers(error):
                return ToolResult(
                    f"The tool reported an error: {self.without_secrets(error.message)}", is_error=True
                )
            self.retire()
            raise CutOff(f"The connector gave no result ({self._explain(error)}).") from None

    def retire(self) -> None:
        """Take no new calls, and close once those in flight are done."""
        self.is_retired = True
        if not self._settled.is_set():
            self.task.cancel()
        elif not self._users:
            self._unwanted.set()

    async def close(self) -> None:
        self.retire()
        await asyncio.wait([self.task])

    def without_secrets(self, text: str) -> str:
        for secret in filter(None, map(os.environ.get, self._entry.pass_env)):
            text = text.replace(secret, "…")
        return text

    @contextmanager
    def _use(self) -> Iterator[mcp.Client]:
        if self._client is None:
            raise ConnectionError
        self._users += 1
        try:
            yield self._client
        finally:
            self._users -= 1
            if self.is_retired:
                self.retire()

    async def _own(self, errors: TextIO | None) -> None:
        try:
            async with AsyncExitStack() as stack:
                # What a server writes there may hold what people said, so it stays out of our log.
                errors = errors or stack.enter_context(open(os.devnull, "w"))  # noqa: SIM115
                transport = await self._over_http(stack) if self._entry.url else self._over_stdio(errors)
                client = mcp.Client(
                    transport,
                    read_timeout_seconds=self._limit_seconds,
                    cache=None,
                    validate_tool_results=False,
                )
                await stack.enter_async_context(client)
                self.tools = await _list_tools(client)
                self._client, self.problem = client, None
                self._settled.set()
                await self._unwanted.wait()
        except Exception as error:
            self.problem = self._explain(error)
        finally:
            self._client, self.is_retired = None, True
            self._settled.set()

    def _over_stdio(self, errors: TextIO) -> Any:
        assert self._entry.command
        check_cannot_decide(self._entry)
        # As in an activated environment, so that `python` is one that has the MCP library.
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        passed = {name: variable(name) for name in self._entry.pass_env}
        env = {"PATH": path, **proxy_variables(), **self._entry.env, **passed}
        program, *arguments = self._entry.command
        server = mcp.StdioServerParameters(command=program, args=arguments, env=env, cwd=self._entry.folder)
        return stdio_client(server, errors)

    async def _over_http(self, stack: AsyncExitStack) -> Any:
        access, entry = self._access, self._entry
        token = None if entry.oauth else access.secret(self._database.cipher)
        check_cannot_decide(entry, token or "")
        guarded = GuardedTransport(access.private_hosts, needs_tls=bool(token or entry.oauth))
        if auth := GrantAuth(self._database, access) if entry.oauth else None:
            stack.push_async_callback(auth.finish)
        self._http = _Http(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            auth=auth,
            timeout=httpx2.Timeout(self._limit_seconds, read=None),
            transport=guarded if entry.from_console else ProxyTransport(),
        )
        return streamable_http_client(
            str(self._entry.url),
            http_client=await stack.enter_async_context(self._http),
            max_sse_event_size=_LARGEST_EVENT,
            keep_open_on_network_error=True,
        )

    def _is_the_servers(self, error: mcp.MCPError) -> bool:
        """Over HTTP a gateway's failure looks the same, and then the call may have run."""
        if self._entry.url:
            return error.code in _REFUSALS
        return error.code not in (mcp_types.CONNECTION_CLOSED, mcp_types.REQUEST_TIMEOUT)

    def _explain(self, error: BaseException) -> str:
        """In words of our own, as the library's can quote an address or a token."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._http and self._http.obstacle:
            return self._http.obstacle
        if isinstance(error, LockstitchError):
            return str(error)
        if isinstance(error, ValidationError):
            return "what it sent is not valid MCP"
        if isinstance(error, FileNotFoundError | PermissionError | NotADirectoryError):
            return f"its command cannot be started: {error.strerror}"
        if isinstance(error, mcp.MCPError) and error.code == mcp_types.REQUEST_TIMEOUT:
            return "it does not answer"
        if isinstance(error, mcp.MCPError) and error.code != mcp_types.CONNECTION_CLOSED:
            return f"it answered with MCP error {error.code}"
        return "the connection to it failed" if self._entry.url else "its process ended"


async def _list_tools(client: mcp.Client) -> list[mcp_types.Tool]:
    tools: list[mcp_types.Tool] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _as_text(result: mcp_types.CallToolResult) -> ToolResult:
    texts = [_block_text(block) for block in result.content]
    if not texts and result.structured_content not in (None, {}):
        texts = [json.dumps(result.structured_content, ensure_ascii=False)]
    text = "\n\n".join(texts)
    return ToolResult(
        f"The tool reported an error: {text}" if result.is_error else text, is_error=result.is_error
    )


def _block_text(block: mcp_types.ContentBlock) -> str:
    match block:
        case mcp_types.TextContent(text=text):
            return text
        case mcp_types.EmbeddedResource(resource=mcp_types.TextResourceContents(text=text)):
            return text
        case mcp_types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
        case _:
            return f"[A part of type {block.type} is left out, as it is not text.]"
