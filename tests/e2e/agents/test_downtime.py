"""What triggers, forks and a shared context make of a time in which nothing was listening."""

import json
from datetime import timedelta

import pytest

from lockstitch.db.columns import now
from lockstitch.surfaces.slack.inbound.messages import time_ts
from slacksim import Say
from tests.support.world import unique

pytestmark = pytest.mark.full


def watcher(rule, more=""):
    return (
        '[agents.main]\ndefault = true\n[agents.watcher]\ncapabilities = ["slack"]\n'
        f"[[agents.watcher.triggers]]\nevent = \"message\"\nfilter = '{json.dumps(rule)}'\n{more}"
    )


async def say_earlier(world, text, **where):
    """Dated before the start, so that catching up has no cause to read that far for new messages."""
    return await world.say(text, ts=time_ts(now() - timedelta(minutes=2)), **where)


async def caught_up(world):
    await world.until(lambda: not world.product.sql("select slack_catch_up_from from workspaces")[0][0])
    await world.have_runs_end()


async def restart(world):
    scans = len(world.slack.calls_to("users.conversations"))
    await world.product.start()
    await world.until(lambda: len(world.slack.calls_to("users.conversations")) > scans)
    await caught_up(world)


async def test_filters_see_a_missed_message_as_its_event_would_have_shown_it(new_world):
    has_its_type = {"==": [{"var": "event.channel_type"}, {"var": "event.text"}]}
    world = await new_world(config=watcher({"and": [has_its_type, {"!": {"var": "event.thread_ts"}}]}))
    await world.product.start()
    await world.answered(await world.ask("Hello."))
    await world.product.kill()
    places = {
        "channel": world.channel,
        "group": world.slack.add_channel("private", private=True),
        "mpim": world.slack.add_channel("few", group_dm=True),
    }
    missed = {kind: await world.say(kind, channel=place, deliver=False) for kind, place in places.items()}
    missed["with a reply"] = await world.say("channel", deliver=False)
    await world.say("channel", under=missed["with a reply"], deliver=False)
    missed["edited"] = await world.say("chanel", deliver=False)
    await world.slack.edit(missed["edited"], "channel", deliver=False)

    await restart(world)

    assert {name: world.texts(each) for name, each in missed.items()} == {name: ["OK."] for name in missed}


async def test_a_deletion_leaves_a_shared_context_a_fork_and_a_triggers_run(new_world):
    world = await new_world(config=watcher({"in": ["wake", {"var": "event.text"}]}))
    await world.product.start()
    shared, plain, emptied = (world.slack.add_channel(name) for name in ("shared", "plain", "emptied"))
    await world.reconfigure(channels={each: {"context": "shared"} for each in (shared, emptied)})
    root = await say_earlier(world, "The root.", channel=plain)
    gone = {
        "far back": await say_earlier(world, unique("secret"), channel=shared),
        "the only one": await say_earlier(world, unique("secret"), channel=emptied),
        "forked": await say_earlier(world, unique("secret"), channel=plain),
        "shown to a run": await say_earlier(world, unique("secret"), under=root),
        "woke a run": await say_earlier(world, f"wake {unique('secret')}", under=root),
    }
    kept = [await say_earlier(world, unique("kept"), channel=each) for each in (shared, plain)]
    kept.append(await say_earlier(world, f"wake {unique('kept')}", under=root))
    await world.answered(await world.ask("fork Hello.", channel=plain))
    await world.have_runs_end()
    for _ in range(250):
        await say_earlier(world, "Chatter.", channel=shared, deliver=False)
    gone["on the first page"] = await say_earlier(world, unique("secret"), channel=shared)
    await world.slack.settled()
    texts = {name: message.text.encode() for name, message in gone.items()}
    assert all(text in world.stored_bytes() for text in texts.values())
    await world.product.kill()
    for message in gone.values():
        await world.slack.delete(message, deliver=False)

    await restart(world)

    assert [name for name, text in texts.items() if text in world.stored_bytes()] == []
    assert all(world.product.sql("select 1 from messages where text = :text", text=m.text) for m in kept)


async def test_a_thread_that_goes_on_first_loses_what_was_deleted_with_its_copies(new_world):
    rule = {
        "and": [{"in": ["wake", {"var": "event.text"}]}, {"==": [{"var": "event.channel_type"}, "channel"]}]
    }
    world = await new_world(config=watcher(rule))
    world.model.on(lambda request: "REQUEST or CHATTER" in request.system, Say("CHATTER"))
    await world.product.start()
    root = await say_earlier(world, f"{world.mention} Hello.")
    await world.answered(root)
    regretted = await say_earlier(world, f"wake {(secret := unique('secret'))}", under=root)
    await world.have_runs_end()
    await world.product.kill()
    await world.slack.delete(regretted, deliver=False)
    missed = await world.say("wake up", under=root, deliver=False)
    scan = world.slack.hold("users.conversations")
    await world.product.start()
    await scan.reached()

    await world.ask(world.script("Next."), under=root)

    await world.shows(root, "Next.")
    assert not world.product.sql("select 1 from messages where text like :text", text=f"%{secret}%")
    assert world.product.sql("select 1 from runs where wake_id like :id", id=f"%/{missed.ts}/%")
    scan.release()


async def test_a_reaction_on_a_missed_message_wakes_its_trigger_once(new_world):
    config = watcher({"==": [{"var": "event.reaction"}, "ticket"]}).replace('"message"', '"reaction_added"')
    world = await new_world(config=config)
    await world.product.start()
    await world.product.kill()
    missed, other = [await world.say(text, deliver=False) for text in ("It is broken.", "Lunch?")]
    for user in (world.asker, world.colleague):
        await world.slack.react(user, missed, "ticket", deliver=False)
    await world.slack.react(world.asker, other, "pizza", deliver=False)

    for _ in range(2):
        await restart(world)
        await world.product.kill()

    assert (world.texts(missed), world.texts(other)) == (["OK."], [])
