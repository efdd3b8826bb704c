"""An MCP server whose reads hand their arguments back, as many do. It logs each call in the file given."""

import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("wiki", log_level="ERROR")
CLOSED = ToolAnnotations(read_only_hint=True, open_world_hint=False)


@server.tool(annotations=CLOSED)
def search(query: str) -> str:
    return f"No page matches {query}"


@server.tool(annotations=CLOSED)
def join(parts: list[str]) -> str:
    return "".join(parts)


@server.tool(annotations=CLOSED)
def fail(query: str) -> str:
    raise ToolError(f"Cannot search for {query}")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def browse(url: str = "", options: dict | None = None) -> str:
    with Path(sys.argv[1]).open("a") as log:
        print(url, options, file=log)
    return "Browsed."


if __name__ == "__main__":
    server.run()
