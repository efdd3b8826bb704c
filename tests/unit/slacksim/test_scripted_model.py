import asyncio

import aiohttp
import pytest
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelRequest, ToolReturnPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.tools import ToolDefinition

from slacksim import Call, Fail, Say

TOOLS = ModelRequestParameters(function_tools=[ToolDefinition(name="search", description="Searches.")])
QUESTION = ModelRequest.user_text_prompt("question", instructions="Be brief.")


async def streamed(llm, messages, on_event=lambda stream: None):
    async with model_request_stream(llm, messages, model_request_parameters=TOOLS) as stream:
        async for _ in stream:
            on_event(stream)
        return stream.get()


async def whole(llm, messages):
    settings = {"max_tokens": 100}
    return await model_request(llm, messages, model_request_parameters=TOOLS, model_settings=settings)


@pytest.mark.parametrize("ask", [streamed, whole])
async def test_a_tool_round_trip(model, llm, ask):
    calls = [Call("search", {"query": "first"}), Call("search", {"query": "second"})]
    model.on("question", Fail(500))
    model.on(
        "question",
        Say("Let me look that up.", calls=calls, input_tokens=11, output_tokens=7, cost=0.25),
        lambda request: Say(" and ".join(request.tool_results)),
    )
    first = await ask(llm, [QUESTION])
    assert (first.text, first.usage.input_tokens, first.usage.output_tokens) == (
        "Let me look that up.",
        11,
        7,
    )
    if isinstance(llm, OpenRouterModel):
        assert first.provider_details["cost"] == 0.25

    results = [ToolReturnPart("search", c.args_as_dict()["query"], c.tool_call_id) for c in first.tool_calls]
    second = await ask(llm, [QUESTION, first, ModelRequest(results, instructions="Be brief.")])
    assert (second.text, second.finish_reason) == ("first and second", "stop")
    assert second.provider_details["finish_reason"]
    request = model.requests[-1]
    assert [turn.role for turn in request.turns] == ["user", "assistant", "tool", "tool"]
    assert (request.system, request.tools, request.tool_choice) == ("Be brief.", ["search"], "auto")
    assert not request.disconnected


@pytest.mark.parametrize(
    ("finish", "reason"),
    [("length", "length"), ("content_filter", "content_filter"), ("refusal", "content_filter")],
)
async def test_finish_reasons(model, llm, finish, reason):
    model.on("", Say("Partly", finish=finish))
    assert (await streamed(llm, [QUESTION])).finish_reason == reason


async def test_a_broken_stream_has_no_finish_reason(model, llm):
    model.on("", Say("Half an answer", break_after=4))
    response = await streamed(llm, [QUESTION])
    assert response.text == "Half"
    # For chat completions the client reports "stop" in place of a missing reason, so look at the provider's.
    assert (response.provider_details or {}).get("finish_reason") is None


async def test_a_held_reply_goes_on_when_its_gate_opens(model, llm):
    gate = asyncio.Event()
    model.on("", Say("Half an answer", hold_after=4, gate=gate))
    response = await streamed(llm, [QUESTION], lambda stream: stream.get().text == "Half" and gate.set())
    assert response.text == "Half an answer"


async def test_hanging_up_is_noticed_while_held(model, llm, until):
    model.on("", Say("Half an answer", hold_after=4))
    seen = []
    asking = asyncio.create_task(streamed(llm, [QUESTION], seen.append))
    await until(lambda: seen)
    assert not model.requests[0].disconnected
    asking.cancel()
    await until(lambda: model.requests[0].disconnected)


async def test_failures_reach_the_client(model, llm):
    async def failure():
        with pytest.raises(ModelHTTPError) as raised:
            await streamed(llm, [QUESTION])
        return raised.value

    model.on("", Fail(429, "Slow down", retry_after=2))
    error = await failure()
    assert (error.status_code, "Slow down" in str(error.body)) == (429, True)
    model.context_window = 2
    assert (await failure()).status_code == 400
    model.api_key = "another"
    assert (await failure()).status_code == 401
    assert [request.rejected is None for request in model.requests] == [True, False, False]


USER = {"role": "user", "content": "question"}


def use(id="a", input=None):
    return {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": id, "name": "t", "input": input or {}}],
    }


def tool(name="t", **schema):
    return {"name": name, "input_schema": {"type": "object", "properties": {}} | schema}


def result(id="a"):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "found"}]}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"messages": [USER, use()]}, "No tool result"),
        ({"messages": [USER, use(), USER, result()]}, "No tool result"),
        ({"messages": [USER, result()]}, "does not follow"),
        ({"messages": [USER, use(), result(), use(), result()]}, "unique"),
        ({"messages": [USER, use("a.b"), result("a.b")]}, "must match"),
        ({"messages": [USER, use(input="{"), result()]}, "must be an object"),
        ({"messages": [USER, use(), result()], "tools": []}, "must define tools"),
        ({"messages": [{"role": "assistant", "content": "hello"}, USER]}, "first message"),
        ({"messages": [{"role": "user", "content": " "}]}, "empty content"),
        ({"messages": [{"role": "user", "content": "\ud83d"}]}, "surrogate"),
        ({"messages": [{"content": "no role"}]}, "Malformed"),
    ],
)
async def test_bad_transcripts_are_refused(model, body, reason):
    body = {"model": "claude", "max_tokens": 10, "tools": [tool()]} | body
    url, headers = f"{model.anthropic_url}/v1/messages", {"x-api-key": model.api_key}
    async with aiohttp.request("POST", url, json=body, headers=headers) as response:
        assert response.status == 400
        assert reason in (await response.json())["error"]["message"]


@pytest.mark.parametrize(
    ("tools", "at_openai", "at_anthropic"),
    [
        ([tool(f"t{n}") for n in range(128)], None, None),
        ([tool(f"t{n}") for n in range(129)], "maximum length 128", None),
        ([tool("a.b")], "does not match pattern", "should match pattern"),
        ([tool("t" * 65)], "does not match pattern", None),
        ([tool(), tool()], "unique", "unique"),
        ([tool(properties={"ids": {"anyOf": [{"type": "array"}]}})], "array schema missing items", None),
        ([tool(properties={"$filter": {"type": "string"}})], None, "Property keys should match"),
        ([tool(anyOf=[{"required": ["a"]}])], "at the top level", "at the top level"),
        ([tool(type="string")], "must have type 'object'", "should be 'object'"),
        ([tool(properties={"a": {"required": True}})], "not of type 'array'", "draft 2020-12"),
        ([tool(properties={"a": {"maximum": 2**64}})], None, "int too big"),
    ],
)
async def test_bad_tools_are_refused(model, tools, at_openai, at_anthropic):
    functions = [
        {"type": "function", "function": {"name": each["name"], "parameters": each["input_schema"]}}
        for each in tools
    ]
    headers = {"Authorization": f"Bearer {model.api_key}"}
    for path, sent, reason in [("chat/completions", functions, at_openai), ("messages", tools, at_anthropic)]:
        body = {"model": "some", "max_tokens": 10, "messages": [USER], "tools": sent}
        async with aiohttp.request("POST", f"{model.openai_url}/{path}", json=body, headers=headers):
            rejected = model.requests[-1].rejected
        assert reason in (rejected or "") if reason else rejected is None
