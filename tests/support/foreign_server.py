"""An MCP server that does what those in JavaScript and Go do, and Python's library never would."""

import itertools
import json
import sys

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "pattern": r"^\p{L}+$"},
        "id": {"type": "integer", "maximum": 2**63 - 1},
    },
    "anyOf": [{"required": ["name"]}, {"required": ["id"]}],
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "foreign", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "find", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}]},
}
calls = itertools.count(1)

for request in map(json.loads, sys.stdin):
    if request["method"] in RESULTS:
        reply = {"result": RESULTS[request["method"]]}
    elif request["method"] == "tools/call":
        reply = {"error": {"code": -32603, "message": f"nothing found in call {next(calls)}"}}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
