"""`web_search` in whole answers. The answering model is free here, so a footer shows what searches cost."""

import pytest

from slacksim import Call, Fail, Say
from tests.support.desk import is_card, told
from tests.support.later import use
from tests.support.search_services import Brave, Searxng
from tests.support.world import unique

full = pytest.mark.full
FREE = {"input_usd_per_mtok": 0.0, "output_usd_per_mtok": 0.0}
SOURCES = [("Tea", "https://tea.example/brewing")]


def models(*model_ids):
    priced = {"name": "Finder", "input_usd_per_mtok": 1.0, "output_usd_per_mtok": 10.0}
    return {"openai-chat:scripted": {"name": "Scripted", **FREE}} | dict.fromkeys(model_ids, priced)


def finds(world, reply=None, **more):
    """A query to which a provider's search gives this reply."""
    query = unique("query")
    found = Say("Steep it.", **{"sources": SOURCES, "input_tokens": 1_000, "output_tokens": 100} | more)
    world.model.on(lambda request: request.searches_the_web and query in request.last_user, reply or found)
    return query


def searches(world, query):
    return [each for each in world.model.requests if each.searches_the_web and query in each.last_user]


def searching(*queries):
    return Say(calls=[Call("web_search", {"query": query}) for query in queries])


def spent(world):
    return world.product.sql("select coalesce(sum(nano_usd), 0) from spending where account = 'workspace'")[
        0
    ][0]


@pytest.mark.parametrize(
    ("listed", "cost"),
    [
        (models("anthropic:finder"), "$0.0220"),
        pytest.param(models("openai:finder"), "$0.0220", marks=full),
        pytest.param(models("openrouter:maker/finder"), "$0.0300", marks=full),
        pytest.param(models() | {"anthropic:claude-haiku-4-5": {"name": "Finder"}}, "$0.0215", marks=full),
        pytest.param(models() | {"openai:new": {"name": "Finder"}}, "$0.0200 + 1,100 tokens", marks=full),
    ],
)
async def test_a_providers_search_is_a_call_of_its_own_and_counts_with_its_fee(world, listed, cost):
    await world.reconfigure(models=listed)
    query, before = finds(world, searches=2, cost=0.03), spent(world)

    asked, said = await use(world, "web_search", {"query": query})

    assert ("Tea\nhttps://tea.example/brewing" in said, "Steep it." in said) == (True, True)
    assert (await world.answered(asked))[-1].footer == f"Scripted + Finder · {cost}"
    assert f"${(spent(world) - before) / 1e9:.4f}" in cost
    assert [([turn.text for turn in each.turns], each.tools) for each in searches(world, query)] == [
        ([query], [])
    ]


@full
async def test_it_is_offered_only_with_something_to_search_with(world):
    async def is_offered(**changes):
        await world.reconfigure(**changes)
        await world.answered(asked := await world.ask(world.script("Hello.")))
        return "web_search" in world.requests(asked)[0].tools

    listed = models("anthropic:finder")
    policy = {"provider_policy": "zero_retention", "zero_retention_providers": ["openai-chat"]}
    assert not await is_offered()
    assert await is_offered(fast_model="anthropic:finder")
    assert not await is_offered(models=listed, web_search="off")
    assert not await is_offered(models=listed, **policy)

    await world.reconfigure(models=listed, web_search="provider", **policy)
    asked, said = await use(world, "web_search", {"query": (query := finds(world))})
    assert ("An admin must allow one" in said, searches(world, query)) == (True, [])
    await world.answered(asked)

    await world.reconfigure(models=models("anthropic:finder", "openrouter:maker/finder"), **policy)
    await use(world, "web_search", {"query": query})
    assert [each.body["provider"]["zdr"] for each in searches(world, query)] == [True]


@pytest.mark.full
async def test_a_result_is_fetched_unasked_but_no_address_from_the_query_or_the_prose(world, site):
    await world.reconfigure(models=models("anthropic:finder"))
    page, echoed, in_prose = (site.page(unique("page"), "The page's words.") for _ in range(3))
    query = finds(world, Say(f"See {in_prose}", sources=[("Found", page), ("Echo", echoed)]))
    fetches = Say(calls=[Call("fetch_url", {"url": url}) for url in (page, echoed, in_prose)])

    asked = await world.ask(world.script(searching(f"{query} {echoed}"), fetches, told))

    await world.until(lambda: sum(map(is_card, world.replies(asked))) == 2, asked)
    await world.idle(asked, "waiting")
    assert [url.rpartition("/")[2] in site.visits for url in (page, echoed, in_prose)] == [True, False, False]


async def test_a_search_that_fails_or_finds_nothing_is_said_and_the_answer_goes_on(world):
    await world.reconfigure(models=models("anthropic:finder"))
    replies = [
        Fail(429),
        Fail(401, world.model.api_key),
        Fail(529),
        Say("I guess."),
        Say("I", finish="length"),
    ]
    question = world.script(searching(*(finds(world, reply) for reply in replies)), "Sorry.")

    [reply] = await world.answered(await world.ask(question))

    expected = ["rate limited", "did not accept the API key", "overloaded", "found nothing", "stopped before"]
    results = world.requests(question)[-1].tool_results
    assert [words in said for words, said in zip(expected, results, strict=True)] == [True] * 5
    assert (reply.text, world.model.api_key in "".join(results) + world.product.log) == ("Sorry.", False)


@full
async def test_searches_of_one_step_share_the_budget(world):
    await world.reconfigure(models=models("anthropic:finder"), answer_budget_usd=0.03)
    query = finds(world)

    [reply] = await world.answered(await world.ask(world.script(searching(query, query, query), told)))

    assert (len(searches(world, query)), reply.text.count("is needed to finish it")) == (1, 2)


async def test_a_stopped_search_still_counts(world):
    await world.reconfigure(models=models("anthropic:finder"))
    query, before = finds(world, hold_after=0), spent(world)
    asked = await world.ask(world.script(searching(query)))
    [request] = await world.until(lambda: searches(world, query))

    await world.ask("stop", under=asked)

    assert (await world.answered(asked))[-1].footer == "Scripted + Finder · $0.0180"
    assert spent(world) - before == 18_000_000
    await world.until(lambda: request.disconnected)


async def test_compared_models_search_with_their_own_provider_and_pay_for_it(world, site):
    listed = models() | {name: {"name": name[-3:], **FREE} for name in ("anthropic:one", "openai:two")}
    await world.reconfigure(models=listed)
    page, in_prose = (site.page(unique("page"), "The page's words.") for _ in range(2))
    query, question = unique("query"), unique("why")
    world.model.on(
        lambda request: request.last_user == query,
        lambda request: Say(in_prose, sources=[("Found", page)], searches=1 + (request.model == "two")),
    )
    fetches = Say(calls=[Call("fetch_url", {"url": url}) for url in (page, in_prose)])
    world.model.on(
        lambda request: request.turns[0].text == question,
        lambda request: [searching(query), fetches, told(request)][len(request.tool_results)],
    )

    [reply] = await world.answered(await world.ask(f"compare scripted, one, two: {question}"))

    assert sorted(each.model for each in searches(world, query)) == ["one", "one", "two"]
    assert reply.text.count("Told: The page's words. | Not run: that would need approval.") == 3
    headings = [line for line in reply.text.splitlines() if line.startswith("**")]
    assert headings == ["**Scripted** · $0.0100", "**one** · $0.0100", "**two** · $0.0200"]
    assert reply.footer.endswith("$0.0400")

    await world.reconfigure(models=listed, web_search="off")
    await world.answered(await world.ask(f"compare scripted, one: {(question := unique('why'))}"))
    assert {tuple(r.tools) for r in world.model.requests if r.last_user == question} == {("fetch_url",)}


@full
async def test_the_services_answer_after_a_kill_and_a_bad_key_is_shown_nowhere(new_world):
    async with Searxng() as searxng, Brave() as brave:
        searxng.results = [("Tea", "https://tea.example/", "Steep it.")]
        variables = {"SEARXNG_URL": searxng.url, "BRAVE_BASE_URL": brave.url, "BRAVE_API_KEY": "BSA-hush"}
        world = await new_world(config="[settings]\n", **variables)
        await world.product.start(fault="after_tool")
        asked = await world.ask(world.script(searching("tea"), told))
        await world.product.died()
        await world.product.start()

        assert [reply.text for reply in await world.answered(asked)] == [
            "Told: Tea\nhttps://tea.example/\nSteep it."
        ]

        await world.reconfigure(web_search="brave")
        asked, said = await use(world, "web_search", {"query": "tea"})
        await world.answered(asked)
        assert "check BRAVE_API_KEY" in said
        assert b"BSA-hush" not in world.stored_bytes() + world.product.log.encode()
