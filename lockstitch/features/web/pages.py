"""Fetches a web page as text, without ever reaching a private address that an admin has not listed."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from lockstitch.errors import LockstitchError
from lockstitch.features.web.addresses import Address, is_public, literal_address
from lockstitch.features.web.extraction import is_readable, title_and_text

MAX_REDIRECTS = 5
MAX_SECONDS = 20
MAX_BYTES = 5_000_000

_LONGEST_HEADER = 65_536
_REDIRECTS = {301, 302, 303, 307, 308}
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Lockstitch)",
    "Accept": "text/html,text/*;q=0.9,*/*;q=0.5",
    "Accept-Encoding": "gzip, deflate",
}

Resolver = Callable[[str], Awaitable[Sequence[str]]]
"""Gives a host name's IP addresses, or raises OSError."""


class PageError(LockstitchError):
    """Why a page could not be read. Never quotes the URL or the server, as either may hold anything."""


@dataclass(frozen=True)
class Page:
    url: str  # After redirects.
    title: str
    text: str


async def read_page(
    url: str, *, private_hosts: Collection[str] = (), resolver: Resolver | None = None
) -> Page:
    """Each of `private_hosts` is `host` or `host:port`."""
    try:
        async with asyncio.timeout(MAX_SECONDS):
            final_url, content_type, body = await _download(_parse(url), private_hosts, resolver or _look_up)
            title, text = await asyncio.to_thread(
                title_and_text, body, content_type, str(final_url), max_bytes=MAX_BYTES
            )
    except TimeoutError:
        raise PageError(
            f"The page took more than {MAX_SECONDS} seconds to read. Try another source."
        ) from None
    except aiohttp.ClientSSLError:
        raise PageError("The site's certificate or TLS setup is not valid. Try another source.") from None
    except aiohttp.InvalidURL:
        raise PageError("The URL is not valid. Check its host and port.") from None
    except (aiohttp.ClientError, OSError):
        raise PageError("The site could not be reached, or its answer broke off. Try again later.") from None
    if not text.strip():
        raise PageError("The page has no text; it may need JavaScript. Try another source.")
    return Page(str(final_url), title.replace("\0", ""), text.replace("\0", ""))


async def _download(
    url: URL, private_hosts: Collection[str], resolver: Resolver
) -> tuple[URL, str, bytes | str]:
    for _ in range(MAX_REDIRECTS + 1):
        addresses = await _permitted_addresses(url, private_hosts, resolver)
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(resolver=_Pinned(addresses)),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers=_HEADERS,
                trust_env=False,
                max_line_size=_LONGEST_HEADER,
                max_field_size=_LONGEST_HEADER,
            ) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            if response.status not in _REDIRECTS or "Location" not in response.headers:
                body = await _read_body(response)
                with suppress(LookupError, ValueError):  # It declares no charset, or not a real one.
                    return url, response.content_type, body.decode(response.charset or "undefined", "replace")
                return url, response.content_type, body
            url = _parse(response.headers["Location"], base=url)
    raise PageError(f"The page redirects more than {MAX_REDIRECTS} times. Try another source.")


def _parse(text: str, base: URL | None = None) -> URL:
    subject = "The URL that the page redirects to" if base else "The URL"
    try:
        url = base.join(URL(text)) if base else URL(text.strip())
        valid = url.scheme in ("http", "https") and bool(url.host and url.port)
    except ValueError:
        valid = False
    if not valid:
        raise PageError(f"{subject} is not a valid http:// or https:// address, and only those can be read.")
    if url.raw_user is not None or url.raw_password is not None:
        raise PageError(f"{subject} holds a user name or password. Pages that need a sign-in cannot be read.")
    return url.with_fragment(None)


async def _permitted_addresses(url: URL, private_hosts: Collection[str], resolver: Resolver) -> list[Address]:
    host = url.raw_host or ""
    literal = literal_address(host)
    try:
        addresses = [literal] if literal else [ip_address(found) for found in await resolver(host)]
    except (OSError, ValueError):
        addresses = []
    if not addresses:
        raise PageError("The site's name could not be found. Check the URL's spelling.")
    if not all(map(is_public, addresses)) and not any(_names(entry, url) for entry in private_hosts):
        raise PageError(
            "The URL leads to a private or local address. It can be read only if an admin lists its host."
        )
    return addresses


def _names(entry: str, url: URL) -> bool:
    entry = entry.strip()
    is_bare_ipv6 = ":" in entry and literal_address(entry) is not None
    try:
        listed = URL(f"//[{entry}]" if is_bare_ipv6 else f"//{entry}")
    except ValueError:
        return False
    same_host = (listed.raw_host or "").rstrip(".") == (url.raw_host or "").rstrip(".")
    return same_host and listed.explicit_port in (None, url.port)


async def _look_up(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class _Pinned(AbstractResolver):
    """Answers with the addresses that were checked, since a second look-up could give others."""

    def __init__(self, addresses: Sequence[Address]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=str(address),
                port=port,
                family=socket.AF_INET if address.version == 4 else socket.AF_INET6,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    if response.status >= 300:
        raise PageError(
            f"The site answered with HTTP status {response.status}. Check the URL or try another."
        )
    if not is_readable(response.content_type):
        raise PageError(
            "The URL leads to a kind of file that cannot be read here, such as a PDF or an image. "
            "Only HTML, plain text, JSON, CSV and XML can."
        )
    body = bytearray()
    async for chunk in response.content.iter_chunked(64 * 1024):
        body += chunk
        if len(body) > MAX_BYTES:
            raise PageError(f"The page is larger than {MAX_BYTES // 10**6} MB. Try a smaller one.")
    return bytes(body)
