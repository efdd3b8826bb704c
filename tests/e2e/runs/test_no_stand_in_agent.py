"""Work that is meant for one agent is never given to another."""

import pytest

from lockstitch.features.agents.service import edit_agent
from lockstitch.identity.sign_in import installer
from tests.e2e.agents.test_closing_and_feedback import close
from tests.support.api_client import client
from tests.support.console.visitor import Visitor, link_for, open_http
from tests.support.hooks import deliver, outcome
from tests.support.later import schedule
from tests.support.world import unique


async def test_with_no_default_agent_whatever_wants_it_is_refused_with_the_cause(world):
    name, question = unique("hook"), world.script("Ran.")
    await world.reconfigure(webhooks={name: {"secret_env": "HOOK_SECRET", "instructions": question}})
    await world.in_database(lambda tx: edit_agent(tx, installer(tx, 1), "helper", {"default": False}))
    program = await client(world)

    status, reply = await deliver(world, name, delivery="first")

    assert (status, "for the default agent, and there is none" in reply["detail"]) == (503, True)
    assert f"The webhook {name} refused a delivery" in world.product.log
    assert "no default agent" in await program.refused(422, "POST /conversations", {"text": question})
    new = {"name": "new", "values": {"instructions": question}}
    assert "no default agent" in await program.refused(422, "POST /webhooks", new)
    async with open_http() as http:
        chat = await (await Visitor(world.product, http).sign_in(link_for(world.product))).new_chat()
        assert "no default agent" in (await chat.ask(question)).text
    assert world.requests(question) == []

    await world.in_database(lambda tx: edit_agent(tx, installer(tx, 1), "helper", {"default": True}))
    assert await outcome(world, (await deliver(world, name, delivery="first"))[1]["run"]) == "done"


@pytest.mark.full
async def test_a_task_keeps_its_agent_when_its_thread_passes_to_another(world):
    await world.reconfigure(agents={"other": {"instructions": (others := unique("instructions"))}})
    task = await schedule(world)
    [asked] = [each for each in world.slack.messages(world.channel) if "question-" in each.raw_text]
    await world.idle(asked)
    await close(world, asked)
    await world.ask(f"other {world.script('Mine now.')}", under=asked)
    await world.answered(asked, 2)

    assert await task.run() == "done"

    assert others not in world.requests(task.instruction)[0].system
