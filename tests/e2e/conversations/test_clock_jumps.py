"""A host whose clock was a month ahead for a while."""

from glob import glob

import pytest

from tests.e2e.conversations.test_sockets import scanned

FAKETIME = glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
pytestmark = [pytest.mark.full, pytest.mark.skipif(not FAKETIME, reason="libfaketime is not installed")]


@pytest.fixture
async def world(new_world, tmp_path, database_url):
    """Its clock is set by writing an offset to `world.clock`."""
    clock = tmp_path / "clock"
    clock.write_text("+0")
    faked = {"FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_CACHE_DURATION": "1"}
    world = await new_world(
        LD_PRELOAD=FAKETIME[0], FAKETIME_DONT_FAKE_MONOTONIC="1", DATABASE_URL=database_url, **faked
    )
    world.clock, world.slack.retry_delays = clock, ()
    return world


async def test_after_one_start_a_month_ahead_nothing_is_missed_or_doubled(world):
    product, slack = world.product, world.slack
    await product.start()
    before = await world.ask(world.script("Before."))
    await world.answered(before)
    await product.kill()
    missed = [await world.ask(world.script("Missed."))]
    await slack.settled()
    world.clock.write_text("+30d")
    await product.start()
    assert "minutes ahead of Slack's" in product.log
    await scanned(world)
    ahead = await world.ask(world.script("Ahead."), user=world.colleague)
    await world.answered(ahead)
    await product.kill()

    world.clock.write_text("+0")
    missed.append(await world.ask(world.script("Missed.")))
    await slack.settled()
    slack.users[world.colleague].guest = True
    await product.start()

    for asked in missed:
        assert [reply.text for reply in await world.answered(asked)] == ["Missed."]
    await scanned(world)
    assert (world.texts(before), world.texts(ahead)) == (["Before."], ["Ahead."])
    await world.ask("As a guest.", user=world.colleague)
    await world.until(lambda: "not for guests" in str(world.notes(world.colleague)))
    await world.begin(under=ahead)
    await world.say("stop", under=ahead)
    await world.shows(ahead, "Stopped")


@pytest.mark.parametrize("database_url", [None])
async def test_a_first_start_a_month_ahead_recovers_when_the_clock_is_put_right(world):
    world.clock.write_text("+30d")
    await world.product.start()
    missed = await world.ask(world.script("Missed."), deliver=False)

    world.clock.write_text("+0")

    assert [reply.text for reply in await world.answered(missed)] == ["Missed."]
