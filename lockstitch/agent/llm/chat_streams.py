"""Mends the Chat Completions streams of servers that stray from OpenAI's form."""

import json
import re
from collections.abc import AsyncIterator
from typing import Any

from openai import AsyncStream
from openai._streaming import ServerSentEvent

from lockstitch.agent.llm.quirks import ModelQuirks

_FINISHES = re.compile(r'"finish_reason": ?"\w')
# How Ollama, llama.cpp and vLLM sign their replies.
_SELF_HOSTED = re.compile(r'"system_fingerprint": ?"(?:fp_ollama"|b\d+(?:-\w+)?"|vllm-)')
_FINISH = json.dumps({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})


def mend_stream(stream: AsyncStream[Any], habits: ModelQuirks) -> AsyncStream[Any]:
    """The library's own hook comes too late: by then `[DONE]` looks the same as a torn connection."""
    events, calls = stream._iter_events, _Calls()

    async def mended() -> AsyncIterator[ServerSentEvent]:
        has_finished = is_signed = False
        async for event in events():
            if has_finished := has_finished or bool(_FINISHES.search(event.data)):
                habits.is_self_hosted = is_signed = is_signed or bool(_SELF_HOSTED.search(event.data))
            if event.data.startswith("[DONE]") and not has_finished:
                yield ServerSentEvent(data=_FINISH)
            if '"function"' in event.data:
                event = ServerSentEvent(event=event.event, data=calls.mended(event.data))
            yield event

    stream._iter_events = mended  # type: ignore[method-assign]
    return stream


class _Calls:
    """Tells a reply's calls apart. Some servers give them no index, or all the same one."""

    def __init__(self) -> None:
        self._begun: list[dict[str, Any]] = []

    def mended(self, data: str) -> str:
        match chunk := json.loads(data):
            case {"choices": [{"delta": {"tool_calls": list(pieces)}}, *_]}:
                for piece in pieces:
                    self._mend(piece, piece.get("function") or {})
        return json.dumps(chunk)

    def _mend(self, piece: dict[str, Any], function: dict[str, Any]) -> None:
        if not isinstance(function.get("arguments"), str | None):
            function["arguments"] = json.dumps(function["arguments"])
        name, arguments = function.get("name"), function.get("arguments") or ""
        call = next((call for call in reversed(self._begun) if call["index"] == piece.get("index")), None)
        if call is None or (name and call["name"] and _is_another(call, piece.get("id"), name, arguments)):
            call = {"index": piece.get("index"), "place": len(self._begun), "id": "", "name": "", "text": []}
            self._begun.append(call)
        # The library would join a name that is repeated in each piece, and trips over a changing id.
        function["name"] = None if call["name"] else name
        piece["id"] = None if call["id"] else piece.get("id")
        call["name"], call["id"] = call["name"] or name, call["id"] or piece["id"]
        call["text"].append(arguments)
        piece["index"] = call["place"]


def _is_another(call: dict[str, Any], call_id: str | None, name: str, arguments: str) -> bool:
    if name != call["name"]:
        return True
    has_new_id = bool(call_id and call["id"] and call_id != call["id"])
    if not (has_new_id or arguments.lstrip().startswith("{")):
        return False
    try:
        json.loads("".join(call["text"]))
    except ValueError:
        return False
    return True
