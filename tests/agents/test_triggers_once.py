"""A message that woke an agent does not wake one again, however it comes back."""

import pytest

from lockstitch.access.sign_in import installer
from lockstitch.conversations.closing import close_conversation
from slacksim import Say
from tests.agents.test_triggers import all_is_done, recipe
from tests.support.world import unique


@pytest.fixture
def watch(world, add_agent):
    async def add(trigger):
        handle = await add_agent(capabilities=["slack"], triggers=[trigger])
        world.model.on(lambda request: f"You are {handle}." in request.system, Say("Woken."))

    return add


async def woken(world, root):
    await world.shows(root, "Woken.")
    await all_is_done(world)


def stored(world, message):
    query = "select state, text from messages where external_id = :ts and channel = :channel"
    return [tuple(row) for row in world.product.sql(query, ts=message.ts, channel=message.channel)]


async def test_an_edit_does_not_hand_a_taken_message_to_the_default_agent(world, watch):
    await watch({"event": "message", "filter": '{"==": [{"var": "event.text"}, "Help pls"]}'})
    asked = await world.say("Help pls", channel=world.slack.dm(world.slack.add_user(unique("member"))))
    await woken(world, asked)

    await world.slack.edit(asked, "Help please")
    await world.slack.settled()

    assert stored(world, asked) == []


async def test_an_edit_of_the_reply_that_woke_it_is_no_follow_up(world, watch):
    root = await world.say("Root.")
    await world.slack.settled()
    await watch(recipe("Replies in threads") | {"auto_archive": False})
    reply = await world.say("Help pls", under=root)
    await woken(world, root)

    await world.slack.edit(reply, "Help please")
    await world.slack.settled()

    assert stored(world, reply) == []


async def test_a_message_that_comes_after_its_deletion_wakes_nobody(world, watch):
    await watch({"event": "message"})
    message = await world.say(secret := unique("secret"), deliver=False)
    late = {**world.slack.wire_message(message), "channel": message.channel, "channel_type": "channel"}
    await world.slack.delete(message)
    await world.slack.settled()

    await world.slack.send_event({**late, "type": "message", "event_ts": message.ts})
    await world.slack.settled()

    assert stored(world, message) == [("deleted", "")]
    assert not world.product.sql("select id from messages where text = :text", text=secret)


async def test_a_late_delivery_leaves_a_closed_run_closed(world, watch):
    await watch({"event": "message"})
    message = await world.say("Help")
    await woken(world, message)
    here = "select id, closed_through from conversations where origin = 'trigger' and channel = :channel"
    [[number, _]] = world.product.sql(here, channel=message.channel)
    await world.in_database(lambda tx: close_conversation(tx, number, installer(tx, 1)))
    await world.until(lambda: world.product.sql(here, channel=message.channel)[0][1])

    await world.slack.redeliver(message.deliveries[0])
    await world.slack.settled()

    assert "IntegrityError" not in world.product.log
    assert world.texts(message).count("Woken.") == 1
