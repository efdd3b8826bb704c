"""What people and the model see when a server refuses, changes or is odd."""

import base64
import json
import time

import pytest

from slacksim import png
from tests.support.desk import APPROVER
from tests.support.odd_server import TOOLS, command_for, open_odd_server
from tests.support.tools import prompt, result, step

ODD_TOOLS = [
    {
        "name": "tag",
        "inputSchema": {"type": "object", "properties": {"tags": {"type": "array"}, "$filter": {}}},
    },
    {"name": "vast", "description": "x" * 500_000},
]


@pytest.fixture
async def server(desk):
    """In place of the desk's own."""
    async with open_odd_server() as server:
        await desk.world.reconfigure(connectors={"desk": {"url": server.url}})
        yield server


def slow_down(seconds):
    return {"status": 429, "text": "Slow down.", "headers": {"retry-after": str(seconds)}}


async def approved(desk):
    asked, card, _ = await desk.request()
    await desk.slack.click(APPROVER, card, "approve")
    return asked, card


async def test_a_refused_write_is_not_run_and_the_servers_words_arrive(desk, server):
    server.refusals["tools/call"] = [{"status": 403, "text": "Needs the scope repo."}]

    asked, card = await approved(desk)

    told = await desk.ending(asked)
    assert "Not run." in told and "Needs the scope repo." in told and "unknown" not in told
    await desk.shows(card, "It was not run after all.")
    assert (server.methods.count("tools/call"), server.methods.count("tools/list")) == (1, 1)


@pytest.mark.full
async def test_a_write_is_sent_again_after_the_pause_that_the_server_asks_for(desk, server):
    server.refusals["tools/call"] = [slow_down(2)]
    began = time.monotonic()

    asked, _ = await approved(desk)

    assert "write got" in await desk.ending(asked)
    assert time.monotonic() - began >= 2 and len(server.calls) == 1


@pytest.mark.full
@pytest.mark.parametrize("refusals", [[slow_down(900)], [slow_down(0)] * 9], ids=["long", "again and again"])
async def test_waiting_for_a_server_has_an_end(desk, server, refusals):
    server.refusals["tools/call"] = list(refusals)

    asked, card = await approved(desk)

    told = await desk.ending(asked)
    assert "Not run." in told and "Slow down." in told
    await desk.shows(card, "It was not run after all.")
    assert server.calls == []


async def pausing(desk, server):
    server.refusals["tools/call"] = [slow_down(50)]
    asked, card = await approved(desk)
    waits = "select 1 from tool_calls where tool = 'desk__write' and state = 'pending' and attempts = 0"
    await desk.world.until(lambda: "tools/call" in server.methods and desk.world.product.sql(waits))
    return asked, card


@pytest.mark.full
async def test_stop_ends_the_pause_and_the_write_is_not_run(desk, server):
    asked, card = await pausing(desk, server)

    await desk.world.say("stop", under=asked)

    await desk.shows(card, "It was not run after all.")
    assert server.calls == []


@pytest.mark.full
async def test_a_kill_during_the_pause_leaves_no_doubt(new_desk):
    world = (desk := await new_desk()).world
    await world.product.start()
    async with open_odd_server() as server:
        await world.reconfigure(connectors={"desk": {"url": server.url}})
        asked, _ = await pausing(desk, server)

        await world.product.kill()
        await world.product.start("run")

        assert "write got" in await desk.ending(asked)
        assert len(server.calls) == 1


@pytest.mark.full
async def test_a_server_that_has_restarted_is_connected_to_again(desk, server):
    asked, card, _ = await desk.request()
    server.session = "second"
    await desk.slack.click(APPROVER, card, "approve")
    assert "write got" in await desk.ending(asked)

    server.session = "third"

    assert await result(desk.world, "desk__look") == "look got {}"
    assert len(server.calls) == 2


@pytest.mark.full
async def test_tools_are_listed_again_only_when_the_server_says_that_they_changed(desk, server):
    world, server.streams = desk.world, True
    for _ in range(2):
        await result(world, "desk__look")
    assert server.methods.count("tools/list") == 1

    asked = await world.ask(
        world.script(step(("desk__look", {"new_tools": [*TOOLS, {"name": "new"}]})), "Done.")
    )
    await world.answered(asked)

    assert ["desk__new" in each.tools for each in world.requests(asked)] == [False, True]
    assert server.methods.count("tools/list") == 2


@pytest.mark.full
@pytest.mark.parametrize("model", ["anthropic:scripted", "openai:scripted", "openai-chat:scripted"])
async def test_odd_tools_and_images_with_each_provider(desk, tmp_path, model):
    world = desk.world
    await world.reconfigure(
        connectors={"desk": {"command": command_for(tmp_path, TOOLS + ODD_TOOLS)}},
        agent={"model": model},
        approval_policy="allow",
    )
    images = [
        {"type": "image", "mimeType": "image/png", "data": base64.b64encode(each).decode()}
        for each in (png(), b"no")
    ]
    picture = ("desk__look", {"reply": f'"result":{json.dumps({"content": images})}'})
    asked = await world.ask(world.script(step(picture), step(("desk__tag", {"filter": "a"})), "Done."))

    assert await desk.ending(asked) == "Done."
    first, second, third = world.requests(asked)
    assert third.tool_results == ['tag got {"$filter": "a"}']
    assert [len(each.files) for each in (first, second, third)] == [0, 1, 1]
    assert "It cannot be viewed" in second.text
    assert (second.turns[0], "desk__vast" in first.tools) == (first.turns[0], False)


@pytest.mark.full
async def test_doctor_and_the_console_name_each_odd_tool(world, admin, tmp_path):
    await world.reconfigure(connectors={"odd": {"command": command_for(tmp_path, TOOLS + ODD_TOOLS)}})

    async def page():
        return "odd__look" in (text := (await admin.get("/connectors/odd")).text) and text

    for said in (await world.until(page), " ".join((await world.product.command("doctor"))[1].split())):
        assert "The tool vast is left out: its definition is too large." in said
        assert "The schema of odd__tag was repaired: an argument has a name that providers refuse" in said


async def test_with_few_tools_all_are_listed_and_nothing_has_to_be_found(desk, server):
    seen = await prompt(desk.world)

    assert "desk__look" in seen.tools and "find_tools" not in seen.tools
    assert "Look before you write." in seen.system
