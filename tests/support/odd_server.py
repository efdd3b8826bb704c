"""An MCP server that is written by hand, so that it can send what no library would.

As a program, it speaks over stdio and lists the tools of a JSON file. `open_odd_server` serves it over HTTP.
A call's argument `reply` becomes the rest of its JSON-RPC reply, and `case` chooses that from CASES.
"""

import itertools
import json
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

TOOLS = [
    {"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "write", "inputSchema": {"type": "object"}},
]
PROGRESS = json.dumps(
    {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": 1}}
)
CHANGED = json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
# Each gives the pieces of one reply.
CASES = {
    "deep": lambda: ['"result":{"content":[],"structuredContent":', '{"a":' * 1_000, "1", "}" * 1_001],
    "long": lambda: ['"result":{"content":[{"type":"text","text":"', *["word " * 200_000] * 30, '"}]}'],
    "many parts": lambda: ['"result":{"structuredContent":{"rows":[', *["{}," * 100_000] * 10, "{}]}}"],
    "endless": lambda: itertools.chain(['"result":{"content":"'], itertools.repeat("x" * 100_000, 1_000)),
}


def command_for(folder, tools=TOOLS):
    """`tools` may be JSON text."""
    (path := folder / f"tools-{len(list(folder.glob('tools-*')))}.json").write_text(
        tools if isinstance(tools, str) else json.dumps(tools)
    )
    return [sys.executable, __file__, str(path)]


class OddServer:
    def __init__(self, tools):
        self.tools = tools
        self.methods, self.calls = [], []
        # For HTTP: how the next requests of a method are answered, as arguments of a response.
        self.refusals = {}
        self.streams = False
        self.session = "first"
        self.next_cursor = lambda: None

    def messages(self, request):
        """Each is an iterable of pieces of text."""
        method, params = request["method"], request.get("params", {})
        self.methods.append(method)
        if "id" not in request:
            return
        arguments = params.get("arguments", {})
        if method == "initialize":
            server = {"name": "odd", "version": "1", "description": "Keeps the team's records."}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
            pieces = ['"result":', json.dumps(result | {"instructions": "Look before you write."})]
        elif method == "tools/list":
            tools = self.tools if isinstance(self.tools, str) else json.dumps(self.tools)
            pieces = ['"result":{"nextCursor":', json.dumps(self.next_cursor()), ',"tools":', tools, "}"]
        elif method != "tools/call":
            pieces = ['"error":{"code":-32601,"message":"Method not found"}']
        else:
            self.calls.append((params["name"], arguments))
            if "new_tools" in arguments:
                self.tools = arguments["new_tools"]
                yield [CHANGED]
            yield from itertools.repeat([PROGRESS], arguments.get("chatter", 0))
            echo = {"content": [{"type": "text", "text": f"{params['name']} got {json.dumps(arguments)}"}]}
            reply = arguments.get("reply") or f'"result":{json.dumps(echo)}'
            pieces = CASES.get(arguments.get("case"), lambda: [reply])()
        yield itertools.chain([f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},'], pieces, ["}"])

    async def serve(self, request):
        from aiohttp import web

        sent = await request.json()
        if waiting := self.refusals.get(sent.get("method")):
            self.methods.append(sent["method"])
            return web.Response(**waiting.pop(0))
        if request.headers.get("mcp-session-id", self.session) != self.session:
            return web.Response(status=404)
        response = web.StreamResponse(
            status=200 if "id" in sent else 202, headers={"mcp-session-id": self.session}
        )
        response.content_type = "text/event-stream" if self.streams else "application/json"
        await response.prepare(request)
        with suppress(ConnectionError):
            for pieces in self.messages(sent):
                for piece in itertools.chain(["data: "], pieces, ["\n\n"]) if self.streams else pieces:
                    await response.write(piece.encode())
        return response


@asynccontextmanager
async def open_odd_server(tools=TOOLS):
    from aiohttp import test_utils, web

    async def page(_):
        return web.Response(text="<!doctype html><title>Records</title>", content_type="text/html")

    async def moved(_):
        raise web.HTTPPermanentRedirect(server.url.replace("127.0.0.1", "localhost"))

    server, app = OddServer(tools), web.Application()
    routes = [web.post("/mcp", server.serve), web.get("/docs", page), web.route("*", "/app", page)]
    app.add_routes([*routes, web.post("/moved", moved)])
    async with test_utils.TestServer(app) as http:
        server.origin = str(http.make_url(""))
        server.url = f"{server.origin}/mcp"
        yield server


if __name__ == "__main__":
    odd = OddServer(Path(sys.argv[1]).read_text())
    print("Listening on stdio", flush=True)
    for line in sys.stdin:
        for message in odd.messages(json.loads(line)):
            sys.stdout.writelines(message)
            print(flush=True)
