"""Revert in the web chat, and a script's calls in the log."""

import re

import pytest
from playwright.async_api import expect

from tests.support.console.visitor import link_for
from tests.support.console.web_channel import create_channel, named
from tests.support.tools import attempts, step
from tests.support.world import unique

pytestmark = pytest.mark.full
REMOVING = attempts(
    ("create_table", {"table": "t", "fields": {"n": "number"}}),
    ("save", {"table": "t", "records": [{"n": 1}, {"n": 2}]}),
    ("remove", {"table": "t", "ids": [1, 2]}),
    ("draw_chart", {"kind": "pie", "title": "Left", "labels": ["a"], "series": [{"values": [1]}]}),
)


def rows(world):
    return world.product.sql("select row_count from data_tables order by id desc limit 1")[0][0]


async def test_revert_is_a_button_under_the_answer(world, page):
    await page.goto(link_for(world.product))
    await page.get_by_role("textbox", name="Message").fill(
        world.script(step(("run_code", {"code": REMOVING})), "Done.")
    )
    await page.keyboard.press("Enter")
    await expect(page.locator("#finished .undoable")).to_contain_text("Removed 2 rows from t.")
    await expect(page.get_by_role("img", name="Left")).to_be_visible()
    assert rows(world) == 0

    await page.get_by_role("button", name="Revert").click()

    await expect(page.locator(".undoable")).to_contain_text("reverted that")
    assert rows(world) == 2
    await page.reload()
    await expect(page.locator(".undoable")).to_have_text("Removed 2 rows from t, which was reverted.")
    await page.get_by_title("Open this answer's log").click()
    await page.get_by_text("4 calls that the script made").click()
    await expect(page.locator(".call .call code")).to_have_text(
        ["create_table", "save", "remove", "draw_chart"]
    )


async def test_only_its_owner_reverts_and_only_once(world, member, chat, sign_in):
    await chat.ask(world.script(step(("run_code", {"code": REMOVING})), "Done."))
    [address] = re.findall(r"/removals/\d+/revert", (await chat.page()).html)

    assert (await (await sign_in(world.product, admin=True)).post(address)).status == 409
    assert rows(world) == 0
    assert (await member.post(address)).status == 200
    again = await member.post(address)
    assert (again.status, "already reverted this" in again.text, rows(world)) == (409, True, 2)


async def test_in_a_web_channels_thread_revert_is_for_whoever_asked(world, sign_in):
    asker, other = [await named(sign_in, world.product, unique("Member")) for _ in range(2)]
    channel = await create_channel(asker, other)
    thread = await channel.ask(world.script(step(("run_code", {"code": REMOVING})), "Done."))
    [address] = re.findall(r"/removals/\d+/revert", (await thread.showing("Removed 2 rows from t.")).html)

    assert address not in (await thread.seen_by(other).showing("Done.")).html
    assert ((await other.post(address)).status, rows(world)) == (409, 0)
    assert ((await asker.post(address)).status, rows(world)) == (200, 2)
    assert address not in (await thread.showing("which was reverted")).html
