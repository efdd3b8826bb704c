"""An MCP server whose tool gives a result nested 1,000 deep, which Python's MCP library cannot send."""

import json
import sys

_DEPTH = 1_000
_TOOL = {"name": "read", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "nesting", "version": "1"},
}
_RESULTS = {
    "initialize": json.dumps(_HELLO),
    "tools/list": json.dumps({"tools": [_TOOL]}),
    "tools/call": '{"content":[],"structuredContent":' + '{"a":' * _DEPTH + "1" + "}" * _DEPTH + "}",
}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        result = _RESULTS.get(request.get("method"))
        reply = f'"result":{result}' if result else '"error":{"code":-32601,"message":"Method not found"}'
        if "id" in request:
            print(f'{{"jsonrpc":"2.0","id":{json.dumps(request["id"])},{reply}}}', flush=True)
