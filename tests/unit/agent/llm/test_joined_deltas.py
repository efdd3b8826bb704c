"""Joining deltas changes how often a provider's library is woken, and nothing else."""

import asyncio
import json
import random
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import httpx2
import pytest
from pydantic_ai.messages import ModelRequest

from lockstitch.agent.llm.chat_models import Connection, Models
from lockstitch.agent.llm.failures import ModelFailure
from lockstitch.agent.llm.joined_deltas import join_piled_deltas, joined
from lockstitch.agent.llm.model_call import ModelCall
from lockstitch.config.environment import Environment
from lockstitch.config.schema import ModelEntry
from lockstitch.conversations.answer_models import Purpose
from lockstitch.wiring import TOOLS
from slacksim import Call, Fail, Say, ScriptedModel

PIECES = ["a", " b", "\n\n", "data: ", '"', "\\", "é", "日本", "😀", ""]
OTHERS = [
    b": keep-alive",
    b"data: [DONE]",
    b"data: {broken",
    b"data: \xff",
    b'data: {"choices": [{"index": 0, "delta": {"content": "x"}, "finish_reason": "stop"}]}',
    b'data: {"choices": [{"index": 0, "delta": {"content": "x"}}], "usage": {"completion_tokens": 1}}',
    b'data: {"choices": [{"index": 0, "delta": {"content": "", "reasoning": "Hm."}}]}',
    b'data: {"choices": [{"index": 0, "delta": {"content": "", "tool_calls": [{"index": 0}]}}]}',
    b'data: {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}}',
]


def delta(kind, text, number):
    event = [
        {"choices": [{"index": 0, "delta": {"content": text}, "logprobs": None}], "obfuscation": str(number)},
        {"type": "response.output_text.delta", "item_id": "a", "delta": text, "sequence_number": number},
        {"type": "response.output_text.delta", "item_id": "b", "delta": text, "sequence_number": number},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
    ][kind]
    head = f"event: {event['type']}\n" if kind else ""
    return f"{head}data: {json.dumps(event, ensure_ascii=False)}".encode()


def meaning(stream):
    """Each character with the part that it belongs to, and every other event as it is."""
    said = []
    for raw in stream.split(b"\n\n")[:-1]:
        if raw in OTHERS:
            said.append(raw)
            continue
        head, _, data = raw.partition(b"data: ")
        event = json.loads(data)
        text = event["choices"][0]["delta"]["content"] if "choices" in event else event["delta"]
        said += [(head, event.get("item_id"), each) for each in (text["text"] if "index" in event else text)]
    return said


@pytest.mark.parametrize("seed", range(50))
def test_a_stream_means_the_same_wherever_it_is_cut(seed):
    chance, events = random.Random(seed), []
    for _ in range(12):
        kind = chance.randrange(4)
        events += [delta(kind, chance.choice(PIECES), number) for number in range(chance.randrange(8))]
        events += [chance.choice(OTHERS)] * chance.randrange(3)
    stream = b"".join(event + b"\n\n" for event in events)
    cuts = [0, *sorted(chance.sample(range(len(stream)), chance.randrange(6))), len(stream)]

    passed_on = b"".join(joined(stream[start:end]) for start, end in pairwise(cuts))

    assert meaning(passed_on) == meaning(stream)
    assert passed_on.count(b"\n\n") < len(events)


def test_events_that_end_in_crlf_pass_as_they_came():
    stream = b"".join(delta(0, "word ", number) + b"\r\n\r\n" for number in range(9))
    assert joined(stream) == stream


async def test_half_an_event_is_not_held_back_and_closing_ends_the_reading():
    was_cancelled = asyncio.Event()

    class Hanging(httpx2.AsyncByteStream):
        async def __aiter__(self):
            yield b"data: {"
            try:
                await asyncio.Event().wait()
            finally:
                was_cancelled.set()

    response = httpx2.Response(200, headers={"content-type": "text/event-stream"}, stream=Hanging())
    await join_piled_deltas(response)

    chunks = response.aiter_bytes()
    assert await anext(chunks) == b"data: {"
    await response.aclose()
    assert was_cancelled.is_set()
    await chunks.aclose()


async def test_a_stream_that_has_ended_can_be_drained_without_waiting():
    stream = httpx2.ByteStream(b"data: [DONE]\n\n")
    response = httpx2.Response(200, headers={"content-type": "text/event-stream"}, stream=stream)
    await join_piled_deltas(response)

    assert await anext(aiter(response.stream)) == b"data: [DONE]\n\n"
    async with asyncio.timeout(30):
        assert [chunk async for chunk in response.stream] == []


@pytest.mark.parametrize("provider", ["openai-chat", "openai", "anthropic", "openrouter"])
async def test_each_providers_library_gets_the_whole_reply_in_fewer_pieces(provider):
    text, tools = "A wörd 😀 and more. " * 100, [tool.definition for tool in TOOLS]
    async with ScriptedModel() as server:
        address = {"anthropic": server.anthropic_url, "openrouter": server.openrouter_url}
        name = "maker/scripted" if provider == "openrouter" else "scripted"
        connection = Connection(
            f"{provider}:{name}", server.api_key, address.get(provider, server.openai_url)
        )
        model = await Models(Environment(home=Path()), None).open_connection(connection, ModelEntry())

        def ask(question, reply, offered):
            server.on(lambda request: request.last_user == question, reply)
            asked = [ModelRequest.user_text_prompt(question)]
            return ModelCall(model, Purpose.STEP, asked, input_tokens=1, max_tokens=9_000, tools=offered)

        call, shown = (
            ask("Whole?", Say(text, chunk_size=2, calls=[Call("recall", {"query": "a"})]), tools),
            [],
        )
        response = await call.run(timedelta(minutes=1), shown.append)
        broken = ask("Broken?", Say(text, chunk_size=2, break_after=500), tools[:2])
        with pytest.raises(ModelFailure):
            await broken.run(timedelta(minutes=1))
        with pytest.raises(ModelFailure):  # The library itself must not try again.
            await ask("Busy?", Fail(503), tools[:1]).run(timedelta(minutes=1))

    assert (call.text, response.tool_calls[0].args_as_dict()) == (text, {"query": "a"})
    assert len(shown) < len(text) / 2
    assert broken.text == text[:500]
    assert [len(request.tools) for request in server.requests] == [len(tools), 2, 1]
