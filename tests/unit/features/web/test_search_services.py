import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from cli.doctor.findings import Installation, Verdict
from cli.doctor.integrations import check_web_search
from lockstitch.config.environment import parse_environment
from lockstitch.features.web import search_services
from lockstitch.features.web.search_results import Hit, SearchError, tell_of
from lockstitch.features.web.search_services import service_for
from lockstitch.maintenance.stored import Stored
from tests.support.ports import free_port
from tests.support.search_services import Brave, Searxng


@pytest.fixture
async def searxng():
    async with Searxng() as service:
        yield service


@pytest.fixture
async def brave():
    async with Brave() as service:
        yield service


@pytest.fixture(params=["searxng", "brave"])
def service(request, searxng, brave):
    return searxng if request.param == "searxng" else brave


def variables(service):
    if isinstance(service, Searxng):
        return {"SEARXNG_URL": service.url}
    return {"BRAVE_BASE_URL": service.url, "BRAVE_API_KEY": service.api_key}


async def search(given, query="tea", choice="auto"):
    environment = parse_environment(given)
    return await service_for(choice, environment).ask(environment, query)


async def test_query_and_results_arrive_intact(service):
    service.results = [("Чай", "https://a.example/?a=1&b=2", "Tea & <milk> isn't чай")]

    assert await search(variables(service), "чай & tea #1 +x") == [Hit(*service.results[0])]
    assert service.queries[0].text == "чай & tea #1 +x"


async def test_nothing_found_is_said_even_for_a_wordy_query(service):
    assert "found nothing" in tell_of(await search(variables(service), "a " * 150), "").text


async def test_searxng_goes_first_unless_brave_is_named(searxng, brave):
    both = variables(brave) | {"SEARXNG_URL": searxng.endpoint}
    await search(both, "first")
    await search(both, "second", "brave")

    assert [[query.text for query in each.queries] for each in (searxng, brave)] == [["first"], ["second"]]
    assert service_for("provider", parse_environment(both)) is None


@pytest.mark.parametrize(("choice", "variable"), [("searxng", "SEARXNG_URL"), ("brave", "BRAVE_API_KEY")])
async def test_a_named_service_says_what_to_set(choice, variable):
    with pytest.raises(SearchError, match=f"must set {variable}"):
        await search({"BRAVE_BASE_URL": f"http://127.0.0.1:{free_port()}"}, choice=choice)


@pytest.mark.parametrize(
    ("switch", "value", "words"),
    [
        ("rate_limited", True, "rate limited"),
        ("outage", 502, "failing just now"),
        ("outage", 404, "check \\w+_URL"),
    ],
)
async def test_trouble_is_said_plainly(service, switch, value, words):
    setattr(service, switch, value)
    with pytest.raises(SearchError, match=words):
        await search(variables(service))


async def test_a_service_that_hangs_or_is_gone(service, monkeypatch):
    service.gate = asyncio.Event()
    monkeypatch.setattr(search_services, "MAX_SECONDS", 0.05)
    with pytest.raises(SearchError, match="did not answer"):
        await search(variables(service))
    service.gate.set()
    monkeypatch.undo()
    with pytest.raises(SearchError, match="could not be reached"):
        await search({"SEARXNG_URL": f"http://127.0.0.1:{free_port()}"})


async def test_searxng_with_json_off_or_its_engines_down(searxng):
    searxng.unresponsive_engines = [("duckduckgo", "CAPTCHA")]
    with pytest.raises(SearchError, match="engines"):
        await search(variables(searxng))
    searxng.json_enabled = False
    with pytest.raises(SearchError, match=r"search\.formats"):
        await search(variables(searxng))


@pytest.mark.parametrize("choice", ["searxng", "brave"])
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"text": "<html>Sign in, hush"}, "not a list of search results"),
        ({"text": "[]"}, "not a list"),
        ({"text": '{"results": [7], "query": {}, "web": {"results": "hush"}}'}, "not a list"),
        ({"body": b"\xff\xfe"}, "not a list"),
        ({"text": " " * 2_000_001}, "larger than 2 MB"),
        ({"status": 302, "headers": {"Location": "/elsewhere"}}, "status 302"),
    ],
)
async def test_a_strange_reply_is_neither_quoted_nor_followed(choice, reply, words):
    requests = []

    async def handle(request):
        requests.append(request)
        return web.Response(**reply)

    async with RawTestServer(handle, host="127.0.0.1") as server:
        url = str(server.make_url(""))
        with pytest.raises(SearchError, match=words) as raised:
            await search({"SEARXNG_URL": url, "BRAVE_BASE_URL": url, "BRAVE_API_KEY": "hush"}, choice=choice)
    assert (len(requests), "hush" in str(raised.value)) == (1, False)


def test_only_the_addresses_of_results_are_given():
    query = "tea https://out.example/a?secret=1 secret.out.example"
    urls = [
        "https://a.example/",
        "https://a.example/",
        "javascript:alert(1)",
        "https://b.example/ https://out.example/x",
        "https://out.example/a?secret=1&utm_source=search",
        "https://secret.out.example/",
    ]

    result = tell_of([Hit("See https://c.example\0", url, "or https://d.example") for url in urls], query)

    assert (result.given, result.is_outside_content) == ("https://a.example/", True)
    assert (result.text.count("See "), "\0" in result.text) == (3, False)


async def test_doctor_tries_the_service_and_shows_no_key(brave):
    async def check(given, bad=()):
        found = await check_web_search(Installation(parse_environment(given), bad, Stored(), None, False))
        return [(finding.verdict, finding.text) for finding in found]

    brave.results = [("Weather", "https://a.example/", "")]

    assert await check({}) == []
    assert await check(variables(brave)) == [(Verdict.OK, "Brave Search answers.")]
    assert await check(variables(brave) | {"BRAVE_API_KEY": "hush"}) == [
        (Verdict.FAIL, "Brave Search did not accept the key. An admin should check BRAVE_API_KEY.")
    ]
    assert await check(variables(brave), ["BRAVE_BASE_URL"]) == [
        (Verdict.NOTE, "Not checked until BRAVE_BASE_URL is mended.")
    ]
