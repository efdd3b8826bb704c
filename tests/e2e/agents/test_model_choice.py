"""The allowed list, Auto, the policy on providers, `with`, `ask_model` and `compare`."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from lockstitch.agent.tools.execution import run_unstored
from lockstitch.config.settings import Settings
from lockstitch.conversations.answer_models import Effect, ToolCall
from lockstitch.features.web.tools import FETCH_URL
from slacksim import Call, Fail, Say
from tests.support.desk import told
from tests.support.ports import free_port
from tests.support.world import unique


def priced(name, **more):
    return {"name": name, "input_usd_per_mtok": 0.0, "output_usd_per_mtok": 100.0, **more}


MODELS = {
    "openai-chat:scripted": priced("Scripted"),
    "anthropic:big": priced("Big One", good_for="hard proofs"),
    "openrouter:maker/small": priced("Small One"),
    "openai-chat:quick": priced("Quick", allowed=False),
}


@pytest.fixture
async def world(world):
    await world.reconfigure(models=MODELS)
    return world


def is_pick(request):
    return request.system.startswith("Pick the model")


def alone(world, question):
    """Requests that hold the question and nothing else of the conversation."""
    return [each for each in world.model.requests if each.turns and each.turns[0].text == question]


async def test_with_answers_one_message_with_that_model(world):
    first, second, third = (world.script(f"Reply {number}.") for number in range(3))
    asked, release = await world.begin()
    for text in (first, f"*With big:* {second}", third):
        last = await world.ask(text, under=asked)
    await world.until(lambda: last.reactions)
    release()

    replies = await world.answered(asked, 4)

    assert [reply.footer.partition(" · ")[0] for reply in replies[1:]] == ["Scripted", "Big One", "Scripted"]
    assert "big" not in world.requests(second)[0].last_user.lower()


async def test_an_edit_to_a_waiting_message_changes_its_model(world):
    asked, release = await world.begin()
    question = world.script("Edited.")
    waiting = await world.ask(f"with big: {question}", under=asked)
    await world.until(lambda: waiting.reactions)
    await world.slack.edit(waiting, f"{world.mention} with small: {question}")
    await world.slack.settled()
    release()

    assert (await world.answered(asked, 2))[-1].footer.startswith("Small One")


async def test_a_bad_choice_gets_a_private_list_and_no_answer_is_counted(world):
    [[answers]] = world.product.sql("select count(*) from answers")

    sent = [
        await world.ask(text) for text in ("with quick: hello", "compare big, s: why?", "compare big: why?")
    ]

    notes = " ".join(
        await world.until(lambda: len(world.notes(world.asker)) == 3 and world.notes(world.asker))
    )
    assert "You can choose Scripted, Big One or Small One." in notes
    assert "could mean Scripted or Small One" in notes
    assert "two or three" in notes
    assert (world.product.sql("select count(*) from answers"), [world.replies(m) for m in sent]) == (
        [(answers,)],
        [[]] * 3,
    )


@pytest.mark.full
async def test_a_chosen_model_that_fails_is_not_replaced_by_another(world):
    await world.reconfigure(models=MODELS, fallback_models=["openai-chat:scripted"])
    asked = await world.ask(f"with big: {world.script(Fail(401), 'From the fallback.')}")

    assert "Big One did not accept" in (await world.answered(asked))[0].text


@pytest.mark.full
@pytest.mark.parametrize(
    ("verdict", "footer"),
    [
        (Say("2"), "Auto → Big One + Quick"),
        (Say("Any!"), "Auto → Scripted + Quick"),
        (Fail(401), "Auto → Scripted"),
    ],
)
async def test_auto_picks_once_for_each_request(world, verdict, footer):
    await world.reconfigure(models=MODELS, agent={"model": "auto"})
    question = world.script(Say(calls=[Call("desk__look", {"key": "any"})]), "Proved.")
    world.model.on(lambda request: is_pick(request) and question in request.text, verdict)

    [reply] = await world.answered(await world.ask(question))

    assert reply.footer.startswith(f"{footer} · $")
    picks = [each for each in world.model.requests if is_pick(each) and question in each.text]
    assert len(picks) == (2 if isinstance(verdict, Fail) else 1)
    assert ("hard proofs" in picks[0].system, "Quick" in picks[0].system) == (True, False)


@pytest.mark.full
async def test_under_zero_retention_only_marked_providers_and_openrouter_see_anything(world):
    policy = {"models": MODELS, "provider_policy": "zero_retention"}
    await world.reconfigure(**policy)
    before = len(world.model.requests)
    root = await world.ask("Hello?")
    assert "No model that I may use meets" in (await world.answered(root))[0].text
    await world.say("Chatter for the judge.", user=world.colleague, under=root)
    await world.ask("with big: hello")
    assert "You can choose Small One." in (await world.until(lambda: world.notes(world.asker)))[0]
    await world.idle(root)
    assert world.model.requests[before:] == []

    refused = Fail(404, "No endpoints found matching your data policy (Zero data retention).")
    asked = await world.ask(f"with small: {world.script(refused)}")
    assert "No provider of Small One meets" in (await world.answered(asked))[0].text
    assert world.requests(asked)[0].body["provider"] == {"zdr": True, "data_collection": "deny"}

    await world.reconfigure(
        **policy, zero_retention_providers=["anthropic"], fallback_models=["anthropic:big"]
    )
    assert (await world.answered(await world.ask(world.script("Fine."))))[0].footer.startswith("Big One")


async def test_the_agent_asks_other_models_three_times_and_carries_on_if_one_is_unusable(world):
    prompt = unique("prompt")
    world.model.on(
        lambda request: request.last_user == prompt,
        lambda request: Fail(401) if request.model == "maker/small" else Say("Advice."),
    )
    asks = [
        Call("ask_model", {"model": name, "prompt": prompt})
        for name in ("quick", "big", "small", "big", "big")
    ]
    question = world.script(Say(calls=asks), "Thanks.")

    [reply] = await world.answered(await world.ask(question))

    expected = ["is not allowed here", "Advice.", "did not accept the API key", "Advice.", "3 times at most"]
    assert all(
        words in got for words, got in zip(expected, world.requests(question)[-1].tool_results, strict=True)
    )
    assert {(len(each.turns), each.system, tuple(each.tools)) for each in alone(world, prompt)} == {
        (1, "", ())
    }
    assert "you can ask are: Scripted, Big One, Small One." in world.requests(question)[0].system
    assert (reply.text, reply.footer.partition(" · ")[0]) == ("Thanks.", "Scripted + Big One")


@pytest.mark.full
async def test_it_asks_no_more_once_the_budget_is_needed_to_finish(world):
    prompt = unique("prompt")
    world.model.on(
        lambda request: request.last_user == prompt,
        lambda request: Say("Advice.", output_tokens=request.max_tokens),
    )
    asks = Say(calls=[Call("ask_model", {"model": "big", "prompt": prompt})], output_tokens=1_000)
    await world.reconfigure(models=MODELS)
    question = world.script(asks, told)
    [reply] = await world.answered(await world.ask(question))
    assert (reply.text.startswith("Told: Advice."), alone(world, prompt)[0].max_tokens) == (True, 3_000)

    await world.reconfigure(models=MODELS, answer_budget_usd=0.21)
    [reply] = await world.answered(await world.ask(world.script(asks, told)))
    assert "is needed to finish it" in reply.text


async def test_a_comparison_asks_all_at_once_with_the_question_alone_and_shows_one_message(world):
    root = await world.ask(world.script("The thread's own words."))
    await world.answered(root)
    question, gate = unique("why"), asyncio.Event()
    replies = {
        "scripted": Say("Short.", hold_after=1, gate=gate, output_tokens=10),
        "big": Say(
            "```\n" + "a very long line of code\n" * 900,
            chunk_size=5_000,
            hold_after=1,
            gate=gate,
            output_tokens=20,
        ),
        "maker/small": Fail(401),
    }
    world.model.on(lambda request: request.last_user == question, lambda request: replies[request.model])

    await world.ask(f"compare scripted, big and small: {question}", under=root)
    await world.until(lambda: len(alone(world, question)) == 3)  # While none has answered.
    gate.set()

    _, reply = await world.answered(root, 2)
    assert reply.text.startswith("**Scripted** · $0.0010\n\nShort.\n\n**Big One** · $0.0020\n\n```\na very")
    assert "```\n\n_Cut to fit._\n\n**Small One**\n\n_The provider of Small One did not accept" in reply.text
    assert reply.footer == "Scripted + Big One + Small One · $0.0030"
    assert {(len(each.turns), tuple(each.tools)) for each in alone(world, question)} == {
        (1, ("web_search", "fetch_url"))
    }
    follow_up = world.script("The first.")
    await world.ask(follow_up, under=root)
    await world.answered(root, 3)
    assert ("Short." in world.requests(follow_up)[0].text, world.requests(follow_up)[0].model) == (
        True,
        "scripted",
    )


async def test_compared_models_read_pages_under_the_same_rules(world, site):
    await world.reconfigure(models=MODELS, fetch_private_hosts=[site.host])
    address = site.page(unique("page"), "The page's own words.")
    question = f"{unique('read')} {address}"

    def reads_then_leaks(request):
        if len(request.turns) > 3:
            return Say(" / ".join(turn.text for turn in request.turns if turn.role == "tool"))
        return Say(calls=[Call("fetch_url", {"url": address + ("?secret" if request.tool_results else "")})])

    world.model.on(lambda request: request.turns[0].text == question, reads_then_leaks)

    [reply] = await world.answered(await world.ask(f"compare scripted, big: {question}"))

    assert reply.text.count("The page's own words. / Not run: that would need approval.") == 2


async def test_a_page_that_cannot_be_read_does_not_end_a_comparison(world):
    closed = f"127.0.0.1:{free_port()}"
    await world.reconfigure(models=MODELS, fetch_private_hosts=[closed])
    question = f"{unique('read')} http://{closed}/"

    def replies(request):
        if request.model == "big":
            return Say("From memory.")
        reads = Say(calls=[Call("fetch_url", {"url": f"http://{closed}/"})])
        return Say(f"Unread: {request.tool_results[0]}") if request.tool_results else reads

    world.model.on(lambda request: request.turns[0].text == question, replies)

    [reply] = await world.answered(await world.ask(f"compare scripted, big: {question}"))

    assert ("Unread: " in reply.text, "From memory." in reply.text) == (True, True)


async def test_a_fetch_that_breaks_unexpectedly_is_a_result_for_the_compared_model():
    async def breaks(context, arguments):
        raise RuntimeError("A bug in a parser.")

    attempt = SimpleNamespace(settings=Settings(), answer=SimpleNamespace(id=1))
    call = ToolCall(tool="fetch_url", effect=Effect.READ, arguments='{"url": "https://a.example/"}')

    result = await run_unstored(SimpleNamespace(attempt=attempt), replace(FETCH_URL, run=breaks), call)

    assert (result.text, result.is_error) == ("The tool failed unexpectedly.", True)


async def test_a_compared_model_gets_no_more_pages_than_its_share_can_read(world, site):
    dear = {key: entry | {"input_usd_per_mtok": 100.0} for key, entry in MODELS.items()}
    await world.reconfigure(models=dear, fetch_private_hosts=[site.host])
    pages = [site.page(unique("page"), "Many words. " * 1_000) for _ in range(5)]
    question = " ".join([unique("read"), *pages])
    reads = Say(calls=[Call("fetch_url", {"url": page}) for page in pages], input_tokens=10, output_tokens=10)
    world.model.on(
        lambda request: request.turns[0].text == question, lambda r: Say("Read.") if r.tool_results else reads
    )

    await world.answered(await world.ask(f"compare scripted, big: {question}"))

    read = [each.tool_results for each in world.model.requests if each.turns[0].text == question]
    sizes = [len("".join(results)) for results in read if results]
    assert len(sizes) == 2
    assert all(4_000 < size <= 5_000 for size in sizes)


async def test_a_share_under_two_cents_is_not_asked_and_a_larger_one_is_not_stopped(world):
    await world.reconfigure(models=MODELS, answer_budget_usd=0.05)
    question = unique("why")
    world.model.on(lambda request: request.last_user == question, Say("Dear.", output_tokens=1_000))

    [three] = await world.answered(await world.ask(f"compare scripted, big, small: {question}"))
    assert (three.text.count("under $0.02"), alone(world, question)) == (3, [])
    [two] = await world.answered(await world.ask(f"compare scripted, big: {question}"))
    assert (two.text.count("Dear."), two.footer) == (2, "Scripted + Big One · $0.2000")


async def test_with_the_choice_off_a_comparison_is_refused_and_with_is_a_word(world):
    await world.reconfigure(models=MODELS, model_choice=False)

    await world.ask("compare scripted, big: why?")
    asked = await world.ask(f"with big: {world.script('Plain.')}")

    assert (await world.answered(asked))[0].footer.startswith("Scripted")
    assert "ask_model" not in world.requests(asked)[0].tools
    assert "turned the choice of model off" in (await world.until(lambda: world.notes(world.asker)))[0]


@pytest.mark.full
async def test_a_kill_in_a_comparison_leaves_one_message(new_world):
    world = await new_world(config="[settings]\n")
    await world.product.start()
    await world.reconfigure(models=MODELS)
    world.model.default = Say("Never.", hold_after=1)
    asked = await world.ask("compare scripted, big: why?")
    await world.until(lambda: len(world.model.requests) == 2)
    await world.product.kill()
    world.model.default = Say("Because.")

    await world.product.start()

    assert [reply.text.count("Because.") for reply in await world.answered(asked)] == [2]
