"""Fetches a web page as text."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from lockstitch.addresses import Resolver
from lockstitch.guarded_http import PageError, read_at_most, request
from lockstitch.isolation import ChildFailed, Limits, run_isolated
from lockstitch.text import storable

MAX_SECONDS = 20
MAX_BYTES = 5_000_000
LIMITS = Limits(seconds=20, memory_mb=768, output_bytes=4 * MAX_BYTES)

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_TEXT_TYPES = (
    "application/json",
    "application/xml",
    "application/csv",
    "application/x-ndjson",
    "application/yaml",
)


@dataclass(frozen=True)
class Page:
    url: str  # After redirects.
    title: str
    text: str


async def read_page(
    url: str, *, private_hosts: Collection[str] = (), resolver: Resolver | None = None
) -> Page:
    async with request(url, private_hosts=private_hosts, seconds=MAX_SECONDS, resolver=resolver) as response:
        final_url, body = str(response.url), await _read_body(response)
    is_html = response.content_type in _HTML_TYPES
    if isinstance(body, str) and not is_html:
        title, text = "", storable(body).removeprefix("\ufeff")
    else:
        title, text = await _extract(body, final_url, is_html=is_html)
    if not text.strip():
        raise PageError("The page has no text; it may need JavaScript. Try another source.")
    return Page(final_url, title, text)


async def _extract(body: bytes | str, url: str, *, is_html: bool) -> tuple[str, str]:
    page = {"url": url, "is_html": is_html, "is_decoded": isinstance(body, str), "max_bytes": MAX_BYTES}
    data = body.encode(errors="replace") if isinstance(body, str) else body
    try:
        output = await run_isolated(
            "lockstitch.features.web.extraction", json.dumps(page).encode() + b"\n" + data, LIMITS
        )
    except ChildFailed as error:
        raise PageError(f"The page could not be turned into text. {error} Try another source.") from None
    title, _, text = output.decode().partition("\n")
    return title, text


def _is_readable(content_type: str) -> bool:
    return (
        content_type.startswith("text/")
        or content_type.endswith(("+json", "+xml"))
        or content_type in _TEXT_TYPES
    )


async def _read_body(response: aiohttp.ClientResponse) -> bytes | str:
    if response.status >= 300:
        raise PageError(
            f"The site answered with HTTP status {response.status}. Check the URL or try another."
        )
    if not _is_readable(response.content_type):
        raise PageError(
            "The URL leads to a kind of file that cannot be read here, such as a PDF or an image. "
            "Use download, and then read_file or view_image."
        )
    if (body := await read_at_most(response, MAX_BYTES)) is None:
        raise PageError(f"The page is larger than {MAX_BYTES // 10**6} MB. Try a smaller one.")
    with suppress(LookupError, ValueError):  # It declares no charset, or not a real one.
        return body.decode(response.charset or "undefined", "replace")
    return body
