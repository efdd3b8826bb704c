"""The workspace's pause."""

import pytest

from lockstitch.conversations.pausing import set_paused
from lockstitch.conversations.queue import HELD_DROPPED, PAUSED
from slacksim import Say
from tests.support.desk import APPROVER
from tests.support.later import held, run_card, start_background
from tests.support.world import is_judgement


async def test_new_summons_are_refused_while_replies_wait_and_running_answers_finish(desk, world):
    asked, release = await world.begin()
    approval, card, key = await desk.request()
    await world.in_database(set_paused, 1, True)

    refused = await world.ask(world.script("Never."))
    await world.until(lambda: world.notes(world.asker) == [PAUSED])
    await world.ask(world.script("One."), under=asked)
    chatter = world.script("Two.")
    world.model.on(lambda request: is_judgement(request) and chatter in request.text, Say("REQUEST"))
    release()
    await world.slack.click(APPROVER, card, "approve")
    assert await desk.ending(approval) == f"Told: write done for {key}"
    await world.idle(asked, "held")
    await world.say(chatter, user=world.colleague, under=asked)
    await world.idle(asked, "held")
    assert world.texts(asked) == ["First half, second half."]
    assert not any(chatter in request.text for request in world.model.requests)

    await world.in_database(set_paused, 1, False)

    assert [reply.text for reply in await world.answered(asked, 3)][1:] == ["One.", "Two."]
    assert world.replies(refused) == []


async def test_stop_drops_what_a_pause_holds(world):
    asked = await world.ask(world.script("Hello."))
    await world.answered(asked)
    await world.in_database(set_paused, 1, True)
    reply = await world.ask(world.script("Never."), under=asked)
    await world.until(lambda: reply.reactions)

    await world.say("stop", under=asked)
    await world.until(lambda: world.notes(world.asker) == [HELD_DROPPED] and not reply.reactions)
    await world.in_database(set_paused, 1, False)

    await world.answered(asked, 1)


@pytest.mark.full
async def test_a_queued_background_task_and_a_report_wait_for_the_pause_to_end(world):
    work, finish = held()
    first, first_run, _ = await start_background(world, work)
    second, _, instructions = await start_background(world, "Second.")
    await world.answered(second)
    await run_card(world, first, first_run, "Running")
    await world.in_database(set_paused, 1, True)

    finish()
    await run_card(world, first, first_run, "Done")
    await world.idle(first, "held")
    await world.until(lambda: not world.product.sql("select 1 from wakes"))
    assert world.requests(instructions) == []

    await world.in_database(set_paused, 1, False)
    await world.answered(first, 2)
    await world.answered(second, 2)
