"""Work for later, on the web."""

import re
from contextlib import asynccontextmanager

import pytest
from sqlalchemy import update

from lockstitch.conversations.models import Message
from slacksim import Call, Say
from tests.support.console.visitor import Screen
from tests.support.desk import told
from tests.support.later import Task, held, is_report, run_card, start_background
from tests.support.tools import room


async def shows(world, visitor, path, words):
    async def check():
        return words in (await visitor.get(path)).text

    await world.until(check)


async def test_a_tasks_page_opens_only_to_those_of_its_conversation(world, sign_in):
    work, finish = held("<script>Found</script> 42.")
    asked, run, instructions = await start_background(world, work)
    second, queued, _ = await start_background(world, "Never.")
    owner = await sign_in(world.product, slack_user=world.asker)
    stranger, admin = await sign_in(world.product), await sign_in(world.product, admin=True)

    await shows(world, owner, f"/runs/{run}", "Running")
    assert f"Waiting for background task {run}" in (await owner.get(f"/runs/{queued}")).text
    for path in (f"/runs/{run}", f"/runs/{run}/events", "/runs/99999"):
        assert (await stranger.get(path)).status == 404
    assert (await stranger.post(f"/runs/{queued}/cancel")).status == 404
    assert f"/workflows/background%2F{run}" in (await admin.get(f"/runs/{run}")).html
    figures = (await admin.get(f"/runs/{run}")).text
    assert ("Running" in figures, instructions in figures, "research" in figures) == (True, False, False)

    assert (await owner.post(f"/runs/{queued}/cancel")).status == 200
    await run_card(world, second, queued, "Cancelled")
    finish()
    await world.answered(asked, 2)
    page = await owner.get(f"/runs/{run}")
    assert ("<script>Found</script> 42." in page.text, "<script>Found" in page.html) == (True, False)


@asynccontextmanager
async def watching(visitor, run):
    async with visitor.http.get(f"{visitor.product.url}/runs/{run}/events") as response:
        yield Screen(response, ["run"])


@pytest.mark.full
async def test_an_open_page_asks_slack_once_who_is_in_a_private_channel(world, sign_in):
    (work, finish), private = held(), room(world, private=True)
    asked, run, instructions = await start_background(world, work, channel=private)
    owner = await sign_in(world.product, slack_user=world.asker)
    await world.until(lambda: world.requests(instructions))

    def times_asked():
        return sum(private in str(call) for call in world.slack.calls_to("conversations.members"))

    before = times_asked()
    async with watching(owner, run) as screen:
        await screen.shows(instructions)
        changed = update(Message).filter_by(text=instructions).values(text=f"{instructions} And more.")
        await world.in_database(lambda tx: tx.execute(changed))
        await screen.shows("And more.")
    assert times_asked() - before == 1
    finish()
    await world.answered(asked, 2)


@pytest.mark.full
async def test_a_queued_tasks_open_page_follows_the_queue(world, sign_in):
    (work, finish), (more_work, finish_more) = held(), held()
    _, first, _ = await start_background(world, work)
    _, second, _ = await start_background(world, more_work)
    asked, third, _ = await start_background(world, "Last.")

    async with watching(await sign_in(world.product, slack_user=world.asker), third) as screen:
        await screen.shows(f"Waiting for background task {first} ")
        finish()
        await screen.shows(f"Waiting for background task {second} ")
        finish_more()
        await screen.shows("Last.")
    await world.answered(asked, 2)


@pytest.mark.full
async def test_a_web_chat_gets_its_tasks_result_and_picks_work_up(world, member, chat):
    world.model.on(lambda request: is_report(request, "Count the web"), Say("Here is the result."))
    calls = [
        Call("start_background_task", {"name": "Count the web", "instructions": world.script("Found 42.")}),
        Call("resume_later", {"note": world.script("Picked up."), "minutes": 600}),
    ]
    question = world.script(Say(calls=calls), told)
    await chat.send(question)

    async with chat.watch() as screen:
        await screen.shows("Here is the result.")
        await Task(world, int(re.search(r"Saved as task (\d+)", screen.text)[1]), "", "", "").fall_due()
        await screen.shows("Picked up.")
        await screen.settles()

    assert "schedule_task" in world.requests(question)[0].tools
    assert "Found 42." not in screen.text
    [link] = re.findall(r'href="(/runs/\d+)"', screen.html)
    assert "Found 42." in (await member.get(link)).text
