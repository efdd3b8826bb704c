from pathlib import Path

import pytest

from api.console.hosts import is_our_host
from lockstitch.config.environment import Environment
from tests.support.console.visitor import NO_MODEL_OR_SLACK, Visitor, link_for


async def test_a_link_works_once(world, visit):
    link = link_for(world.product)
    first, second = await visit(world.product), await visit(world.product)

    cookie = (await first.get(link, allow_redirects=False)).headers["set-cookie"]
    refused = await second.get(link)

    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert refused.status == 410 and "lockstitch sign-in" in refused.text
    assert (await second.get("/")).status == 401
    assert "What can I help with?" in (await first.get(link)).text


async def test_an_expired_or_wrong_link_signs_nobody_in(world, visit):
    stranger = await visit(world.product)
    for link in (link_for(world.product, expires="2001-01-01 00:00:00"), "/sign-in/wrong", "/sign-in/%00%ff"):
        assert (await stranger.get(link)).status == 410
    assert (await stranger.get("/")).status == 401


async def test_nothing_opens_without_a_session(world, visit):
    stranger = await visit(world.product)
    for path in ("/", "/setup", "/answers/1", "/models/x", "/chats/abcdefgh/events", "/nowhere"):
        page = await stranger.get(path)
        assert (page.status, "Sign in to Lockstitch" in page.text) == (401, True), path
    for method, path in (("GET", "/api/v1/agents"), ("POST", "/mcp")):
        page = await stranger.request(method, path)
        assert page.status == 401 and "lockstitch tokens create" in page.html
    assert (await stranger.get("/static/base.css")).status == 200


@pytest.mark.full
async def test_signing_out_ends_the_session_and_its_streams(world, member, chat, visit):
    await chat.ask(world.script("Hello."))
    copied = {cookie.key: cookie.value for cookie in member.http.cookie_jar}
    other = await visit(world.product)
    assert (await other.get("/", cookies=copied)).status == 200

    async with chat.watch() as screen:
        assert (await member.post("/sign-out")).status == 401
        await screen.ends()

    assert (await other.get("/", cookies=copied)).status == 401


async def test_a_change_needs_the_sessions_own_csrf_token(world, member, chat, sign_in):
    for token in ("", "é", (await sign_in(world.product)).csrf):
        page = await chat.post("messages", text="Hello", csrf=token)
        assert page.status == 403 and "Reload the page" in page.text
    assert (await chat.page()).status == 404


async def test_pages_and_refusals_carry_the_strict_headers(world, member, visit):
    for page in (await member.get("/"), await (await visit(world.product)).get("/")):
        policy = page.headers["content-security-policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert (page.headers["referrer-policy"], page.headers["cache-control"]) == ("no-referrer", "no-store")


async def test_a_foreign_host_is_refused_before_a_link_is_spent(world, visit):
    visitor, link = await visit(world.product), link_for(world.product)

    page = await visitor.get(link, headers={"Host": "elsewhere.example"})

    assert page.status == 421 and "LOCKSTITCH_PUBLIC_URL" in page.text
    await visitor.sign_in(link)


@pytest.mark.parametrize(
    ("settings", "ours", "foreign"),
    [
        ({}, ["localhost:1", "LOCALHOST.", "127.0.0.2", "[::1]:80"], ["", "192.0.2.1", "localhost.example"]),
        ({}, ["127.0.0.1:8340"], ["a.example@localhost", "localhost:x", "127.0.0.1.example"]),
        ({"host": "192.0.2.1"}, ["192.0.2.1:8340"], ["192.0.2.2"]),
        ({"host": "0.0.0.0"}, ["192.0.2.2", "[2001:db8::1]:8340"], ["a.example"]),
        ({"public_url": "https://Agent.example"}, ["agent.example:443"], ["x.agent.example"]),
    ],
)
def test_which_hosts_are_ours(settings, ours, foreign):
    environment = Environment(home=Path(), **settings)
    assert [host for host in ours + foreign if is_our_host(environment, host)] == ours


@pytest.mark.full
async def test_two_installations_on_one_host_keep_their_own_sessions(world, member, new_world):
    second = (await new_world(**NO_MODEL_OR_SLACK)).product
    await second.start()
    same_browser = await Visitor(second, member.http).sign_in(second.sign_in_link)
    assert [(await each.get("/")).status for each in (member, same_browser)] == [200, 200]

    await same_browser.post("/sign-out")

    assert [(await each.get("/")).status for each in (member, same_browser)] == [200, 401]


async def test_the_cookie_is_secure_behind_an_https_proxy(world, visit):
    page = await (await visit(world.product)).get(
        link_for(world.product), headers={"X-Forwarded-Proto": "https"}, allow_redirects=False
    )
    assert "Secure" in page.headers["set-cookie"]
