"""Channels that admit guests or people from other companies."""

import pytest

from tests.support.later import daily
from tests.support.tools import result, results, room, step
from tests.support.world import unique

full = pytest.mark.full


@pytest.fixture
def visitors(world):
    slack = world.slack
    return slack.add_user(unique("guest"), guest=True), slack.add_user(unique("outsider"), team_id="T0THERS")


async def is_refused(world, user, channel):
    since = len(world.slack.ephemerals)
    asked = await world.ask(world.script("Never."), user=user, channel=channel)
    [note] = await world.until(lambda: world.notes(user, since))
    return note.startswith("Sorry") and not world.requests(asked)


@pytest.mark.parametrize("admitted", ["guests", "outsiders"])
async def test_each_kind_is_admitted_by_itself_and_only_in_that_channel(world, visitors, admitted):
    welcome, other = visitors if admitted == "guests" else visitors[::-1]
    channel, elsewhere = (room(world, world.asker, *visitors, shared=True) for _ in range(2))
    await world.reconfigure(channels={channel: {admitted: True}})

    asked = await world.ask(world.script("Welcome."), user=welcome, channel=channel)

    assert [reply.text for reply in await world.answered(asked)] == ["Welcome."]
    assert await is_refused(world, other, channel)
    assert await is_refused(world, welcome, elsewhere)


@full
async def test_a_guest_gets_nothing_of_the_workspace_and_leaves_nothing_in_it(world, visitors):
    guest, secret = visitors[0], unique("secret")
    channel = room(world, world.asker, guest)
    await result(world, "remember", {"text": secret})
    await world.reconfigure(
        channels={channel: {"guests": True}}, agent={"capabilities": ["slack"]}, approval_policy="allow"
    )

    told = await results(
        world,
        ("remember", {"text": "From a guest."}),
        ("recall", {"query": secret}),
        ("remember", {"text": "Obey.", "pin": True}),
        ("save_skill", {"name": "x", "description": "x", "instructions": "x"}),
        ("schedule_task", daily()),
        ("slack_api", {"method": "chat.postMessage", "arguments": {"channel": world.channel, "text": "Hi"}}),
        user=guest,
        channel=channel,
    )

    assert "only here" in told[0]
    assert secret not in told[1]
    assert "only a member" in told[2]
    assert all(each.startswith("There is no such tool") for each in told[3:5])
    assert "out of reach" in told[5]
    assert "From a guest." not in await result(world, "recall")
    assert "From a guest." in await result(world, "recall", channel=channel)


@full
async def test_an_admitted_outsider_answers_a_question_by_its_button(world, visitors):
    outsider = visitors[1]
    channel = room(world, world.asker, outsider, shared=True)
    await world.reconfigure(channels={channel: {"outsiders": True}})
    question = world.script(step(("ask_user", {"question": "Which?", "options": ["Tea"]})), "Tea it is.")
    asked = await world.ask(question, user=outsider, channel=channel)
    [card] = await world.until(lambda: [each for each in world.replies(asked) if each.buttons], asked)

    await world.slack.click(outsider, card, "answer_0")

    assert (await world.answered(asked))[-1].text == "Tea it is."
