"""Asks SearXNG or the Brave Search API. An admin gave their addresses, so they may be private ones."""

import html
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError

from lockstitch.config.environment import Environment
from lockstitch.features.web.search_results import MOST_HITS, Hit, SearchError
from lockstitch.guarded_http import read_at_most
from lockstitch.proxies.for_aiohttp import client_session

MAX_SECONDS = 20
MAX_BYTES = 2_000_000
_MOST_WORDS_FOR_BRAVE = 50

Body = TypeVar("Body", bound=BaseModel)


@dataclass(frozen=True)
class Service:
    name: str
    # The first is the one that turns it on.
    variables: tuple[str, ...]
    ask: Callable[[Environment, str], Awaitable[list[Hit]]]


def service_for(choice: str, environment: Environment) -> Service | None:
    """The service that the setting `web_search` chooses. None leaves it to a provider, or to nobody."""
    if choice == "searxng" or (choice == "auto" and environment.searxng_url):
        return Service("SearXNG", ("SEARXNG_URL",), _ask_searxng)
    if choice == "brave" or (choice == "auto" and environment.brave_api_key):
        return Service("Brave Search", ("BRAVE_API_KEY", "BRAVE_BASE_URL"), _ask_brave)
    return None


class _Result(BaseModel):
    title: str | None = None
    url: str | None = None
    content: str | None = None
    description: str | None = None


class _Results(BaseModel):
    results: list[_Result]
    unresponsive_engines: list[Any] = []


class _BraveReply(BaseModel):
    query: dict[str, Any]
    web: _Results = _Results(results=[])


async def _ask_searxng(environment: Environment, query: str) -> list[Hit]:
    if not environment.searxng_url:
        raise SearchError("Web search is not set up. An admin must set SEARXNG_URL.")
    url = f"{environment.searxng_url.removesuffix('/search')}/search"
    status, body = await _get("SearXNG", url, {"q": query, "format": "json"})
    if status == 403:
        raise SearchError(
            "SearXNG refuses to send JSON. An admin must add `json` to `search.formats` in its settings.yml."
        )
    reply = _read(_Results, status, body, "SearXNG", "SEARXNG_URL")
    if reply.unresponsive_engines and not reply.results:
        raise SearchError("SearXNG found nothing, but not all of its engines answered. Try again later.")
    return [Hit(each.title or "", each.url or "", each.content or "") for each in reply.results]


async def _ask_brave(environment: Environment, query: str) -> list[Hit]:
    if not environment.brave_api_key:
        raise SearchError("Web search is not set up. An admin must set BRAVE_API_KEY.")
    words = " ".join(query.split()[:_MOST_WORDS_FOR_BRAVE])
    status, body = await _get(
        "Brave Search",
        f"{environment.brave_url}/res/v1/web/search",
        {"q": words, "count": str(MOST_HITS), "text_decorations": "false"},
        {"X-Subscription-Token": environment.brave_api_key},
    )
    if status in (401, 403) or (status == 422 and b"SUBSCRIPTION_TOKEN_INVALID" in body):
        raise SearchError("Brave Search did not accept the key. An admin should check BRAVE_API_KEY.")
    if status == 402:
        raise SearchError("The account for Brave Search is out of credit. An admin can top it up.")
    return [
        Hit(html.unescape(each.title or ""), each.url or "", html.unescape(each.description or ""))
        for each in _read(_BraveReply, status, body, "Brave Search", "BRAVE_BASE_URL").web.results
    ]


async def _get(
    name: str, url: str, parameters: Mapping[str, str], headers: Mapping[str, str] | None = None
) -> tuple[int, bytes]:
    """Asks a search service.

    No redirect is followed: it would take the key along, and a query can make SearXNG send one.
    """
    try:
        async with (
            client_session() as session,
            session.get(
                url,
                params=parameters,
                headers={"Accept": "application/json", **(headers or {})},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=MAX_SECONDS),
            ) as response,
        ):
            if (body := await read_at_most(response, MAX_BYTES)) is None:
                raise SearchError(f"The reply of {name} is larger than {MAX_BYTES // 10**6} MB.")
            return response.status, body
    except TimeoutError:
        raise SearchError(f"{name} did not answer within {MAX_SECONDS} seconds. Try again later.") from None
    except (aiohttp.ClientError, ValueError):
        raise SearchError(f"{name} could not be reached, or its reply broke off. Try again later.") from None


def _read(shape: type[Body], status: int, body: bytes, name: str, address_variable: str) -> Body:
    if status == 429:
        raise SearchError(f"{name} is rate limited just now. Try again later.")
    if status >= 500:
        raise SearchError(f"{name} is failing just now (HTTP status {status}). Try again later.")
    advice = f"An admin should check {address_variable}."
    if status != 200:
        raise SearchError(f"{name} answered with HTTP status {status}. {advice}")
    try:
        return shape.model_validate_json(body)
    except ValidationError:
        raise SearchError(f"The reply of {name} is not a list of search results. {advice}") from None
