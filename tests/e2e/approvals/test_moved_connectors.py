"""An approval holds only for the server that its connector led to when it was asked for."""

import sys

import pytest

from lockstitch.config.applying import apply_config
from lockstitch.config.schema import ConfigFile
from tests.support.desk import APPROVER, SERVER

pytestmark = pytest.mark.full


def desk_at(folder, **more):
    return {"desk": {"command": [sys.executable, str(SERVER), str(folder)], **more}}


async def test_a_card_expires_when_its_connector_moves_and_for_no_other_change(desk, tmp_path):
    world = desk.world
    asked, card, key = await desk.request()
    await world.reconfigure(connectors=desk_at(desk.folder, description="Tickets.", pass_env=["HOME"]))
    await desk.slack.click(APPROVER, card, "approve")
    assert await desk.ending(asked) == f"Told: write done for {key}"

    asked, card, _ = await desk.request()
    seen = card.snapshot()
    await world.reconfigure(connectors=desk_at(tmp_path))
    await desk.shows(card, "Expired")
    assert "settled already" in await desk.refusal(APPROVER, seen)
    await desk.ending(asked)
    assert not (tmp_path / "ledger").exists()

    asked, card, key = await desk.request()
    await desk.slack.click(APPROVER, card, "approve")
    await desk.ending(asked)
    assert key in (tmp_path / "ledger").read_text()


async def test_an_approval_for_the_thread_does_not_follow_it(desk, tmp_path):
    for_thread = {"tools": {"desk__write": {"approve_for_thread": True}}}
    await desk.world.reconfigure(agent=for_thread)
    asked, card, _ = await desk.request()
    await desk.slack.click(APPROVER, card, "approve_for_thread")
    await desk.ending(asked)

    await desk.world.reconfigure(agent=for_thread, connectors=desk_at(tmp_path))
    await desk.request(under=asked)
    assert not (tmp_path / "ledger").exists()


async def test_a_call_that_was_approved_before_a_kill_does_not_follow_it(new_desk, database_url, tmp_path):
    desk = await new_desk(DATABASE_URL=database_url)
    product, elsewhere = desk.world.product, tmp_path / "elsewhere"
    elsewhere.mkdir()
    await product.start(fault="after_verdict")
    asked, card, key = await desk.request()
    await desk.slack.click(APPROVER, card, "approve")
    await product.died()
    assert product.sql("select state from requests") == [("approved",)]

    await desk.world.in_database(apply_config, 1, ConfigFile(connectors=desk_at(elsewhere)))
    await product.start("run")

    await desk.shows(card, "It was not run after all.")
    await desk.ending(asked)
    assert not (elsewhere / "ledger").exists() and desk.effects(key) == []
