"""In Chromium, a page tries each way out, towards listeners of the test's own on loopback."""

import asyncio
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

import pytest
from playwright.async_api import async_playwright, expect

from tests.e2e.features.pages.publishing import publish, publish_in_chat, script_page, uploads
from tests.support.console.chromium import QUIET, chromium_program
from tests.support.console.visitor import link_for
from tests.support.waiting import eventually

pytestmark = pytest.mark.full

PEER = (
    "const peer = new RTCPeerConnection({iceServers: [{urls: 'stun:HOST'}]});"
    "peer.createDataChannel(''); peer.setLocalDescription();"
)
REQUESTS = {
    "fetch": "<script>fetch('http://HOST')</script>",
    "xhr": "<script>const x = new XMLHttpRequest(); x.open('GET', 'http://HOST'); x.send()</script>",
    "websocket": "<script>new WebSocket('ws://HOST')</script>",
    "event source": "<script>new EventSource('http://HOST')</script>",
    "beacon": "<script>navigator.sendBeacon('http://HOST')</script>",
    "worker": "<script>new Worker(URL.createObjectURL(new Blob([`fetch('http://HOST')`])))</script>",
    "script": "<script async src='http://HOST'></script>",
    "import": "<script>import('http://HOST')</script>",
    "image": "<img src='http://HOST'>",
    "video": "<video src='http://HOST'></video>",
    "stylesheet": "<link rel=stylesheet href='http://HOST'>",
    "background": "<p style='background: url(http://HOST)'>.</p>",
    "font": "<style>@font-face {font-family: f; src: url(http://HOST)}</style><p style='font: 1em f'>.</p>",
    "frame": "<iframe src='http://HOST'></iframe>",
    "object": "<object data='http://HOST'></object>",
    "prefetch": "<link rel=prefetch href='http://HOST'>",
    "window.open": "<script>window.open('http://HOST')</script>",
    "webrtc": f"<script>{PEER}</script>",
}
# Only a header stops these, and a file has none.
CONNECTIONS = {
    "preconnect": "<link rel=preconnect href='http://HOST'>",
    "webrtc in a fresh frame": f'<iframe srcdoc="<script>{PEER}</script>"></iframe>',
}
NAVIGATIONS = {
    "location": "<script>location = 'http://HOST'</script>",
    "top location": "<script>top.location = 'http://HOST'</script>",
    "meta refresh": "<meta http-equiv=refresh content='0; url=http://HOST'>",
    "form": "<form action='http://HOST' method=post></form><script>document.forms[0].submit()</script>",
    "link": "<a id=a href='http://HOST' onclick='event.stopPropagation()'></a><script>a.click()</script>",
}
RAN = "<script>console.log('ran')</script>"
PRYING = """<a href="#end">Skip</a> <a href="CONSOLE">Leave</a><pre id="end"></pre><script>
const tries = {
  cookie: () => document.cookie, storage: () => localStorage.length, session: () => sessionStorage.length,
  database: () => indexedDB.open('any'), parent: () => parent.document.body.innerHTML,
  console: () => fetch('CONSOLE', {credentials: 'include', mode: 'no-cors'}),
};
(async () => {
  const reached = [];
  for (const [name, attempt] of Object.entries(tries)) try { await attempt(); reached.push(name) } catch {}
  end.textContent = `Reached: [${reached}]`;
})();
</script>"""


@dataclass
class Heard:
    """The names of the attempts that opened a connection, and of those that sent anything."""

    connections: set = field(default_factory=set)
    data: set = field(default_factory=set)


class Listener(asyncio.Protocol):
    def __init__(self, name, heard):
        self.name, self.heard = name, heard

    def connection_made(self, transport):
        self.transport = transport
        if transport.get_extra_info("peername"):
            self.heard.connections.add(self.name)

    def data_received(self, _):
        self.heard.data.add(self.name)
        self.transport.close()

    def datagram_received(self, *_):
        self.heard.data.add(self.name)


@pytest.fixture
async def aim():
    """Gives each attempt a port of its own. Returns their HTML, and what arrives."""
    loop = asyncio.get_running_loop()
    with ExitStack() as stack:

        async def listen(attempts):
            heard, html = Heard(), RAN
            for name, attempt in attempts.items():
                protocol = partial(Listener, name, heard)
                if "stun:" in attempt:
                    server, _ = await loop.create_datagram_endpoint(protocol, ("127.0.0.1", 0))
                    _, port = server.get_extra_info("sockname")
                else:
                    server = await loop.create_server(protocol, "127.0.0.1", 0)
                    _, port = server.sockets[0].getsockname()
                stack.enter_context(closing(server))
                html += attempt.replace("HOST", f"127.0.0.1:{port}")
            return html, heard

        yield listen


@pytest.fixture
async def browser(tmp_path):
    """With an ordinary profile, as a private window opens fewer connections ahead of time."""
    async with async_playwright() as playwright:
        context = await playwright.chromium.launch_persistent_context(
            tmp_path / "profile", executable_path=chromium_program(), args=QUIET
        )
        yield context
        await context.close()


def batches():
    return [REQUESTS, *({name: attempt} for name, attempt in (NAVIGATIONS | CONNECTIONS).items())]


async def run(browser, address):
    """No event says that nothing will arrive, so the attempts get a second once their page runs."""
    tab = await browser.new_page()
    signs = []
    # A refused navigation can swallow the page's own word, and Chromium ends a tab that gets at WebRTC.
    tab.on("console", lambda said: (said.text == "ran" or "violates" in said.text) and signs.append(said))
    tab.on("crash", lambda _: signs.append("crash"))
    await tab.goto(address, wait_until="commit")
    await eventually(lambda: signs, seconds=20)
    await asyncio.sleep(1)
    assert tab.url == address
    await tab.close()


async def test_without_the_sandbox_every_attempt_arrives(browser, aim, tmp_path):
    async def try_bare(attempts):
        html, heard = await aim(attempts)
        (file := tmp_path / "bare.html").write_text(html)
        await (await browser.new_page()).goto(file.as_uri(), wait_until="commit")
        await eventually(
            lambda: heard.data | (heard.connections & {"preconnect"}) == set(attempts),
            seconds=20,
            explain=lambda: heard,
        )

    for attempts in batches():
        await try_bare(attempts)


async def test_a_published_page_opens_no_connection(world, chat, browser, aim):
    for attempts in batches():
        html, heard = await aim(attempts)
        published = await publish_in_chat(world, chat, html=html, access="link")
        await chat.visitor.post(f"{published.path}/open")

        await run(browser, world.product.url + published.path)

        assert heard == Heard()


async def test_a_page_that_was_uploaded_as_a_file_sends_no_request(world, browser, aim, tmp_path):
    for attempts in (REQUESTS, {"location": NAVIGATIONS["location"]}):
        html, heard = await aim(attempts)
        [uploaded] = uploads(world, (await publish(world, html=html)).asked)
        (file := tmp_path / uploaded.name).write_bytes(uploaded.data)

        await run(browser, file.as_uri())

        assert heard.data == set()


async def test_a_page_reaches_nothing_of_the_console_and_its_asker_opens_it_up(world, page):
    html = PRYING.replace("CONSOLE", f"{world.product.url}/chats")
    await page.goto(link_for(world.product))
    await page.get_by_role("textbox", name="Message").fill(
        script_page(world, html=html, access="link").question
    )
    await page.keyboard.press("Enter")
    address = world.product.url + await page.locator("#finished").get_by_text("Open the page").get_attribute(
        "href"
    )

    await page.goto(address)
    frame = page.frame_locator("iframe")
    await frame.get_by_text("Skip").click()
    await frame.get_by_text("Leave").click()
    await expect(frame.locator("#end:target")).to_have_text("Reached: []")
    await page.get_by_role("button", name="Open to anyone with the link").click()
    await expect(page.get_by_role("button", name="Close the link")).to_be_visible()

    # The same script, where nothing holds it back.
    await page.route("**/bare", lambda route: route.fulfill(body=html, content_type="text/html"))
    await page.goto(f"{world.product.url}/bare")
    await expect(page.locator("#end")).to_have_text(
        "Reached: [cookie,storage,session,database,parent,console]"
    )
