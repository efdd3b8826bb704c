"""An MCP server for tests. Each effect is a line in its ledger, written before anything can go wrong."""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

FOLDER = Path(sys.argv[1])
READ = ToolAnnotations(read_only_hint=True)
server = MCPServer("desk", log_level="ERROR")


async def act(tool, key, **more):
    """Files named after the key make the call die, fail or wait."""
    with (FOLDER / "ledger").open("a") as ledger:
        print(json.dumps({"tool": tool, "key": key, "pid": os.getpid(), **more}), file=ledger)
    if (FOLDER / f"{key}.die").exists():
        (FOLDER / f"{key}.die").unlink()
        os._exit(1)
    if (FOLDER / f"{key}.fail").exists():
        raise ToolError("The desk is closed.")
    while (FOLDER / f"{key}.hold").exists() and os.getppid() != 1:
        await asyncio.sleep(0.02)
    return f"{tool} done for {key}"


@server.tool(annotations=READ)
async def look(key: str, text: str = "", times: int = 1) -> str:
    await act("look", key)
    return text * times


@server.tool(annotations=READ, name="list.variables")
def variables() -> str:
    return json.dumps(dict(os.environ))


@server.tool()
async def write(key: str, text: str = "", count: int = 1) -> str:
    return await act("write", key, text=text, count=count)


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
async def assign(key: str) -> str:
    return await act("assign", key)


@server.tool(annotations=ToolAnnotations(open_world_hint=True))
async def send(key: str, text: str = "") -> str:
    return await act("send", key, text=text)


def serve_http(port, token):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        refused = (
            scope["type"] == "http"
            and dict(scope["headers"]).get(b"authorization") != f"Bearer {token}".encode()
        )
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    uvicorn.run(guarded, host="127.0.0.1", port=int(port), log_level="error")


if __name__ == "__main__":
    serve_http(*sys.argv[2:]) if sys.argv[2:] else server.run()
