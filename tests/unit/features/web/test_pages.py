"""Every name and address here leads to the test's own server, so a broken guard reaches nothing else."""

import asyncio
import gzip

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from lockstitch.features.web import pages
from lockstitch.features.web.pages import Page, read_page
from lockstitch.guarded_http import PageError


class Site:
    def __init__(self):
        self.routes = {}
        self.requests = []
        self.lookups = []
        self.server = RawTestServer(self.handle, host="127.0.0.1")

    async def handle(self, request):
        self.requests.append(request)
        return web.Response(**self.routes.get(request.path, {"status": 404}))

    async def resolve(self, host):
        self.lookups.append(host)
        return ["127.0.0.1"]

    def url(self, path="/", host="wiki.test"):
        return f"http://{host}:{self.server.port}{path}"

    def serve(self, body, content_type="text/html", path="/", **headers):
        body = body.encode() if isinstance(body, str) else body
        self.routes[path] = {"body": body, "headers": {"Content-Type": content_type, **headers}}

    def redirect(self, path, target):
        self.routes[path] = {"status": 302, "headers": {"Location": target, "Set-Cookie": "a=b"}}

    async def read(self, url=None, listed=("wiki.test",)):
        return await read_page(url or self.url(), private_hosts=listed, resolver=self.resolve)


@pytest.fixture
async def site():
    site = Site()
    async with site.server:
        yield site


async def test_html_becomes_markdown(site):
    prose = "".join(
        f"<p>Release {number} goes out after the checks have all passed.</p>" for number in range(9)
    )
    site.serve(
        f"<html><head><title> The\nguide </title><script>track()</script></head><body><article>{prose}"
        '<p>Then read <a href="next_page?a=1&amp;b=2">the next part</a> as well.</p>'
        "<table><tr><th>Day</th><th>Team</th></tr><tr><td>Monday</td><td>Core</td></tr></table></article>",
        path="/docs/guide",
    )
    page = await site.read(site.url("/docs/guide#top"))
    assert (page.url, page.title) == (site.url("/docs/guide"), "The guide")
    assert f"[the next part]({site.url('/docs/next_page?a=1&b=2')})" in page.text
    assert "| Monday | Core |" in page.text
    assert "track()" not in page.text


@pytest.mark.parametrize(
    "html", ["Всё хорошо", "<p>Всё хорошо</p>", "<html><body><footer>Всё хорошо</footer></body></html>"]
)
async def test_short_pages_yield_their_text(site, html):
    site.serve(html)
    assert (await site.read()).text == "Всё хорошо"


@pytest.mark.parametrize("kind", ["text/plain", "text/csv", "application/json", "application/atom+xml"])
async def test_text_is_returned_as_it_is(site, kind):
    site.serve("\ufeff<a>é</a>", kind)
    assert await site.read() == Page(site.url(), "", "<a>é</a>")


async def test_a_page_in_an_older_encoding(site):
    text = "Сегодня вечером мы обновляем базу данных, и сервис будет недоступен около часа."
    site.serve(f'<html><meta charset="windows-1251"><body><p>{text}</p></body></html>'.encode("cp1251"))
    assert (await site.read()).text == text


@pytest.mark.parametrize(
    ("body", "kind", "reason"),
    [
        ("%PDF", "application/pdf", "kind of file"),
        ("", "text/html", "no text"),
        ("<script>a</script>", "text/html", "no text"),
    ],
)
async def test_unreadable_content_is_explained(site, body, kind, reason):
    site.serve(body, kind)
    with pytest.raises(PageError, match=reason):
        await site.read()


async def test_an_error_status_is_explained(site):
    with pytest.raises(PageError, match="404"):
        await site.read()


@pytest.mark.parametrize(
    "host",
    [
        *[
            "other.test",
            "localhost",
            "wiki.test.other.test",
            "127.0.0.1",
            "127.0.0.1.",
            "127.1",
            "2130706433",
        ],
        *[
            "0x7f000001",
            "0177.0.0.1",
            "0x7f.1",
            "[::ffff:127.0.0.1]",
            "[::ffff:7f00:1]",
            "１２７.0.0.1",
            "127。0。0。1",
        ],
    ],
)
async def test_unlisted_private_hosts_are_refused_directly_and_by_redirect(site, host):
    site.redirect("/", site.url("/secret", host))
    for url in (site.url("/secret", host), site.url()):
        with pytest.raises(PageError, match="private"):
            await site.read(url)
    assert [request.path for request in site.requests] == ["/"]


async def test_a_listing_may_name_a_port(site):
    site.serve("ok", "text/plain")
    assert await site.read(listed=["bad:port", f"WIKI.test:{site.server.port}"])
    assert await site.read(site.url(host="127.0.0.1"), listed=["127.0.0.1"])
    with pytest.raises(PageError, match="private"):
        await site.read(listed=["wiki.test:1", "test", ""])


async def test_the_checked_address_is_the_one_connected_to(site):
    site.serve("ok", "text/plain")
    await site.read()
    assert site.lookups == ["wiki.test"]
    assert site.requests[0].host == f"wiki.test:{site.server.port}"


@pytest.fixture
async def inner(site, monkeypatch):
    """A second server on the same port. Its address stays private, and the site's counts as public."""
    monkeypatch.setattr("lockstitch.addresses.is_public", lambda address: str(address) == "127.0.0.1")
    inner = Site()
    inner.server = RawTestServer(inner.handle, host="127.0.0.2", port=site.server.port)
    async with inner.server:
        yield inner


def answering(*answers):
    """A resolver that gives each answer in turn, and then the last again."""
    answers = list(answers)

    async def resolve(host):
        return answers.pop(0) if len(answers) > 1 else answers[0]

    return resolve


async def test_a_name_that_turns_private_after_the_check_is_read_at_the_checked_address(site, inner):
    site.serve("public", "text/plain")
    resolver = answering(["127.0.0.1"], ["127.0.0.2"])

    assert (await read_page(site.url(), resolver=resolver)).text == "public"
    with pytest.raises(PageError, match="private"):
        await read_page(site.url(), resolver=resolver)
    assert inner.requests == []


async def test_a_name_is_checked_again_after_a_redirect_to_itself(site, inner):
    site.redirect("/", "/again")

    with pytest.raises(PageError, match="private"):
        await read_page(site.url(), resolver=answering(["127.0.0.1"], ["127.0.0.2"]))
    assert (len(site.requests), inner.requests) == (1, [])


@pytest.mark.parametrize("addresses", [["127.0.0.1", "127.0.0.2"], ["127.0.0.2", "127.0.0.1"]])
async def test_one_private_address_among_public_ones_is_enough_to_refuse(site, inner, addresses):
    with pytest.raises(PageError, match="private"):
        await read_page(site.url(), resolver=answering(addresses))
    assert site.requests == inner.requests == []


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_public_page_cannot_redirect_to_a_private_one_unless_it_is_listed(site, inner, status):
    site.routes["/"] = {"status": status, "headers": {"Location": f"//127.0.0.2:{site.server.port}/"}}
    inner.serve("inside", "text/plain")

    with pytest.raises(PageError, match="private"):
        await site.read(listed=[])
    assert inner.requests == []
    assert (await site.read(listed=["127.0.0.2"])).text == "inside"


@pytest.mark.parametrize(
    "url", ["ftp://wiki.test:{}/", "http://a:b@wiki.test:{}/", "http://[:{}/", "http://wiki.test:{}999/"]
)
async def test_other_urls_are_refused_directly_and_by_redirect(site, url):
    url = url.format(site.server.port)
    site.redirect("/", url)
    for start in (url, site.url()):
        with pytest.raises(PageError, match=r"not a valid|password"):
            await site.read(start)
    assert len(site.requests) == 1


async def test_five_redirects_are_followed_without_cookies(site):
    for hop in range(6):
        site.redirect(f"/{hop}", f"/{hop + 1}")
    site.serve("ok", "text/plain", path="/6")
    assert (await site.read(site.url("/1"))).url == site.url("/6")
    assert all(not request.cookies for request in site.requests)
    with pytest.raises(PageError, match="redirects more"):
        await site.read(site.url("/0"))


async def test_the_size_limit_counts_decompressed_bytes(site):
    site.serve(gzip.compress(b"a" * 5_000_001), "text/plain", **{"Content-Encoding": "gzip"})
    with pytest.raises(PageError, match="larger than 5 MB"):
        await site.read()


async def test_undeclared_compression_does_not_lift_the_limit(site):
    site.serve(gzip.compress(b"a" * 20_000_000), "text/plain")
    assert len((await site.read()).text) <= 5_000_000


async def test_a_broken_answer_is_explained(site):
    site.serve("not gzip", "text/plain", **{"Content-Encoding": "gzip"})
    with pytest.raises(PageError, match="broke off"):
        await site.read()


async def test_an_unknown_name_is_explained(site):
    async def unknown(host):
        raise OSError

    with pytest.raises(PageError, match="could not be found"):
        await read_page(site.url(), resolver=unknown)


async def test_the_time_limit_covers_the_look_up(site, monkeypatch):
    monkeypatch.setattr(pages, "MAX_SECONDS", 0)
    with pytest.raises(PageError, match="seconds"):
        await read_page(site.url(), resolver=lambda host: asyncio.Future())


async def test_broken_links_do_not_lose_the_page(site):
    site.serve('<html><base href="http://[x"><body><p>Still <a href="http://[y">here</a></p></body></html>')
    assert "here" in (await site.read()).text


@pytest.mark.parametrize("charset", ["windows-1252", "utf-16"])
async def test_a_declared_charset_is_believed_and_a_long_header_is_no_obstacle(site, charset):
    site.serve("Café crème;3 €".encode(charset), f"text/csv; charset={charset}", Policy="x" * 20_000)

    assert (await site.read()).text == "Café crème;3 €"
