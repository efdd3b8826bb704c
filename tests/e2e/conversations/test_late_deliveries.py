"""Slack resends an event that failed a minute later, so a thread's messages can come in any order."""

import itertools

import pytest

from tests.support.world import unique


async def deliver(world, message):
    world.slack.announce(message, ("message", "app_mention"))
    await world.slack.settled()


async def test_a_follow_up_that_a_later_one_overtook_is_answered_once(world):
    await world.answered(root := await world.ask(world.script("First.")))
    late = await world.say(world.script("Late."), under=root, deliver=False)
    prompt = await world.say(world.script("Prompt."), under=root)
    await world.answered(root, 2)
    assert late.text in world.requests(prompt)[0].text

    await deliver(world, late)
    await world.answered(root, 3)
    await deliver(world, late)

    assert [reply.text for reply in await world.answered(root, 3)] == ["First.", "Prompt.", "Late."]


@pytest.mark.full
@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[1:], ids=str)
async def test_a_mention_a_follow_up_and_a_second_mention_are_each_asked_once_in_any_order(world, order):
    words = [unique("question") for _ in range(3)]
    root = await world.ask(words[0], deliver=False)
    messages = [
        root,
        await world.say(words[1], under=root, deliver=False),
        await world.ask(words[2], under=root, deliver=False),
    ]
    for count, index in enumerate(order, 1):
        await deliver(world, messages[index])
        if order[:count] != (1,):  # Until a mention comes, the thread has no workflow.
            await world.idle(root)

    assert [len(world.requests(word)) for word in words] == [1, 1, 1]


@pytest.mark.full
async def test_a_reply_that_overtook_its_mention_is_looked_for_until_slack_gives_it(world):
    root = await world.ask(world.script("First."), deliver=False)
    follow_up = await world.say(unique("question"), under=root)
    await world.slack.settled()
    assert follow_up.text.encode() not in world.stored_bytes()
    world.slack.fail("conversations.replies", status=503)

    await deliver(world, root)

    await world.answered(root)
    assert len(world.requests(follow_up)) == 1


async def test_what_was_said_before_the_first_mention_stays_context_however_late_it_comes(world):
    root = await world.say("The root.")
    before = await world.say(unique("question"), under=root, deliver=False)
    await world.answered(await world.ask(world.script("Only this."), under=root))

    await deliver(world, before)

    assert [reply.text for reply in await world.answered(root)] == ["Only this."]


async def test_an_edit_that_adds_the_mention_makes_no_follow_ups_of_what_was_said_since(world):
    root, question = await world.say("The root."), world.script("Only this.")
    chatter = await world.say(unique("question"), under=root)
    await world.slack.settled()

    await world.slack.edit(root, f"{world.mention} {question}")

    assert [reply.text for reply in await world.answered(root)] == ["Only this."]
    assert world.requests(chatter) == []
