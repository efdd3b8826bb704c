"""Slack's planned refreshes of a socket, its failures, and a second installation on one app."""

import pytest

from tests.support.product import Product


async def scanned(world):
    await world.until(
        lambda: not world.product.sql("select 1 from workspaces where slack_catch_up_from is not null")
    )
    return len(world.slack.calls_to("users.conversations"))


async def reconnected(world, disturb):
    opened = world.slack.sockets.opened
    await disturb()
    await world.until(lambda: world.slack.sockets.opened > opened)
    await world.answered(await world.ask(world.script("Still here.")))


@pytest.mark.full
async def test_a_planned_refresh_loses_nothing_and_only_a_gap_is_scanned(new_world):
    world = await new_world()
    slack = world.slack
    slack.retry_delays = ()
    await world.product.start()
    scans = await scanned(world)

    reopening = slack.hold("apps.connections.open")
    await slack.refresh_sockets("warning")
    await reopening.reached()
    meanwhile = await world.ask(world.script("On the old one."))
    await slack.settled()
    assert all(each.acked for each in meanwhile.deliveries)

    async def release():
        reopening.release()

    await reconnected(world, release)
    await world.answered(meanwhile)
    await reconnected(world, slack.refresh_sockets)
    assert await scanned(world) == scans
    assert "Slack counts" not in world.product.log

    reopening = slack.hold("apps.connections.open")
    await slack.refresh_sockets()
    await reopening.reached()
    await slack.drop_sockets()
    missed = await world.ask(world.script("Found by the scan."))
    await slack.settled()
    await reconnected(world, release)
    assert [reply.text for reply in await world.answered(missed)] == ["Found by the scan."]


@pytest.mark.full
async def test_an_address_that_gives_no_hello_is_replaced(new_world):
    world = await new_world()
    sockets = world.slack.sockets
    issued, issue = [], sockets.issue_ticket
    sockets.issue_ticket = lambda: issued.append(issue()) or issued[-1]
    await world.product.start()
    spent = [issued[-1]]
    sockets.issue_ticket = lambda: spent.pop() if spent else issue()

    await world.slack.drop_sockets()
    asked = await world.ask(world.script("Heard in the end."))

    assert [reply.text for reply in await world.answered(asked)] == ["Heard in the end."]
    assert "socket could not be opened" in world.product.log and "ticket" not in world.product.log


@pytest.mark.full
async def test_a_second_installation_on_one_app_is_named(new_world, tmp_path, temporal_program):
    world = await new_world()
    await world.product.start()
    shared = {name: value for name, value in world.product.environment.items() if name.startswith("SLACK_")}
    second = Product(tmp_path, temporal_program, **shared)
    try:
        await second.start()

        assert "WARNING api.slack.listener: Slack counts 1 more connection to this app" in second.log
        assert "Slack counts" not in world.product.log
    finally:
        await second.kill()
