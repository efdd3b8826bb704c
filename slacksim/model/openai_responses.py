"""OpenAI's Responses API."""

import dataclasses
import itertools
import time
import uuid
from collections.abc import AsyncIterator
from typing import Any

from slacksim.model.media import files_of
from slacksim.model.request import Invalid, ModelRequest, Turn, other_parts, parsed_arguments, text_of
from slacksim.model.script import Call, Say
from slacksim.serving import Json

# Joins an item's id to that of the reasoning which led to it.
_AFTER = "_after_"
_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}


def read(request: ModelRequest) -> None:
    body, turns = request.body, request.turns
    for tool in body.get("tools") or ():
        if tool["type"].startswith("web_search"):
            request.searches_the_web = True
        else:
            request.tools.append(tool.get("name", tool["type"]))
    request.add_system(body.get("instructions"))
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    reasonings = {item["id"] for item in items if item.get("type") == "reasoning"}
    for item in items:
        if (needed := item.get("id", "").partition(_AFTER)[2]) and needed not in reasonings:
            raise Invalid(
                f"Item '{item['id']}' was provided without its required 'reasoning' item: '{needed}'."
            )
        kind, role, content = item.get("type", "message"), item.get("role"), item.get("content")
        if kind == "function_call_output":
            output = item["output"]
            turns.append(Turn("tool", text_of(output), call_id=item["call_id"], files=files_of(output)))
        elif role in ("system", "developer"):
            request.add_system(content)
        elif role == "user":
            turns.append(
                Turn("user", text_of(content), other_parts=other_parts(content), files=files_of(content))
            )
        elif role == "assistant" or kind in ("function_call", "reasoning", "web_search_call"):
            if not turns or turns[-1].role != "assistant":
                turns.append(Turn("assistant"))
            _extend(turns[-1], kind, item)
        else:
            raise Invalid(f"Unknown input item {kind!r}.")


def _extend(turn: Turn, kind: str, item: Json) -> None:
    if kind == "function_call":
        turn.calls.append(Call(item["name"], parsed_arguments(item["arguments"]), item["call_id"]))
    elif kind in ("reasoning", "web_search_call"):
        turn.other_parts.append(kind)
    else:
        turn.text = "\n".join(filter(None, [turn.text, text_of(item["content"])]))
        turn.other_parts += other_parts(item["content"])


def whole(request: ModelRequest, say: Say) -> Json:
    output = [_call_item(call) for call in say.calls]
    if say.text:
        message = {"type": "message", "id": _new_id("msg"), "role": "assistant", "status": "completed"}
        output.insert(0, message | {"content": [_part(say, say.sent_text)]})
    output[:0] = [_search_item(request, say) for _ in range(say.searches or 0)]
    if say.thinking:
        summary = [{"type": "summary_text", "text": say.thinking}]
        thought = {"type": "reasoning", "id": _new_id("rs"), "summary": summary, "encrypted_content": "c2Vh"}
        output = [thought, *(item | {"id": f"{item['id']}{_AFTER}{thought['id']}"} for item in output)]
    reason = _INCOMPLETE_REASONS.get(say.finish or "")
    return {
        "id": _new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "incomplete" if reason or say.breaks else "completed",
        "error": None,
        "incomplete_details": {"reason": reason} if reason else None,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": request.body.get("tool_choice", "auto"),
        "tools": request.body.get("tools", []),
        "usage": {
            "input_tokens": say.input_tokens,
            "input_tokens_details": {"cached_tokens": say.cached_tokens},
            "output_tokens": say.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": (say.input_tokens or 0) + (say.output_tokens or 0),
        },
    }


async def events(request: ModelRequest, say: Say) -> AsyncIterator[Json | str]:
    final = whole(request, say)
    sequence = itertools.count()

    def event(kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(sequence), **fields}

    begun: Json = final | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield event("created", response=begun)
    yield event("in_progress", response=begun)
    if not say.text:
        async for _ in say.chunks():  # There is no text, but there may be a delay or a hold.
            pass
    for index, item in enumerate(final["output"]):
        place = {"item_id": item["id"], "output_index": index}
        opened = item | {"status": "in_progress"}
        if item["type"] == "message":
            part = item["content"][0]
            place |= {"content_index": 0}
            yield event("output_item.added", output_index=index, item=opened | {"content": []})
            yield event("content_part.added", **place, part=_part(dataclasses.replace(say, sources=()), ""))
            async for text in say.chunks():
                yield event(f"{part['type']}.delta", **place, delta=text, logprobs=[])
            if say.breaks:
                return
            for at, annotation in enumerate(part.get("annotations", ())):
                yield event(
                    "output_text.annotation.added", **place, annotation_index=at, annotation=annotation
                )
            done = {"refusal" if say.finish == "refusal" else "text": say.text}
            yield event(f"{part['type']}.done", **place, **done, logprobs=[])
            yield event("content_part.done", **place, part=part)
        elif item["type"] == "reasoning":
            yield event("output_item.added", output_index=index, item=opened | {"summary": []})
            yield event("reasoning_summary_part.added", **place, summary_index=0, part=item["summary"][0])
        elif item["type"] == "web_search_call":
            del opened["action"]
            yield event("output_item.added", output_index=index, item=opened)
            for stage in ("in_progress", "searching", "completed"):
                yield event(f"web_search_call.{stage}", **place)
        else:
            yield event("output_item.added", output_index=index, item=opened | {"arguments": ""})
            for text in say.split(item["arguments"]):
                yield event("function_call_arguments.delta", **place, delta=text)
            yield event(
                "function_call_arguments.done", **place, name=item["name"], arguments=item["arguments"]
            )
        yield event("output_item.done", output_index=index, item=item)
    if not say.breaks:
        yield event(final["status"], response=final)


def _part(say: Say, text: str) -> Json:
    if say.finish == "refusal":
        return {"type": "refusal", "refusal": text}
    citation = {"type": "url_citation", "start_index": 0, "end_index": len(text)}
    annotations = [citation | {"title": title, "url": url} for title, url in say.sources]
    return {"type": "output_text", "text": text, "annotations": annotations}


def _search_item(request: ModelRequest, say: Say) -> Json:
    action: Json = {"type": "search", "query": say.search_query}
    if "web_search_call.action.sources" in (request.body.get("include") or ()):
        action["sources"] = [{"type": "url", "url": url} for _, url in say.sources]
    return {"type": "web_search_call", "id": _new_id("ws"), "status": "completed", "action": action}


def _call_item(call: Call) -> Json:
    return {
        "type": "function_call",
        "id": _new_id("fc"),
        "call_id": call.id,
        "name": call.name,
        "arguments": call.arguments_json,
        "status": "completed",
    }


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"
