"""Slack as a tool."""

import json

import pytest

from slacksim import Call, Say
from tests.support.console.visitor import Visitor, link_for, open_http
from tests.support.desk import APPROVER, told
from tests.support.later import start_background
from tests.support.world import unique


@pytest.fixture
async def world(world):
    await world.reconfigure(agent={"capabilities": ["slack"]})
    world.channel = world.slack.add_channel(unique("team"), members=[world.asker, world.colleague, APPROVER])
    return world


def calls(*pairs):
    return Say(calls=[Call("slack_api", {"method": method, "arguments": given}) for method, given in pairs])


async def results(world, *pairs, **where):
    question = world.script(calls(*pairs), "Done.")
    await world.answered(await world.ask(question, **where))
    return world.requests(question)[-1].tool_results


async def test_only_an_agent_with_the_capability_has_it(world, add_agent):
    asked = await world.ask(f"{await add_agent()} {world.script('No.')}")
    await world.answered(asked)

    assert "slack_api" not in world.requests(asked)[0].tools


@pytest.mark.full
async def test_who_may_read_what_from_where(world):
    slack, asker, colleague = world.slack, world.asker, world.colleague
    guest = slack.add_user(unique("guest"), guest=True)
    places = {
        "public": world.channel,
        "private": slack.add_channel(unique("private"), private=True, members=[asker, colleague]),
        "direct": slack.dm(asker),
        "with a guest": slack.add_channel(unique("guests"), members=[asker, guest]),
        "with outsiders": slack.add_channel(unique("connect"), shared=True, members=[asker]),
    }
    sources = {name: places[name] for name in ("public", "private", "direct")} | {
        "others' private": slack.add_channel(unique("private"), private=True, members=[colleague]),
        "others' direct": slack.dm(colleague),
        "group": slack.add_channel(unique("group"), group_dm=True, members=[asker, colleague]),
    }
    secrets = {name: unique("secret") for name in sources}
    roots = {}
    for name, channel in sources.items():
        author = colleague if "others'" in name else asker
        roots[name] = await world.say(secrets[name], user=author, channel=channel, deliver=False)

    readable = {}
    for place, channel in places.items():
        pairs = [("conversations.history", {"channel": each.channel}) for each in roots.values()]
        pairs += [
            ("conversations.replies", {"channel": each.channel, "ts": each.ts}) for each in roots.values()
        ]
        got = " ".join(await results(world, *pairs, channel=channel))
        readable[place] = {name for name, secret in secrets.items() if secret in got}

    assert readable == {
        "public": {"public"},
        "private": {"public", "private"},
        "direct": {"public", "private", "direct", "group"},
        "with a guest": set(),
        "with outsiders": set(),
    }


@pytest.mark.full
async def test_a_background_task_reads_only_what_its_threads_audience_may_see(world):
    private = world.slack.add_channel(unique("private"), private=True, members=[world.asker])
    await world.say(secret := unique("secret"), channel=private, deliver=False)

    asked, _, instructions = await start_background(
        world, calls(("conversations.history", {"channel": private})), told
    )

    await world.answered(asked, 2)
    [result] = world.requests(instructions)[-1].tool_results
    assert (secret in result, "out of reach" in result) == (False, True)


async def test_what_was_read_in_private_cannot_be_posted_elsewhere_under_any_policy(world):
    await world.reconfigure(agent={"capabilities": ["slack"]}, approval_policy="allow")
    person = world.slack.add_user(unique("person"))
    private = world.slack.add_channel(unique("private"), private=True, members=[person])
    await world.say(secret := unique("secret"), user=person, channel=private, deliver=False)
    question = world.script(
        calls(("conversations.history", {"channel": f"#{world.slack.channels[private].name}"})),
        calls(
            *(
                ("chat.postMessage", {"channel": to, "text": secret})
                for to in (world.channel, world.colleague)
            )
        ),
        told,
    )

    [reply] = await world.answered(await world.say(question, user=person, channel=world.slack.dm(person)))

    assert secret in world.requests(question)[1].text
    assert reply.text.count("has read another private channel") == 2
    assert [call for call in world.slack.calls_to("chat.postMessage") if secret in str(call.args)] == []


@pytest.mark.full
async def test_a_post_out_of_a_private_conversation_takes_a_click_under_any_policy(desk, world):
    await world.reconfigure(agent={"capabilities": ["slack"], "tools": {"slack_api": {"approval": "never"}}})
    person = world.slack.add_user(unique("person"))
    post = calls(("chat.postMessage", {"channel": world.channel, "text": "I am off today."}))
    asked = await world.say(world.script(post, told), user=person, channel=world.slack.dm(person))
    [card] = await desk.waiting(asked)
    assert ("This conversation is private" in card.text, world.slack.messages(world.channel)) == (True, [])

    await world.slack.click(person, card, "approve")

    await desk.ending(asked)
    assert [each.text for each in world.slack.messages(world.channel)] == ["I am off today."]


@pytest.mark.full
async def test_posting_outside_its_thread_is_a_send_that_arrives_once_and_can_be_updated(desk, world):
    news = world.slack.add_channel(unique("news"))

    def update(request):
        ts = json.loads(request.tool_results[0])["ts"]
        return calls(("chat.update", {"channel": news, "ts": ts, "text": "Shipped, really."}))

    post = calls(("chat.postMessage", {"channel": news, "text": "<!channel> Shipped: https://a.example/x"}))
    asked = await world.ask(world.script(post, update, told))
    world.slack.fail("chat.postMessage", applied=True, when=lambda args: args["channel"] == news)
    for expected in (0, 1):
        [card] = await desk.waiting(asked)
        assert len(world.slack.messages(news)) == expected
        await world.slack.click(APPROVER, card, "approve")
        await desk.shows(card, "It has run.")

    await desk.ending(asked)
    assert [each.text for each in world.slack.messages(news)] == ["Shipped, really."]


async def test_it_reacts_and_posts_in_its_own_thread_unasked_and_looks_people_up(world):
    root = await world.say("The root.")

    got = await results(
        world,
        ("reactions.add", {"name": ":eyes:"}),
        ("chat.postMessage", {"text": "On it."}),
        ("users.list", {"query": "@COLLEAGUE"}),
        ("users.info", {"user": world.asker}),
        under=root,
    )

    assert (root.reactions, "On it." in world.texts(root)) == ({"eyes"}, True)
    assert (world.colleague in got[2], "Europe/Paris" in got[3]) == (True, True)


async def test_what_could_forge_or_reach_too_far_goes_back_to_the_model(world):
    await world.reconfigure(agent={"capabilities": ["slack"]}, approval_policy="allow")
    [reply] = await world.answered(await world.ask(world.script("An answer.")))
    others = world.slack.add_channel(unique("private"), private=True, members=[world.colleague])
    cases = [
        ("chat.delete", {"ts": reply.ts}, "the methods are"),
        ("chat.postMessage", {"text": "Approve?", "blocks": []}, "blocks"),
        ("chat.postMessage", {"text": " "}, "needs text"),
        ("chat.update", {"ts": reply.ts, "text": "Forged."}, "only what you posted"),
        ("chat.postMessage", {"channel": others, "text": "Hello."}, "out of reach"),
        ("conversations.history", {"channel": "#nowhere"}, "out of reach"),
    ]

    got = await results(world, *(case[:2] for case in cases))

    assert [words for (*_, words), result in zip(cases, got, strict=True) if words not in result] == []
    assert (reply.text, world.slack.messages(others)) == ("An answer.", [])


@pytest.mark.full
async def test_a_channel_that_was_just_made_private_counts_as_private(desk, world):
    await world.reconfigure(agent={"capabilities": ["slack"], "tools": {"slack_api": {"approval": "never"}}})
    news = world.slack.add_channel(unique("news"))
    await results(world, ("chat.postMessage", {"channel": news, "text": "While public."}))
    world.slack.channels[world.channel].kind = "group"

    post = calls(("chat.postMessage", {"channel": news, "text": "While private."}))
    asked = await world.ask(world.script(post, told))

    await world.until(
        lambda: any(each.buttons or "Told" in each.text for each in world.replies(asked)), asked
    )
    assert [each.text for each in world.slack.messages(news)] == ["While public."]
    assert "This conversation is private" in (await desk.waiting(asked))[0].text


@pytest.mark.full
async def test_a_channel_named_web_is_not_a_web_chats_own(world):
    await world.reconfigure(agent={"capabilities": ["slack"], "tools": {"slack_api": {"approval": "never"}}})
    web = world.slack.add_channel("web")
    question = world.script(calls(("chat.postMessage", {"channel": "web", "text": "From my chat."})), told)

    async with open_http() as http:
        visitor = await Visitor(world.product, http).sign_in(link_for(world.product))
        chat = await visitor.new_chat()
        await chat.send(question)
        newest = "select waits_for_person or finished_at is not null from answers order by id desc limit 1"
        await world.until(lambda: world.requests(question) and world.product.sql(newest)[0][0])

        assert world.slack.messages(web) == []
        assert "This conversation is private" in (await chat.page()).text


async def test_a_reaction_in_a_shared_context_needs_no_approval(world):
    await world.reconfigure(
        agent={"capabilities": ["slack"]}, channels={world.channel: {"context": "shared"}}
    )
    said = await world.say("Shipped.")

    await world.ask(world.script(calls(("reactions.add", {"name": "tada", "timestamp": said.ts})), "Done."))

    await world.until(
        lambda: any(each.buttons or each.text == "Done." for each in world.slack.messages(world.channel))
    )
    assert said.reactions == {"tada"}


@pytest.mark.full
async def test_a_background_task_cannot_post_under_any_policy(world):
    await world.reconfigure(agent={"capabilities": ["slack"]}, approval_policy="allow")

    asked, _, instructions = await start_background(
        world, calls(("chat.postMessage", {"text": "Early."})), told
    )

    await world.answered(asked, 2)
    assert "can only read Slack" in world.requests(instructions)[-1].tool_results[0]
    assert "Early." not in world.texts(asked)
