"""Reasoning effort, room to reason, and thinking blocks."""

import random

import pytest
from pydantic_ai.messages import ModelRequest, ToolReturnPart
from pydantic_ai.tools import ToolDefinition

from lockstitch.agent.llm.failures import ModelFailure
from lockstitch.conversations.answer_models import Purpose
from slacksim import Call, Fail, Say
from tests.support.world import is_judgement, is_summary, unique

CLAUDES = ["anthropic:claude-sonnet-5-5", "openrouter:anthropic/claude-sonnet-5.5"]


def effort_in(body):
    settings = body.get("output_config") or body.get("reasoning") or {}
    return body.get("reasoning_effort") or settings.get("effort") or (body.get("thinking") or {}).get("type")


@pytest.mark.parametrize(
    ("model_id", "lowest"),
    [
        (CLAUDES[0], "between_tools"),
        (CLAUDES[1], "minimal"),
        ("openai:gpt-6.1-terra", "none"),
        ("openai-chat:local", "none"),
        ("ollama:qwen3", "none"),
    ],
)
async def test_steps_get_the_models_effort_and_small_jobs_the_lowest(
    server, open_model, ask, model_id, lowest
):
    model = await open_model(model_id, reasoning_effort="high")

    for purpose in (Purpose.STEP, Purpose.JUDGEMENT, Purpose.REVIEW, Purpose.SUMMARY):
        await ask(model, purpose=purpose)

    assert [effort_in(request.body) for request in server.requests] == ["high", lowest, lowest, lowest]


async def test_an_older_claude_does_not_think_where_its_least_budget_would_not_fit(server, open_model, ask):
    model = await open_model("anthropic:claude-haiku-4-5", reasoning_effort="high")

    for max_tokens in (32_000, 1_025, 1_024, 32):
        await ask(model, max_tokens=max_tokens)

    assert [effort_in(request.body) == "enabled" for request in server.requests] == [True, True, False, False]


async def test_a_server_that_refuses_an_effort_gets_the_nearest_one(server, open_model, ask):
    refusal = Fail(400, "reasoning_effort: Input should be 'low', 'medium' or 'high'")
    server.default = lambda request: refusal if effort_in(request.body) in ("none", "xhigh") else Say("Fine.")
    model = await open_model(reasoning_effort="max")

    for purpose in (Purpose.JUDGEMENT, Purpose.STEP) * 2:
        await ask(model, purpose=purpose)

    assert [effort_in(request.body) for request in server.requests] == [
        "none",
        "low",
        "xhigh",
        "high",
        "low",
        "high",
    ]


async def test_a_model_that_reasons_gets_room_for_it_unless_an_admin_has_set_a_limit(server, open_model, ask):
    unknown = await open_model()
    assert unknown.max_output_tokens == 8_192
    server.default = Say("Fine.", thinking="Hmm.")
    await ask(unknown)

    models = [unknown, await open_model(CLAUDES[0]), await open_model(CLAUDES[0], max_output_tokens=500)]
    assert [model.max_output_tokens for model in models] == [32_000, 32_000, 500]


@pytest.mark.parametrize("model_id", CLAUDES)
async def test_claude_gets_back_exactly_the_thinking_whose_prefix_stands(server, open_model, ask, model_id):
    server.default = lambda _: Say(thinking=unique("thought"), calls=[Call("look", {})])
    model, chance = await open_model(model_id), random.Random(1)
    instructions, tools, standing = "Be brief.", [ToolDefinition(name="look")], 0
    messages = [ModelRequest.user_text_prompt("question")]
    for _ in range(16):
        match change := chance.choice([None, None, None, "instructions", "tools", "history"]):
            case "instructions":
                instructions = unique("rule")
            case "tools":
                tools = [*tools, ToolDefinition(name=unique("tool"))]
            case "history":
                messages[0] = ModelRequest.user_text_prompt(unique("question"))
        standing = 0 if change else standing
        *before, last = messages

        reply = (
            await ask(model, [*before, ModelRequest(last.parts, instructions=instructions)], tools=tools)
        ).response

        assert sum(len(turn.thinking) for turn in server.requests[-1].turns) == standing
        messages += [reply, ModelRequest([ToolReturnPart("look", "found", reply.tool_calls[0].tool_call_id)])]
        standing += 1
    assert not any(request.rejected for request in server.requests)


async def test_thinking_that_is_refused_all_the_same_is_dropped(server, open_model, ask):
    stale = Fail(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
    server.on("", Say(thinking="Hmm.", calls=[Call("look", {}, "a")]), stale, Say("Fine."), stale)
    model, tools = await open_model(CLAUDES[1]), [ToolDefinition(name="look")]
    messages = [ModelRequest.user_text_prompt("question")]
    messages += [
        (await ask(model, messages, tools=tools)).response,
        ModelRequest([ToolReturnPart("look", "x", "a")]),
    ]

    assert (await ask(model, messages, tools=tools)).text == "Fine."
    assert [len(request.turns[1].thinking) for request in server.requests[1:]] == [1, 0]
    with pytest.raises(ModelFailure):
        await ask(model, messages, tools=tools)


@pytest.mark.full
@pytest.mark.parametrize(
    "model_id",
    [CLAUDES[1], *(pytest.param(m, marks=pytest.mark.full) for m in (CLAUDES[0], "openai:gpt-6.1-terra"))],
)
async def test_a_running_answer_keeps_its_thinking_and_a_finished_one_has_none(world, model_id):
    await world.reconfigure(agent={"model": model_id, "fallback_models": []})
    thoughts = [unique("thought") for _ in range(3)]
    recalls = [Say(thinking=each, calls=[Call("recall", {"query": "tea"})]) for each in thoughts[:2]]
    root = await world.ask(world.script(*recalls, Say("None.", thinking=thoughts[2])))
    await world.answered(root)

    again = await world.ask(world.script("Still none."), under=root)

    assert (await world.answered(root, 2))[-1].text == "Still none."
    assert all(each in str(world.requests(root)[-1].body) for each in thoughts[:2])
    assert not any(each in str(world.requests(again)[0].body) for each in thoughts)


async def test_a_judge_that_reasons_past_its_limit_is_asked_again_with_room(world):
    await world.reconfigure(fast_model=f"openai-chat:{unique('thinker')}")
    root = await world.say("A colleague's thread.", user=world.colleague)
    await world.answered(await world.ask(world.script("First."), under=root))
    question = world.script("Second.")
    world.model.on(
        lambda request: is_judgement(request) and question in request.text,
        lambda request: (
            Say("REQUEST") if request.max_tokens > 2_000 else Say(thinking="Hmm", finish="length")
        ),
    )

    await world.say(question, under=root)

    assert (await world.answered(root, 2))[-1].text == "Second."
    assert [effort_in(r.body) for r in world.model.requests if is_judgement(r) and question in r.text] == [
        None,
        "none",
    ]


@pytest.mark.parametrize("cuts", [1, pytest.param(3, marks=pytest.mark.full)])
async def test_a_cut_summary_is_made_again_or_else_says_that_it_is_cut(world, cuts):
    await world.reconfigure(context_tokens=8_000)
    root = await world.ask(world.script(Say("word " * 6_000, chunk_size=30_000)))
    await world.answered(root)
    summaries = [*[Say("Half of it", finish="length")] * cuts, Say("All of it.")]
    world.model.on(lambda request: is_summary(request) and root.text[-13:] in request.text, *summaries)
    before = world.product.sql("select count(*) from summaries")[0][0]

    await world.ask(world.script("Going on."), under=root)

    assert (await world.answered(root, 2))[-1].text == "Going on."
    [stored] = world.product.sql("select text from summaries order by id")[before]
    assert stored.startswith("All of it." if cuts == 1 else "Half of it\n[This summary was cut short")
