"""Rewrites each message from an MCP server into a small, valid one, before the MCP library reads it.

The library parses on the event loop, with no limit of size, and drops a whole reply over one odd part of it.
A large message is rewritten in a child process, so this module must stay light.
"""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from lockstitch.errors import LockstitchError
from lockstitch.features.connectors.results import DEEPEST, TOO_DEEP, Json, flatten
from lockstitch.isolation import ChildFailed, Limits, run_isolated
from lockstitch.text import one_line, size_in_words, storable

LARGEST_MESSAGE = 64 << 20
TOO_LARGE = f"it sent more than {size_in_words(LARGEST_MESSAGE)} in one reply"
NOT_JSON = "what it sent is not valid JSON"
# How many messages that answer nothing a server may send in a row.
MOST_UNASKED = 10_000
ENDLESS = "it sends messages without end"
# The key under which we add our own data to a message.
OURS = "lockstitch"
LONGEST_WORDS = 2_000

_LARGEST_IN_A_THREAD = 1 << 20
_LARGEST_TOOL = 400_000
_LARGEST_PAGE = 8_000_000
_MOST_TOOLS_A_PAGE = 5_000
_CHILD = Limits(seconds=20, memory_mb=1_024, output_bytes=24 << 20)
_NEEDS_INPUT = "It wants to ask a person or a model for more before it goes on, which is not supported here."
_INTERNAL_ERROR = -32603
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


class Unreadable(LockstitchError):
    pass


@dataclass(frozen=True)
class Failure:
    """Why a request got no result. It passes through the library as the data of a JSON-RPC error."""

    # In our own words, which follow the connector's name. Empty if the server itself answered with an error.
    why: str = ""
    # What the server said.
    words: str = ""
    # The request was certainly not carried out.
    is_refused: bool = False
    # The connection is of no more use, but a new one may work.
    is_lost: bool = False
    # Set if the server asks for a pause of that many seconds.
    retry_after: float | None = None

    def as_reply(self, request_id: object, error: Json | None = None) -> Json:
        """Makes a JSON-RPC error. It keeps the server's code and data, by which a version is negotiated."""
        code, data = (error or {}).get("code"), (error or {}).get("data")
        kept = data if isinstance(data, dict) and len(json.dumps(data)) <= LONGEST_WORDS else {}
        return {
            "jsonrpc": "2.0",
            "id": request_id,
            "error": {
                "code": code if type(code) is int else _INTERNAL_ERROR,
                "message": self.why,
                "data": kept | {OURS: asdict(self)},
            },
        }


async def read_message(data: bytes, methods: Mapping[str, str]) -> Json:
    """Rewrites a message. `methods` has each open request's method by its id, and under "" any other's."""
    if len(data) <= _LARGEST_IN_A_THREAD:
        rewritten = await asyncio.to_thread(_rewrite, data, methods)
    else:
        try:
            rewritten = await run_isolated(__name__, json.dumps(methods).encode() + b"\n" + data, _CHILD)
        except ChildFailed:
            raise Unreadable("what it sent takes too much time or memory to read") from None
    if isinstance(message := json.loads(rewritten), str):
        raise Unreadable(message)
    return message  # type: ignore[no-any-return]


def main(data: bytes) -> bytes:
    methods, _, message = data.partition(b"\n")
    return _rewrite(message, json.loads(methods))


def error_words(error: object) -> str:
    """Writes the message of a JSON-RPC error, with its data, where servers often put the cause."""
    parts = [error.get("message"), error.get("data")] if isinstance(error, dict) else [error]
    said = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in parts if each)
    return one_line(storable(" ".join(said)[: LONGEST_WORDS * 2]), LONGEST_WORDS)


def parsed(data: bytes) -> Any:
    """Parses JSON, or raises ValueError. Bad bytes and raw line breaks in strings are let through."""
    return json.loads(_pruned(data.decode("utf-8-sig", errors="replace")), strict=False)


def _rewrite(data: bytes, methods: Mapping[str, str]) -> bytes:
    """Returns the message or, as a JSON string, why there is none."""
    rewritten: Json | str = NOT_JSON
    with suppress(ValueError):
        rewritten = _rewritten(parsed(data), methods)
    return storable(json.dumps(rewritten, ensure_ascii=False)).encode()


def _rewritten(message: Any, methods: Mapping[str, str]) -> Json | str:
    if not isinstance(message, dict) or not message.keys() & {"method", "result", "error"}:
        return "what it sent is not valid MCP"
    request_id, result, error = message.get("id"), message.get("result"), message.get("error")
    if "method" not in message:
        if error is not None:
            return Failure(words=error_words(error)).as_reply(
                request_id, error if isinstance(error, dict) else None
            )
        if not isinstance(result, dict):
            return Failure("what it sent is not valid MCP").as_reply(request_id)
        reply = message = {"jsonrpc": "2.0", "id": request_id, "result": result}
        method = methods.get(str(request_id), methods.get(""))
        if method == "tools/list":
            return reply | {"result": _page(result)}
        if method == "tools/call" and result.get("inputRequests"):
            result = {"isError": True, "content": _NEEDS_INPUT}
        if method == "tools/call" and result.get("resultType") != "input_required":
            flat = {"resultType": "complete", "content": [], "structuredContent": flatten(result)}
            return reply | {"result": flat | {"isError": bool(result.get("isError"))}}
    return (
        message
        if len(json.dumps(message)) <= _LARGEST_IN_A_THREAD
        else "it sent a message that is far too large"
    )


def _page(result: Json) -> Json:
    """Rewrites a page of tools with each as text of its own, so that one odd tool cannot spoil the rest."""
    listed = result["tools"] if isinstance(result.get("tools"), list) else []
    texts, with_headers, room = [], [], _LARGEST_PAGE
    for tool in listed[:_MOST_TOOLS_A_PAGE]:
        tool = tool if isinstance(tool, dict) else {}
        kept = {key: value for key, value in tool.items() if key not in ("icons", "outputSchema", "_meta")}
        if len(text := json.dumps(kept, ensure_ascii=False)) > min(_LARGEST_TOOL, room):
            text = json.dumps({"name": str(tool.get("name"))[:200], OURS: "its definition is too large"})
        elif '"x-mcp-header"' in text and isinstance(name := tool.get("name"), str):
            with_headers.append(
                {"name": name, "inputSchema": _headers(tool.get("inputSchema")) | {"type": "object"}}
            )
        texts.append(text)
        room -= len(text)
    cursor = result.get("nextCursor")
    return {
        "resultType": "complete",
        "ttlMs": 0,
        "cacheScope": "private",
        **({"nextCursor": cursor} if isinstance(cursor, str) and len(cursor) < _LARGEST_TOOL else {}),
        "tools": with_headers,
        "_meta": {OURS: texts},
    }


def _headers(schema: Any) -> Json:
    """Picks out the part of a schema that tells the library which arguments also travel as HTTP headers."""
    schema = schema if isinstance(schema, dict) else {}
    if "x-mcp-header" in schema:
        return {"x-mcp-header": schema["x-mcp-header"], "type": schema.get("type")}
    properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    marked = {name: part for name, each in properties.items() if (part := _headers(each))}
    return {"type": "object", "properties": marked} if marked else {}


def _pruned(text: str) -> str:
    """Returns the JSON with a note in place of whatever is nested too deeply to be parsed."""
    pieces, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if (character := text[token.start()]) in "[{":
            depth += 1
            if depth == DEEPEST:
                pieces += [text[start : token.start()], json.dumps(TOO_DEEP)]
        elif character in "]}":
            if depth == DEEPEST:
                start = token.end()
            depth -= 1
    if depth:
        raise ValueError("The brackets do not match.")
    return "".join([*pieces, text[start:]])
