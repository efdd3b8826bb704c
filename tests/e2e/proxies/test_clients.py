"""Each client, where a proxy is the only way out and this machine knows no outside name."""

import asyncio
import ssl

import httpx2
import pytest
from py_vapid import Vapid02

from lockstitch import addresses
from lockstitch.config.schema import ConnectorEntry
from lockstitch.errors import LockstitchError
from lockstitch.features.connectors import oauth
from lockstitch.features.connectors.guarded import Barred, GuardedTransport
from lockstitch.guarded_http import PageError, request
from lockstitch.notifications import push
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import SlackClient, new_session
from slacksim import Call, Say
from tests.e2e.approvals.test_connectors import http_server
from tests.e2e.knowledge.test_charts import CHART
from tests.e2e.workspaces.hosting import hosting_world
from tests.support.console.visitor import Visitor, open_http
from tests.support.oauth_server import open_authority
from tests.support.ports import free_port
from tests.support.post_office import Browser
from tests.support.proxy import NAME, PASSWORD, open_outside
from tests.support.search_services import Brave
from worker.embedded.programs import install_program
from worker.embedded.server import EmbeddedTemporal

pytestmark = pytest.mark.full


@pytest.fixture
async def outside(tmp_path):
    async with open_outside(tmp_path) as outside:
        yield outside


@pytest.fixture
def behind_proxy(outside, monkeypatch):
    """For the clients in this process."""
    monkeypatch.setenv("ALL_PROXY", outside.proxy)
    monkeypatch.setenv("SSL_CERT_FILE", str(outside.authority))
    monkeypatch.setattr("aiohttp.connector._SSL_CONTEXT_VERIFIED", ssl.create_default_context())
    return outside


async def unknown(_host):
    raise OSError


async def silent(_host):
    await asyncio.Event().wait()


async def loopback(_host):
    return ["127.0.0.1"]


async def fetch(url, resolver=unknown, listed=(), **options):
    async with request(url, private_hosts=listed, seconds=60, resolver=resolver, **options) as response:
        return await response.text()


@pytest.mark.parametrize("resolver", [unknown, silent])
async def test_pages_and_transfers_go_through_it(behind_proxy, site, resolver, monkeypatch):
    monkeypatch.setattr(addresses, "_LOOK_UP_SECONDS_BEHIND_PROXY", 0.01)
    url = behind_proxy.address_of(site.page("proxied", "Far away."))

    assert await fetch(url, resolver) == "Far away."
    assert await fetch(url.replace("https:", "http:"), resolver) == "Far away."
    assert await fetch(url, resolver, sending=("POST", "text/plain", b"Sent.")) == "Far away."
    assert behind_proxy.asked == [f"CONNECT {NAME}:{site.port}"] * 3


async def test_what_this_machine_knows_to_be_private_never_reaches_it(behind_proxy, site):
    behind_proxy.address_of(site.page("private", "Secret."))
    for host, resolver in (
        (NAME, loopback),
        ("127.0.0.1", unknown),
        ("127.1", unknown),
        ("a.internal", unknown),
    ):
        with pytest.raises(PageError, match="private or local"):
            await fetch(f"https://{host}:{site.port}/private", resolver)

    assert behind_proxy.asked == []


async def test_a_name_that_it_takes_to_a_private_server_gets_no_request_unless_listed(behind_proxy, site):
    url = behind_proxy.address_of(site.page("inner", "Secret.")).replace(NAME, "rebound.test")
    with pytest.raises(PageError, match="certificate"):
        await fetch(url)
    with pytest.raises(PageError, match="only if an admin lists its host"):
        await fetch(url := url.replace("https:", "http:"))
    assert "inner" not in site.visits

    assert await fetch(url, listed=["rebound.test"]) == "Secret."
    assert behind_proxy.asked[-1] == f"GET rebound.test:{site.port}"


async def test_no_proxy_leads_past_it_and_keeps_the_guard(behind_proxy, site, monkeypatch):
    monkeypatch.setenv("NO_PROXY", NAME)
    url = site.page("near", "Close by.").replace("127.0.0.1", NAME)

    assert await fetch(url, loopback, [NAME]) == "Close by."
    with pytest.raises(PageError, match="could not be found"):
        await fetch(url)
    assert behind_proxy.asked == []


async def test_a_connectors_sign_in_goes_through_it_with_the_same_guard(behind_proxy):
    def client(resolver):
        return httpx2.AsyncClient(transport=GuardedTransport([], needs_tls=False, resolver=resolver))

    async with open_authority() as authority, client(unknown) as http, client(loopback) as misled:
        issuer, url = (behind_proxy.address_of(f"http://{host}") for host in authority.hosts)
        server = await oauth.discover(http, ConnectorEntry(url=f"{url}/mcp"))
        assert str(server.metadata.token_endpoint) == f"{issuer}/token"

        with pytest.raises(Barred, match="private or local"):
            await misled.get(url)
        with pytest.raises(Barred, match="has to use https"):
            await http.get(url.replace("https:", "http:"))
        with pytest.raises(httpx2.ConnectError, match="proxy refused"):
            await http.get(f"https://{NAME}:{free_port()}")


async def test_a_push_goes_through_it(behind_proxy, site):
    async def begin():
        pass

    (key := Vapid02()).generate_keys()
    browser = Browser(behind_proxy.address_of(site.page("pushed", "Taken.")))
    sending = (push.Subscription(**browser.fields), {"title": "Hi"}, key, "mailto:a@example.com", begin)
    await push.check_subscription(sending[0], [], unknown)
    with pytest.raises(TryLater, match="public address"):
        await push.send_push(*sending, private_hosts=[], resolver=loopback)
    await push.send_push(*sending, private_hosts=[], resolver=unknown)

    assert behind_proxy.asked == [f"CONNECT {NAME}:{site.port}"]
    assert "pushed" in site.visits


async def test_installing_and_signing_in_with_slack_go_through_it(outside, new_world):
    world = await hosting_world(new_world, HTTPS_PROXY=outside.proxy, SSL_CERT_FILE=str(outside.authority))
    slack, product = world.slack, world.product
    product.environment["SLACK_API_URL"] = outside.address_of(slack.api_url)
    slack.oauth.forged_claims = {"iss": (site := outside.address_of(slack.server.url))}
    await product.start()

    async def go(visitor, path, user):
        there = (await visitor.get(path, allow_redirects=False)).headers["location"]
        await visitor.get(slack.consent(user, there.replace(site, slack.server.url)))

    async with open_http() as first, open_http() as second:
        await go(await Visitor(product, first).sign_in(product.sign_in_link), "/slack/install", world.asker)
        await go(member := Visitor(product, second), "/slack/sign-in", world.colleague)
        assert (await member.get("/tokens", allow_redirects=False)).status == 200

    assert product.sql("select slack_user_id from people where is_admin") == [(world.asker,)]
    assert set(outside.asked) == {f"CONNECT {NAME}:{slack.server.port}"}


async def test_a_refusal_is_logged_without_the_password_and_counts_as_not_sent(behind_proxy, caplog):
    async with new_session() as session:
        with pytest.raises(TryLater) as trouble:
            await SlackClient(session, f"https://{NAME}:{free_port()}/api/", "xoxb-1").call(
                "chat.postMessage"
            )

    assert not trouble.value.may_have_happened
    assert "refused the connection with HTTP status 403" in caplog.text
    assert PASSWORD not in caplog.text


async def test_temporal_is_downloaded_through_it(outside, monkeypatch, tmp_path):
    monkeypatch.setenv("HTTP_PROXY", outside.proxy)
    with pytest.raises(LockstitchError, match="Could not install") as failure:
        await install_program("temporalio-cli", "temporal", progress=print, folder=tmp_path)

    assert {each.split()[0] for each in outside.asked} == {"CONNECT"}
    assert PASSWORD not in str(failure.value)


async def test_a_whole_answer_needs_no_other_way_out(outside, new_desk, temporal_program, tmp_path):
    temporal = EmbeddedTemporal(
        temporal_program, tmp_path / "temporal", port=free_port(), ui_port=free_port()
    )
    async with temporal, Brave() as brave:
        await temporal.ready()
        desk = await new_desk(
            DESK_TOKEN="desk-secret",
            HTTPS_PROXY=outside.proxy,
            SSL_CERT_FILE=str(outside.authority),
            TEMPORAL_ADDRESS=outside.address_of(temporal.address).replace("127.0.0.1", "grpc.test"),
            BRAVE_BASE_URL=outside.address_of(brave.url),
            BRAVE_API_KEY=brave.api_key,
        )
        world, port = desk.world, free_port()
        for name in ("SLACK_API_URL", "OPENAI_BASE_URL"):
            world.product.environment[name] = outside.address_of(world.product.environment[name])
        await world.product.start()
        world.product.environment["TEMPORAL_ADDRESS"] = temporal.address  # For the test's own client.
        brave.results = [("Tides", "https://tides.test/", "High at noon.")]
        calls = [Call("web_search", {"query": "tides"}), Call("draw_chart", CHART)]
        question = world.script(Say(calls=calls), "Done.")
        asked = await world.ask(question, files=[world.slack.add_file("tides.txt", b"Low at six.")])
        await world.until(
            lambda: "Done." in world.texts(asked) and any(r.files for r in world.replies(asked)), asked
        )

        last = world.requests(question)[-1]
        assert "High at noon." in last.tool_results[0]
        assert "Low at six." in str(last.turns)
        assert f"CONNECT wss.test:{world.slack.server.port}" in outside.asked

        async with http_server(desk, port, "desk-secret"):
            url = outside.address_of(f"http://127.0.0.1:{port}/mcp")
            await world.reconfigure(connectors={"desk": {"url": url, "token_env": "DESK_TOKEN"}})
            await desk.request()
        assert f"CONNECT {NAME}:{port}" in outside.asked
        assert PASSWORD not in world.product.log
        await world.product.kill()
