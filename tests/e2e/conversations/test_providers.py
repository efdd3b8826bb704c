"""Each provider's own client, over HTTP, against its own dialect of replies and errors."""

import pytest

from slacksim import Call, Fail, Say

MODELS = [
    "openai:scripted",
    "anthropic:scripted",
    pytest.param("openai-chat:scripted", marks=pytest.mark.full),
    pytest.param("openrouter:maker/scripted", marks=pytest.mark.full),
]


@pytest.fixture(params=MODELS)
async def world(world, request):
    await world.reconfigure(agent={"model": request.param, "fallback_models": []})
    return world


async def test_it_streams_and_calls_tools(world, site):
    call = Call("fetch_url", {"url": site.page("fact", "Water is wet.")})
    asked = await world.ask(world.script(Say("Checking.", calls=[call]), "It is wet."))

    assert [reply.text for reply in await world.answered(asked)] == ["Checking.\n\nIt is wet."]
    assert world.requests(asked)[1].tool_results == ["Water is wet."]


@pytest.mark.full
async def test_overload_and_a_stream_that_breaks_off_are_retried_and_the_half_is_replaced(world):
    broken = Say("A false start that breaks off", break_after=13, chunk_size=4, delay=0.05)
    asked = await world.ask(world.script(Fail(529), broken, "The whole answer."))

    assert [reply.text for reply in await world.answered(asked)] == ["The whole answer."]
    assert len(world.requests(asked)) == 3


@pytest.mark.full
async def test_retry_after_is_honoured(world):
    asked = await world.ask(world.script(Fail(429, retry_after=1), "Thanks for waiting."))
    await world.answered(asked)

    refused, accepted = world.requests(asked)
    assert accepted.at - refused.at >= 1


@pytest.mark.full
@pytest.mark.parametrize(
    ("reply", "told", "requests"),
    [
        (Fail(401, "Incorrect API key provided: sk-secret"), "did not accept the API key", 1),
        (Fail(404, "sk-secret", code="model_not_found"), "does not know", 1),
        (Fail(500, "sk-secret"), "try again", 3),
        (Say(""), "empty reply", 1),
        (Say("I will not.", finish="refusal"), "declined", 1),
    ],
)
async def test_a_failure_is_spoken_without_the_providers_words(world, reply, told, requests):
    asked = await world.ask(world.script(reply))

    [shown] = await world.answered(asked)

    assert told in shown.text
    assert "sk-secret" not in shown.text + world.product.log
    assert len(world.requests(asked)) == requests


@pytest.mark.full
async def test_a_window_smaller_than_known_makes_it_summarise_and_go_on(world):
    root = await world.ask(world.script("long " * 1_500))
    await world.answered(root)
    await world.ask(world.script("long " * 1_500), under=root)
    await world.answered(root, 2)
    world.model.context_window = 3_500
    await world.ask(world.script("It fits now."), under=root)

    assert (await world.answered(root, 3))[-1].text == "It fits now."
