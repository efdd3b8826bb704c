import asyncio

import pytest

from slacksim import Call, Fail, Say


def only_from(model, reply, otherwise):
    return lambda request: reply if request.model == model else otherwise


async def test_after_three_tries_the_fallback_answers(world):
    asked = await world.ask(world.script(only_from("spare", Say("From the spare."), Fail(503))))

    [reply] = await world.answered(asked)

    assert [request.model for request in world.requests(asked)] == ["scripted"] * 3 + ["spare"]
    assert reply.text == "From the spare."
    assert reply.footer.startswith("spare · ")


@pytest.mark.full
async def test_a_fallback_of_another_provider_takes_over_in_mid_answer(world, site):
    await world.reconfigure(fallback_models=["anthropic:spare"])
    call = Call("fetch_url", {"url": site.page("relay", "The baton.")}, id="call:with|odd.characters")
    asked = await world.ask(world.script(Say(calls=[call]), only_from("spare", Say("Carried."), Fail(402))))

    [reply] = await world.answered(asked)

    assert reply.text == "Carried."
    assert reply.footer.startswith("Scripted + spare · $")
    assert world.requests(asked)[-1].tool_results == ["The baton."]


@pytest.mark.full
async def test_a_model_that_falls_silent_is_given_up_and_tried_again(world):
    await world.reconfigure(model_silence_limit="1s")
    asked = await world.ask(world.script(Say("Hanging on", hold_after=7, gate=asyncio.Event()), "Whole."))

    assert [reply.text for reply in await world.answered(asked)] == ["Whole."]


async def test_openrouters_own_bill_is_the_cost(world):
    await world.reconfigure(agent={"model": "openrouter:maker/billed"})
    asked = await world.ask(world.script(Say("Billed.", cost=0.0123)))

    assert (await world.answered(asked))[0].footer == "maker/billed · $0.0123"


async def test_a_catalogued_model_is_named_and_priced_without_configuration(world):
    await world.reconfigure(agent={"model": "openai-chat:gpt-4o"})
    asked = await world.ask(world.script(Say("Listed.", input_tokens=1_000, output_tokens=1_000)))

    assert (await world.answered(asked))[0].footer.lower() == "gpt 4o · $0.0125"


@pytest.mark.full
async def test_without_a_model_slack_is_told_so_and_never_gets_the_tour(new_world):
    world = await new_world(LOCKSTITCH_MODEL=None, LOCKSTITCH_PUBLIC_URL="https://agent.example")
    await world.product.start()

    [reply] = await world.answered(await world.ask("hello"))

    assert "no model to answer with" in reply.text
    assert "<https://agent.example/answers/1|" in str(reply.blocks)
