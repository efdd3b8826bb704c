"""The operations as MCP tools. This module loads the MCP library, so import it only when it is needed."""

from functools import cache
from importlib.metadata import version
from typing import Any

import mcp_types
from mcp.server.lowlevel.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Send

from api.rest.errors import REFUSED, explain
from api.rest.openapi import routed_operations
from lockstitch.errors import NotFound
from lockstitch.operations.definition import Actor
from lockstitch.operations.runner import Runner

_BY_NAME = {each.name: each for each in routed_operations()}
_VERSION = version("lockstitch")


async def serve_mcp(runner: Runner, actor: Actor, request: Request, body: bytes, send: Send) -> None:
    """Answers one request with a server of its own. That keeps no state, so any process can take the next."""

    async def list_tools(_context: Any, _parameters: Any) -> mcp_types.ListToolsResult:
        return mcp_types.ListToolsResult(
            tools=[_tool(each.name) for each in _BY_NAME.values() if not each.why_not(actor)]
        )

    async def call_tool(_context: Any, call: mcp_types.CallToolRequestParams) -> mcp_types.CallToolResult:
        try:
            if call.name not in _BY_NAME:
                raise NotFound("There is no such tool.")
            result, is_error = await runner.run(_BY_NAME[call.name], actor, call.arguments or {}), False
        except REFUSED as error:
            result, is_error = explain(error), True
        return mcp_types.CallToolResult(
            content=[mcp_types.TextContent(type="text", text=result.model_dump_json())],
            structured_content=result.model_dump(mode="json"),
            is_error=is_error,
        )

    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    server = Server("lockstitch", version=_VERSION, on_list_tools=list_tools, on_call_tool=call_tool)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(request.scope, receive, send)


@cache
def _tool(name: str) -> mcp_types.Tool:
    operation = _BY_NAME[name]
    return mcp_types.Tool(
        name=name,
        description=operation.description,
        input_schema=operation.arguments.model_json_schema(),
        annotations=mcp_types.ToolAnnotations(read_only_hint=not operation.changes),
    )
