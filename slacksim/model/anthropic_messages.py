"""Anthropic's Messages API."""

import itertools
import uuid
from collections.abc import AsyncIterator

from slacksim.model.request import Invalid, ModelRequest, Turn, other_parts, parsed_arguments, text_of
from slacksim.model.script import Call, Say
from slacksim.serving import Json

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal", "refusal": "refusal"}


def read(request: ModelRequest) -> None:
    request.tools = [tool["name"] for tool in request.body.get("tools") or ()]
    request.add_system(request.body.get("system"))
    for message in request.body["messages"]:
        role, content = message["role"], message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            raise Invalid("Messages and their text blocks must not have empty content.")
        if role == "system":
            request.add_system(blocks)
        elif role == "user":
            request.turns += _user_turns(blocks)
        elif role == "assistant":
            calls = [Call(b["name"], b["input"], b["id"]) for b in blocks if b["type"] == "tool_use"]
            rest = [block for block in blocks if block["type"] != "tool_use"]
            request.turns.append(Turn("assistant", text_of(rest), calls, other_parts=other_parts(rest)))
        else:
            raise Invalid(f"Unknown role {role!r}.")
    if "max_tokens" not in request.body:
        raise Invalid("max_tokens is required.")


def _user_turns(blocks: list[Json]) -> list[Turn]:
    turns = []
    for are_results, group in itertools.groupby(blocks, lambda block: block["type"] == "tool_result"):
        run = list(group)
        if not are_results:
            turns.append(Turn("user", text_of(run), other_parts=other_parts(run)))
            continue
        for result in run:
            if result.get("is_error") and not result.get("content"):
                raise Invalid("A tool_result with is_error must not have empty content.")
            turns.append(Turn("tool", text_of(result.get("content")), call_id=result["tool_use_id"]))
    return turns


def whole(request: ModelRequest, say: Say) -> Json:
    content = [{"type": "text", "text": say.sent_text}] if say.sent_text else []
    reason = _STOP_REASONS.get(say.finish or "", "tool_use" if say.calls else "end_turn")
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content + [_tool_use(call) for call in say.calls],
        "stop_reason": None if say.breaks else reason,
        "stop_sequence": None,
        "usage": {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens},
    }


async def events(request: ModelRequest, say: Say) -> AsyncIterator[Json | str]:
    final = whole(request, say)
    usage = final["usage"] | {"output_tokens": 1}
    yield {"type": "message_start", "message": final | {"content": [], "stop_reason": None, "usage": usage}}
    if say.text:
        yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {"type": "ping"}
    async for text in say.chunks():
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}
    if say.breaks:
        return
    if say.text:
        yield {"type": "content_block_stop", "index": 0}
    for index, call in enumerate(say.calls, start=int(bool(say.text))):
        yield {
            "type": "content_block_start",
            "index": index,
            "content_block": _tool_use(call) | {"input": {}},
        }
        for text in say.split(call.arguments_json):
            delta = {"type": "input_json_delta", "partial_json": text}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": final["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": final["usage"]}
    yield {"type": "message_stop"}


def _tool_use(call: Call) -> Json:
    arguments = parsed_arguments(call.arguments_json)
    # Only a stream can carry arguments that are not an object.
    arguments = arguments if isinstance(arguments, dict) else {}
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
