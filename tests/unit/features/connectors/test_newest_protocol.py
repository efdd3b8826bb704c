"""What the 2026 protocol does differently, against the MCP library's own server."""

import socket
from typing import Annotated

import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import Field

from tests.support.connectors.opening import opened, outcome
from tests.support.oauth_server import serving
from tests.support.waiting import eventually

pytestmark = pytest.mark.full


@pytest.fixture
async def url():
    tools = MCPServer("regions", log_level="CRITICAL")

    @tools.tool()
    def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return f"In {region}."

    @tools.tool()
    async def grow(context: Context) -> str:
        tools.add_tool(locate, name="place")
        await context.notify_tools_changed()
        return "Changed."

    listening = socket.create_server(("127.0.0.1", 0))
    async with serving([tools.streamable_http_app()], [listening]):
        yield f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"


async def test_an_argument_also_travels_as_the_header_that_the_server_demands(url):
    async with opened(url=url) as session:
        await session.ping()

        assert await outcome(session, "locate", region="north") == ("done", "In north.")


async def test_a_change_of_tools_is_listened_for(url):
    async with opened(url=url) as session:

        async def is_noticed():
            await outcome(session, "grow")
            return session.has_changed

        await eventually(is_noticed)
        await session.refresh()

        assert list(session.catalog.tools) == ["odd__grow", "odd__locate", "odd__place"]
