"""The Home tab's way into the console, and what a member finds there."""

import re

import pytest

from lockstitch.identity.sign_in import digest
from tests.e2e.features.home.opening import change, open_home, press
from tests.support.console.visitor import Visitor, open_http
from tests.support.later import held, start_background


@pytest.fixture
async def browser(world):
    async with open_http() as http:
        yield Visitor(world.product, http)


async def get_link(world, user):
    await open_home(world, user)
    return (await press(world, user, "Sign in")).links["Open the console"]


async def sign_in(browser, link):
    page = await browser.request("POST", link)
    browser.csrf = re.search(r'data-csrf="(\w+)"', page.html)[1]
    return page


def links_of(world, user):
    query = "select 1 from tokens t join people p on p.id = t.person_id where p.slack_user_id = :user"
    return len(world.product.sql(f"{query} and t.kind = 'sign_in'", user=user))


async def test_a_link_is_made_on_a_click_survives_previews_and_works_once(world, browser):
    user = world.slack.add_user("<b>member")
    await open_home(world, user)
    assert links_of(world, user) == 0

    link = await get_link(world, user)
    assert "LOCKSTITCH_PUBLIC_URL" in world.slack.home(user).text
    for _ in range(2):
        assert "Continue as <b>member" in (await browser.get(link)).text
    assert (await browser.get("/")).status == 401

    assert "<b>member" in (await sign_in(browser, link)).text
    assert (await browser.post("/sign-out")).status == 401
    for method in ("GET", "POST"):
        page = await browser.request(method, link)
        assert page.status == 410 and "Home tab" in page.text
    assert (await open_home(world, user)).links == {}


async def test_a_link_expires(world, browser):
    link = await get_link(world, world.slack.add_user("slow"))
    world.product.sql(
        "update tokens set expires_at = datetime(expires_at, '-5 minutes') where digest = :digest",
        digest=digest(link.rpartition("/")[2]),
    )

    assert (await browser.request("POST", link)).status == 410


@pytest.mark.parametrize("fields", [{"deleted": True}, {"is_restricted": True}])
async def test_deactivation_or_demotion_ends_the_session_and_unused_links(world, browser, fields):
    user = world.slack.add_user("leaver")
    await sign_in(browser, await get_link(world, user))
    spare = await get_link(world, user)

    await change(world, user, **fields)

    assert (await browser.get("/")).status == 401
    assert (await browser.request("POST", spare)).status == 410


async def test_a_click_asks_slack_again_who_this_is(world):
    user = world.slack.add_user("demoted-unheard")
    await open_home(world, user)
    world.slack.users[user].guest = True

    assert "not for guests" in (await press(world, user, "Sign in")).text
    assert links_of(world, user) == 0


@pytest.mark.full
async def test_a_member_gets_nothing_of_an_admins_or_of_other_peoples(world, browser):
    work, finish = held()
    asked, run, _ = await start_background(world, work)
    [[answer]] = world.product.sql("select min(id) from answers")
    await sign_in(browser, await get_link(world, world.slack.add_user("ordinary")))
    async with open_http() as http:
        other = Visitor(world.product, http)
        await sign_in(other, await get_link(world, world.colleague))
        await (chat := await other.new_chat()).ask(world.script("For your eyes."))

    for path in ("/setup", "/setup/slack-account", "/agents/helper/test"):
        assert (await browser.get(path)).status == 403, path
    for path in ("/setup/model", "/setup/slack-account"):
        assert (await browser.post(path)).status == 403, path
    pages = [f"/answers/{answer}", f"/runs/{run}", f"/runs/{run}/events", chat.path, f"{chat.path}/events"]
    for path in (*pages, f"{chat.path}/earlier?through=1"):
        assert (await browser.get(path)).status == 404, path
    changes = [f"/answers/{answer}/feedback", f"/answers/{answer}/close", f"/runs/{run}/cancel"]
    changes += [f"{chat.path}/{action}" for action in ("messages", "stop", f"continue/{answer}")]
    for path in (*changes, "/chats/test_1_abcdefgh/messages"):
        assert (await browser.post(path, id="abcdefgh", text="Hello")).status == 404, path
    assert "question-" not in (await browser.get("/chats")).text

    finish()
    await world.shows(asked, "Here is the result.")
