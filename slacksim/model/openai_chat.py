"""OpenAI's chat completions, with OpenRouter's additions."""

import time
import uuid
from collections.abc import AsyncIterator

from slacksim.model.claude import signature
from slacksim.model.media import files_of
from slacksim.model.request import Invalid, ModelRequest, Turn, other_parts, parsed_arguments, text_of
from slacksim.model.script import Call, Say
from slacksim.serving import Json


def read(request: ModelRequest) -> None:
    _read_tools(request)
    if request.body.get("tools") == []:
        raise Invalid("tools must not be an empty array.")
    for message in request.body["messages"]:
        role, content = message["role"], message.get("content")
        if role in ("system", "developer"):
            request.add_system(content)
        elif role != "user" and files_of(content) and not _routed(request):
            raise Invalid("Image URLs are only allowed for messages with role 'user'.")
        elif role == "tool":
            request.turns.append(
                Turn("tool", text_of(content), call_id=message["tool_call_id"], files=files_of(content))
            )
        elif role in ("user", "assistant"):
            calls = [
                Call(call["function"]["name"], parsed_arguments(call["function"]["arguments"]), call["id"])
                for call in message.get("tool_calls") or ()
            ]
            turn = Turn(
                role, text_of(content), calls, other_parts=other_parts(content), files=files_of(content)
            )
            turn.thinking = [
                (each["text"], each["signature"]) for each in message.get("reasoning_details", ())
            ]
            request.turns.append(turn)
        else:
            raise Invalid(f"Unknown role {role!r}.")


def _read_tools(request: ModelRequest) -> None:
    for tool in request.body.get("tools") or ():
        if tool["type"] == "function":
            request.tools.append(tool["function"]["name"])
        elif tool["type"] == "openrouter:web_search" and _routed(request):
            request.searches_the_web = True
        else:
            raise Invalid(f"Invalid value: {tool['type']!r}. Supported values are: 'function' and 'custom'.")
    if "web_search_options" in request.body:
        if not (_routed(request) or "-search-" in request.model):
            raise Invalid("Web search options not supported with this model.")
        request.searches_the_web = True


def whole(request: ModelRequest, say: Say) -> Json:
    message: Json = {"role": "assistant", "content": None, _text_field(say): say.sent_text or None}
    if say.thinking:
        message |= _reasoning(request, say)
    if say.calls:
        message["tool_calls"] = [_wire_call(call, call.arguments_json) for call in say.calls]
    if say.sources:
        message["annotations"] = _annotations(say)
    choice = {"index": 0, "message": message} | _ending(request, say)
    return _head(request, "chat.completion") | {"choices": [choice], "usage": _usage(request, say)}


async def events(request: ModelRequest, say: Say) -> AsyncIterator[Json | str]:
    head = _head(request, "chat.completion.chunk")

    def chunk(delta: Json, ending: Json | None = None) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None} | (ending or {})]}

    yield chunk({"role": "assistant", "content": "" if say.text else None})
    if say.thinking:
        yield chunk(_reasoning(request, say))
    async for text in say.chunks():
        yield chunk({_text_field(say): text})
    if say.breaks:
        return
    if say.sources:
        yield chunk({"content": "", "annotations": _annotations(say)})
    for index, call in enumerate(say.calls):
        yield chunk({"tool_calls": [{"index": index} | _wire_call(call, "")]})
        for text in say.split(call.arguments_json):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": text}}]})
    yield chunk({}, _ending(request, say))
    if _routed(request) or (request.body.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": _usage(request, say)}
    yield "[DONE]"


def _routed(request: ModelRequest) -> bool:
    return "/" in request.model


def _reasoning(request: ModelRequest, say: Say) -> Json:
    if not _routed(request):
        return {"reasoning_content": say.thinking}
    detail = {"type": "reasoning.text", "text": say.thinking, "format": "anthropic-claude-v1", "index": 0}
    return {
        "reasoning": say.thinking,
        "reasoning_details": [detail | {"signature": signature(request, say.thinking)}],
    }


def _head(request: ModelRequest, kind: str) -> Json:
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": kind,
        "created": int(time.time()),
        "model": request.model,
    } | ({"provider": "Scripted"} if _routed(request) else {})


def _text_field(say: Say) -> str:
    return "refusal" if say.finish == "refusal" else "content"


def _wire_call(call: Call, arguments: str) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _ending(request: ModelRequest, say: Say) -> Json:
    reason: str | None = "tool_calls" if say.calls else "stop"
    if say.breaks:
        reason = None
    elif say.finish in ("length", "content_filter"):
        reason = say.finish
    return {"finish_reason": reason} | ({"native_finish_reason": reason} if _routed(request) else {})


def _annotations(say: Say) -> list[Json]:
    span = {"start_index": 0, "end_index": len(say.sent_text)}
    return [
        {"type": "url_citation", "url_citation": {"title": title, "url": url} | span}
        for title, url in say.sources
    ]


def _usage(request: ModelRequest, say: Say) -> Json:
    usage: Json = {
        "prompt_tokens": say.input_tokens,
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
        "completion_tokens": say.output_tokens,
        "total_tokens": (say.input_tokens or 0) + (say.output_tokens or 0),
    } | ({} if say.cost is None else {"cost": say.cost})
    if say.searches and _routed(request):
        usage["server_tool_use_details"] = {"web_search_requests": say.searches}
    return usage
