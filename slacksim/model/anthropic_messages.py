"""Anthropic's Messages API."""

import itertools
import json
import uuid
from collections.abc import AsyncIterator

from slacksim.model.claude import signature
from slacksim.model.media import files_of
from slacksim.model.request import Invalid, ModelRequest, Turn, other_parts, parsed_arguments, text_of
from slacksim.model.script import Call, Say
from slacksim.serving import Json

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal", "refusal": "refusal"}


def read(request: ModelRequest) -> None:
    for tool in request.body.get("tools") or ():
        if not str(tool.get("type")).startswith("web_search_"):
            request.tools.append(tool["name"])
        elif tool.get("allowed_domains") and tool.get("blocked_domains"):
            raise Invalid("web_search cannot have both allowed_domains and blocked_domains.")
        else:
            request.searches_the_web = True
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
            thinking = [(b["thinking"], b["signature"]) for b in blocks if b["type"] == "thinking"]
            request.turns.append(
                Turn("assistant", text_of(rest), calls, other_parts=other_parts(rest), thinking=thinking)
            )
        else:
            raise Invalid(f"Unknown role {role!r}.")
    if "max_tokens" not in request.body:
        raise Invalid("max_tokens is required.")
    if request.body["max_tokens"] <= (request.body.get("thinking") or {}).get("budget_tokens", 0):
        raise Invalid("`max_tokens` must be greater than `thinking.budget_tokens`.")


def _user_turns(blocks: list[Json]) -> list[Turn]:
    turns = []
    for are_results, group in itertools.groupby(blocks, lambda block: block["type"] == "tool_result"):
        run = list(group)
        if not are_results:
            turns.append(Turn("user", text_of(run), other_parts=other_parts(run), files=files_of(run)))
            continue
        for result in run:
            if result.get("is_error") and not result.get("content"):
                raise Invalid("A tool_result with is_error must not have empty content.")
            content = result.get("content")
            turns.append(
                Turn("tool", text_of(content), call_id=result["tool_use_id"], files=files_of(content))
            )
    return turns


def whole(request: ModelRequest, say: Say) -> Json:
    content = _leading_blocks(request, say)
    if say.sent_text:
        cited = {"citations": _citations(request, say)} if say.sources else {}
        content.append({"type": "text", "text": say.sent_text} | cited)
    searched = {"server_tool_use": {"web_search_requests": say.searches, "web_fetch_requests": 0}}
    reason = _STOP_REASONS.get(say.finish or "", "tool_use" if say.calls else "end_turn")
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content + [_tool_use(call) for call in say.calls],
        "stop_reason": None if say.breaks else reason,
        "stop_sequence": None,
        "usage": _input_usage(say)
        | {"output_tokens": say.output_tokens}
        | (searched if say.searches else {}),
    }


async def events(request: ModelRequest, say: Say) -> AsyncIterator[Json | str]:
    final = whole(request, say)
    usage = _input_usage(say) | {"output_tokens": 1}
    yield {"type": "message_start", "message": final | {"content": [], "stop_reason": None, "usage": usage}}
    leading = _leading_blocks(request, say)
    for index, block in enumerate(leading):
        opened = block | {"input": {}} if "input" in block else block
        yield {"type": "content_block_start", "index": index, "content_block": opened}
        for text in say.split(json.dumps(block["input"])) if "input" in block else ():
            delta: Json = {"type": "input_json_delta", "partial_json": text}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    at = len(leading)
    if say.text:
        opened = {"type": "text", "text": ""} | ({"citations": []} if say.sources else {})
        yield {"type": "content_block_start", "index": at, "content_block": opened}
        for citation in _citations(request, say):
            delta = {"type": "citations_delta", "citation": citation}
            yield {"type": "content_block_delta", "index": at, "delta": delta}
    yield {"type": "ping"}
    async for text in say.chunks():
        yield {"type": "content_block_delta", "index": at, "delta": {"type": "text_delta", "text": text}}
    if say.breaks:
        return
    if say.text:
        yield {"type": "content_block_stop", "index": at}
    for index, call in enumerate(say.calls, start=at + bool(say.text)):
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


def _input_usage(say: Say) -> Json:
    return {
        "input_tokens": (say.input_tokens or 0) - say.cached_tokens - say.cache_written_tokens,
        "cache_read_input_tokens": say.cached_tokens,
        "cache_creation_input_tokens": say.cache_written_tokens,
    }


def _leading_blocks(request: ModelRequest, say: Say) -> list[Json]:
    results = [
        {
            "type": "web_search_result",
            "title": title,
            "url": url,
            "encrypted_content": "c2Vh",
            "page_age": None,
        }
        for title, url in say.sources
    ]
    blocks: list[Json] = []
    if say.thinking:
        blocks.append(
            {"type": "thinking", "thinking": say.thinking, "signature": signature(request, say.thinking)}
        )
    for _ in range(say.searches or 0):
        use = {"type": "server_tool_use", "id": f"srvtoolu_{uuid.uuid4().hex[:24]}", "name": "web_search"}
        blocks.append(use | {"input": {"query": say.search_query}})
        blocks.append({"type": "web_search_tool_result", "tool_use_id": use["id"], "content": results})
    return blocks


def _citations(request: ModelRequest, say: Say) -> list[Json]:
    """The newer search tools run in a sandbox unless told not to, and nothing is cited from there."""
    tools = request.body.get("tools") or ()
    if any(t.get("type", "") >= "web_search_2026" and t.get("allowed_callers") != ["direct"] for t in tools):
        return []
    citation = {"type": "web_search_result_location", "encrypted_index": "aWR4"}
    return [citation | {"title": title, "url": url, "cited_text": title} for title, url in say.sources]


def _tool_use(call: Call) -> Json:
    arguments = parsed_arguments(call.arguments_json)
    # Only a stream can carry arguments that are not an object.
    arguments = arguments if isinstance(arguments, dict) else {}
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
