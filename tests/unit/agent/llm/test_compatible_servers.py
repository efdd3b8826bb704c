"""The quirks of servers that speak Chat Completions, with their refusals in the words that users report."""

import json
import random

import pytest
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from lockstitch.agent.llm.failures import ModelFailure, Remedy
from slacksim import Fail, Say, Stream

GPT = (
    "Function tools with reasoning_effort are not supported for gpt-6.1-terra in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


def tool(name, description=""):
    schema = {"type": "object", "properties": {"a": {"type": "string", "description": description}}}
    return ToolDefinition(name=name, parameters_json_schema=schema, strict=False)


def after_a_call(*reasoning):
    return [
        ModelRequest.user_text_prompt("question"),
        ModelResponse([*reasoning, ToolCallPart("look", "{}", "call_1")]),
        ModelRequest([ToolReturnPart("look", "found", "call_1"), UserPromptPart("and then?")]),
    ]


def reply_in(body):
    return body["messages"][1]


def forbidden(name):
    problem = {"type": "extra_forbidden", "loc": ["body", name], "msg": "Extra inputs are not permitted"}
    return Fail(422, body={"object": "error", "message": {"detail": [problem]}})


REASONED = after_a_call(ThinkingPart("Hmm.", id="reasoning_content", provider_name="openai"))
REFUSALS = {
    "the newer limit, in no words": ("gpt-5", lambda b: "max_completion_tokens" in b, Fail(422, body="")),
    "the newer limit": ("gpt-5", lambda b: "max_completion_tokens" in b, forbidden("max_completion_tokens")),
    "the older limit": (
        "a-deployment",
        lambda b: "max_tokens" in b,
        Fail(
            400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        ),
    ),
    "stream options": ("local", lambda b: "stream_options" in b, forbidden("stream_options")),
    "stream options, in no words": ("local", lambda b: "stream_options" in b, Fail(400, body="")),
    "a tool choice": ("local", lambda b: "tool_choice" in b, forbidden("tool_choice")),
    "tools with reasoning": ("gpt-6.1-terra", lambda b: b.get("reasoning_effort") != "none", Fail(400, GPT)),
    "its own reasoning": (
        "local",
        lambda b: "reasoning_content" in reply_in(b),
        Fail(400, "'messages.1' : property 'reasoning_content' is unsupported"),
    ),
    "a reply without text": (
        "local",
        lambda b: reply_in(b).get("content") is None,
        Fail(400, "invalid message content type: <nil>"),
    ),
    "a message after a result": (
        "local",
        lambda b: b["messages"][-2]["role"] == "tool",
        Fail(400, "Unexpected role 'user' after role 'tool'"),
    ),
    "a long reply": (
        "local",
        lambda b: b["max_tokens"] > 4_096,
        Fail(400, "max_tokens is too large: 8192. This model supports at most 4096 completion tokens."),
    ),
}


@pytest.mark.parametrize("what", REFUSALS)
async def test_a_server_is_answered_in_its_own_way_and_refuses_only_once(server, open_model, ask, what):
    name, is_refused, refusal = REFUSALS[what]
    server.default = lambda request: refusal if is_refused(request.body) else Say("Fine.")
    model = await open_model(f"openai-chat:{name}")

    for _ in range(2):
        server.requests.clear()
        call = await ask(model, REASONED, tools=[tool("look")], max_tokens=model.max_output_tokens)
        assert call.text == "Fine."

    [request] = server.requests
    assert (request.tools, "found" in request.text, bool(request.max_tokens)) == (["look"], True, True)


async def test_a_server_that_misses_its_reasoning_is_answered(server, open_model, ask):
    missing = Fail(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    server.default = lambda request: (
        Say("Fine.") if reply_in(request.body).get("reasoning_content") else missing
    )

    assert (await ask(await open_model(), after_a_call(), tools=[tool("look")])).text == "Fine."


async def test_an_unknown_model_gets_the_limit_by_the_name_that_every_server_reads(server, open_model, ask):
    await ask(await open_model())

    assert (server.requests[0].body["max_tokens"], len(server.requests)) == (8_192, 1)


async def test_a_gpt_model_that_is_to_reason_with_tools_names_the_other_api(server, open_model, ask):
    server.default = Fail(400, GPT)

    with pytest.raises(ModelFailure, match=r"write it as openai:gpt-6\.1-terra"):
        await ask(
            await open_model("openai-chat:gpt-6.1-terra", reasoning_effort="high"), tools=[tool("look")]
        )


@pytest.mark.parametrize("refusal", [Fail(400, body=""), Fail(400, "The schema is bad.")])
async def test_nothing_is_learnt_from_a_server_that_refuses_everything(server, open_model, ask, refusal):
    server.default, model = refusal, await open_model()

    with pytest.raises(ModelFailure, match="rejected"):
        await ask(model, tools=[tool(name) for name in "abc"])

    assert (model.quirks.amendments, model.quirks.refused_tools) == ([], {})


@pytest.mark.parametrize(
    "model_id", ["openai-chat:local", "openai:any", "anthropic:any", "openrouter:anthropic/any"]
)
@pytest.mark.full
async def test_a_refused_schema_costs_only_its_tool_until_it_changes(server, open_model, ask, model_id):
    server.refused_in_schemas, model = "unforeseen", await open_model(model_id)
    tools = [tool("zed", "unforeseen"), tool("fine"), tool("odd", "unforeseen"), tool("also_fine")]

    await ask(model, tools=tools)
    server.requests.clear()
    await ask(model, tools=tools)
    await ask(model, tools=[tool("odd", "mended")])

    assert [request.tools for request in server.requests] == [["fine", "also_fine"], ["odd"]]


async def test_a_tool_that_is_not_named_is_found_by_halving_which_is_paid_for(server, open_model, ask):
    failure = Fail(500, "JSON schema conversion failed:\nPattern must start with '^' and end with '$'")
    server.default = lambda request: failure if "t11" in request.tools else Say("Fine.", input_tokens=100)

    call = await ask(await open_model(), tools=[tool(f"t{n}") for n in range(32)])

    assert server.requests[-1].tools == [f"t{n}" for n in range(32) if n != 11]
    assert len(server.requests) == 8
    assert call.usage().input_tokens == 100 * sum("t11" not in each.tools for each in server.requests)


@pytest.mark.parametrize(
    ("words", "window"),
    [
        ("the prompt is longer than the context length currently available to the model; shorten it", None),
        ("the input length exceeds the context length", None),
        ("request (5120 tokens) exceeds the available context size (4096 tokens), try increasing it", 4_096),
        ({"message": "the request exceeds the available context size", "n_ctx": 2048}, 2_048),
        ("The number of tokens to keep from the initial prompt is greater than the context length", None),
        ("'max_tokens' is too large: 8192. This model's maximum context length is 8000 tokens", 8_000),
        ("Requested tokens (11280) exceed context window of 2048", 2_048),
    ],
)
async def test_an_overflow_shrinks_the_context(server, open_model, ask, caplog, words, window):
    server.default = Fail(400, body={"error": words})

    with pytest.raises(ModelFailure) as raised:
        await ask(await open_model())

    assert (raised.value.remedy, raised.value.stated_window) == (Remedy.SHRINK, window)
    assert (f"a window of {window} tokens" in caplog.text) == bool(window)


def chunk(finish=None, usage=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "choices": [choice], "usage": usage}


async def test_done_ends_a_reply_as_well_as_a_finish_reason_and_with_neither_it_is_torn(
    server, open_model, ask
):
    model = await open_model()
    for ending in ("[DONE]", chunk("stop")):
        server.default = Stream([chunk(content="Whole."), ending])
        assert (await ask(model)).text == "Whole."

    server.default = Stream([chunk(content="Hal")])
    with pytest.raises(ModelFailure, match="broke off"):
        await ask(model)


async def test_totals_that_come_with_every_chunk_are_not_added_up(server, open_model, ask):
    totals = [{"prompt_tokens": 100, "completion_tokens": n, "total_tokens": 100 + n} for n in (1, 2, 3)]
    server.default = Stream([*(chunk(usage=each, content="a") for each in totals), chunk("stop")])

    used = (await ask(await open_model())).usage()

    assert (used.input_tokens, used.output_tokens) == (100, 3)


@pytest.mark.parametrize("fingerprint", ["fp_ollama", "b9251-e2b129e1b", "vllm-0.24.0-50bccfa0"])
async def test_a_local_model_with_a_hosted_name_has_no_hosted_price(server, open_model, ask, fingerprint):
    async def cost(model, signed):
        used = {"prompt_tokens": 1_000, "completion_tokens": 0, "total_tokens": 1_000}
        server.default = Stream([chunk("stop", used, content="Fine.") | {"system_fingerprint": signed}])
        return (await ask(model)).usage().nano_usd

    model = await open_model("openai-chat:gpt-4o")
    priced = await open_model("openai-chat:gpt-4o", input_usd_per_mtok=1.0, output_usd_per_mtok=1.0)

    assert (await cost(model, fingerprint), model.prices.may_cost) == (None, False)
    assert await cost(model, "fp_b705f0c291") == 2_500_000
    assert await cost(priced, fingerprint) == 1_000_000


async def test_calls_arrive_whole_however_a_server_numbers_names_and_cuts_them(server, open_model, ask):
    model = await open_model()
    for seed in range(40):
        chance = random.Random(seed)
        calls = [
            (chance.choice("ab"), {"n": {"m": chance.randint(0, 1)}}) for _ in range(chance.randint(1, 4))
        ]
        index = chance.choice([lambda n: {"index": n}, lambda n: {"index": 0}, lambda n: {}])
        has_ids, repeats, size = chance.random() < 0.7, chance.random() < 0.4, chance.choice([1, 6, 99, None])
        events = []
        for n, (name, arguments) in enumerate(calls):
            text = json.dumps(arguments)
            pieces = [text[at : at + size] for at in range(0, len(text), size)] if size else [arguments]
            for at, piece in enumerate(pieces):
                is_named = at == 0 or repeats
                function = {"arguments": piece} | ({"name": name} if is_named else {})
                own_id = {"id": f"call_{n}"} if is_named and has_ids else {}
                events.append(chunk(tool_calls=[{"function": function} | index(n) | own_id]))
        server.default = Stream([*events, chunk("stop")])

        made = (await ask(model)).response.tool_calls

        assert [(call.tool_name, call.args_as_dict()) for call in made] == calls, seed


async def test_reasoning_with_only_a_closing_tag_leaves_the_reply_and_is_not_shown_again(
    server, open_model, ask
):
    server.default, model, shown = (
        Say("They want a sum.\n</think>\n\nIt is 4.", chunk_size=3),
        await open_model(),
        [],
    )

    first = await ask(model)
    await ask(model, on_text=shown.append)

    assert (first.text, first.response.text) == ("It is 4.", "It is 4.")
    assert shown and all("It is 4.".startswith(text) for text in shown)
    server.default = Say("No reasoning this time.")
    assert (await ask(model)).text == "No reasoning this time."


@pytest.mark.parametrize(
    "text",
    [
        "Close it with `</think>` and go on.",
        "So:\n```\n</think>\n```\nDone.",
        "It writes:\n<think>\nHmm.\n</think>\nYes.",
    ],
)
async def test_a_reply_about_that_tag_stays_whole(server, open_model, ask, text):
    server.default = Say(text)

    assert (await ask(await open_model())).text == text
