"""Workspaces that install the app by OAuth, from the first to one that leaves."""

import json
import re

import aiohttp
import pytest

from tests.e2e.workspaces.hosting import hosting_world
from tests.support.tools import result
from tests.support.world import World

pytestmark = pytest.mark.full

INSTALL, SIGN_IN = "/slack/install", "/slack/sign-in"


def admins(product):
    query = "select w.slack_team_id, p.name from people p join workspaces w on w.id = p.workspace_id "
    return product.sql(query + "where p.is_admin order by p.id")


async def test_only_those_with_leave_install_and_whoever_does_is_the_first_admin(new_world, browser, stack):
    world = await hosting_world(new_world)
    slack, product = world.slack, world.product
    other = await stack.enter_async_context(slack.another_workspace("T0OTHER", "Other <b>Inc</b>"))
    founder, deputy, guest = (
        other.add_user("founder"),
        other.add_user("deputy"),
        other.add_user("g", guest=True),
    )
    await product.start()
    operator, stranger = await (await browser(product)).sign_in(product.sign_in_link), await browser(product)

    assert "ask whoever runs it for an install link" in (await stranger.get(INSTALL)).text
    assert (await stranger.get(f"{INSTALL}?link=guessed")).status == 410
    assert "Connect your own workspace" in (await operator.post("/workspaces/links", label="Early")).text
    assert "Add to Slack" in (await operator.get("/setup")).text

    back = await operator.leave(INSTALL, slack, world.asker)
    assert (await stranger.get(back)).status == 410
    assert (await operator.get(re.sub(r"state=\w", "state=x", back))).status == 410
    product.sql("update slack_trips set expires_at = '2020-01-01 00:00:00'")
    assert (await operator.get(back)).status == 410
    assert not slack.calls_to("oauth.v2.access")
    assert "cancelled" in (await operator.go(INSTALL, slack, world.asker, allow=False)).text
    assert (
        "choose one of its workspaces" in (await operator.go(INSTALL, slack, world.asker, org_wide=True)).text
    )
    slack.fail("oauth.v2.access", "bad_client_secret")
    assert "Check SLACK_CLIENT_ID" in (await operator.go(INSTALL, slack, world.asker)).text
    assert admins(product) == [(None, "Admin")]

    back = await operator.leave(INSTALL, slack, world.asker)
    assert "in Simulated workspace, over HTTP" in (await operator.get(back)).text
    assert (await operator.get(back)).status == 410
    assert admins(product) == [("T0SIM", "asker")]
    await world.answered(await world.ask(world.script("At home.")))
    assert json.loads((await product.get("/readyz"))[1])["slack"] == "ok"
    assert "belongs to Simulated workspace" in (await operator.go(INSTALL, other, founder)).text

    withdrawn = await stranger.leave(await operator.install_link(), other, founder)
    await operator.post("/workspaces/links/1/withdraw")
    assert (await stranger.get(withdrawn)).status == 410
    link = await operator.install_link()
    assert "Only a full member" in (await stranger.go(link, other, guest)).text
    assert admins(product) == [("T0SIM", "asker")]

    await product.kill()
    await product.start(fault="after_install_granted")
    back = await stranger.leave(link, other, founder)
    with pytest.raises(aiohttp.ClientError):
        await stranger.get(back)
    await product.died()
    await product.start()
    page = await stranger.go(link, other, founder)
    assert ("in Other <b>Inc</b>, over HTTP" in page.text, "<b>" in page.html) == (True, False)
    assert (await stranger.get(link)).status == 410
    assert (await stranger.get("/workspaces")).status == 403
    assert (await stranger.post("/setup/slack", bot_token="xoxb-1", app_token="xapp-1")).status == 409

    latecomer = await browser(product)
    again = await latecomer.go(await operator.install_link(trusted="on"), other, deputy)
    assert "its admins are as they were" in again.text
    assert (await latecomer.get("/")).status == 401
    assert admins(product) == [("T0SIM", "asker"), ("T0OTHER", "founder")]
    assert "T0OTHER Confined" in (await operator.get("/workspaces")).text

    await stranger.post("/setup/slack/disconnect")
    assert "only its admins" in (await latecomer.go(await operator.install_link(), other, deputy)).text
    assert "Connected" in (await operator.get("/setup")).text
    assert "over HTTP" in (await stranger.go(f"{INSTALL}?emails=true", other, founder)).text
    assert (await stranger.post("/members/access", access="invited")).status == 200
    assert product.sql("select is_by_invitation from workspaces order by id") == [(False,), (True,)]
    for secret in (slack.bot_token, other.bot_token, slack.client_secret, link.partition("=")[2]):
        assert secret.encode() not in world.stored_bytes() and secret not in product.log


async def test_two_workspaces_keep_their_own_words_keys_and_troubles(new_world, browser, stack):
    world = await hosting_world(new_world, HOOK_SECRET="hook-secret")
    slack, product = world.slack, world.product
    other = await stack.enter_async_context(slack.another_workspace("T0OTHER", "Other"))
    theirs = World(other, world.model, product)
    await product.start()
    operator, founder = await (await browser(product)).sign_in(product.sign_in_link), await browser(product)
    await operator.go(INSTALL, slack, world.asker)
    _, link = await product.command("workspaces", "link", "Other")
    await founder.go(link.strip(), other, theirs.asker)

    unpaid = await theirs.ask(world.script("On the host's key."))
    await theirs.until(lambda: theirs.texts(unpaid), unpaid)
    await theirs.idle(unpaid)
    for provider, key in (("openai-chat", "key"), ("openai", "")):
        own = {"provider": provider, "model": "scripted", "key": key, "address": world.model.openai_url}
        assert (await founder.post("/setup/model", **own)).status == 422
    assert world.model.requests == []

    assert await product.command("workspaces", "trust", "other") == (0, "other is trusted.\n")
    await result(world, "remember", {"text": "The launch is in May."})
    await result(theirs, "remember", {"text": "The launch is in June."})
    recalled = [await result(each, "recall", {"query": "launch"}) for each in (world, theirs)]
    assert [("May" in each, "June" in each) for each in recalled] == [(True, False), (False, True)]
    pages = [await each.get("/conversations?whose=all") for each in (operator, founder)]
    assert ["Temporal UI" in each.text for each in pages] == [True, False]
    _, notes = await product.command("--workspace", "T0OTHER", "memory", "list")
    assert ("May" in notes, "June" in notes) == (False, True)
    code, said = await product.command("--workspace", "nowhere", "pause")
    assert (code, "No workspace is called 'nowhere'" in said) == (1, True)

    await product.kill()
    for each in (slack, other):
        each.retry_delays = ()
    missed = [await each.ask(world.script("Found later.")) for each in (world, theirs)]
    await slack.settled(), await other.settled()
    await product.start()
    await world.answered(missed[0]), await theirs.answered(missed[1])

    other.uninstall()
    await world.until(lambda: product.sql("select 1 from workspaces where slack_outage = 'uninstalled'"))
    assert product.sql("select text from notes") == [("The launch is in May.",)]
    assert json.loads((await product.get("/readyz"))[1])["slack"] == "ok"
    await world.answered(await world.ask(world.script("Still here.")))
    _, report = await product.command("doctor")
    assert "installed by OAuth" in report and "Also here: Other. The Slack app was uninstalled" in report

    returning = await browser(product)
    assert (await returning.go(SIGN_IN, other, theirs.colleague)).status == 502
    assert (await returning.go(SIGN_IN, other, theirs.asker)).status == 200
    await returning.go(INSTALL, other, theirs.asker)
    await theirs.answered(await theirs.ask(world.script("Back again.")))
    assert admins(product) == [("T0SIM", "asker"), ("T0OTHER", "asker")]
    theirs.assert_nothing_went_wrong()


async def test_an_app_without_the_agent_view_is_never_asked_for_its_scopes(new_world, browser, stack):
    world = await hosting_world(new_world)
    slack, product = world.slack, world.product
    other = await stack.enter_async_context(slack.another_workspace("T0OTHER", "Other"))
    slack.scopes, other.scopes = set(), set()
    await product.start()
    operator = await (await browser(product)).sign_in(product.sign_in_link)
    plain = re.search(r'href="([^"]+)">add it without the agent view', (await operator.get("/setup")).html)[1]

    assert "lacks" not in (await operator.go(plain, slack, world.asker)).text
    await operator.go(INSTALL, slack, world.asker)
    await (await browser(product)).go(await operator.install_link(), other, other.add_user("founder"))

    assert slack.scopes == other.scopes
    assert "chat:write" in slack.scopes and not {"assistant:write", "search:read.public"} & slack.scopes
