"""Agents that wake on Slack's events."""

import json
import re
import tomllib
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import delete

from lockstitch.agent.llm.failures import EMPTY_REPLY
from lockstitch.config.filters import checked_filter, evaluate
from lockstitch.config.installation import home_workspace
from lockstitch.config.models import AgentVersion
from lockstitch.conversations.models import Origin
from lockstitch.db.columns import now
from lockstitch.features.agents import service
from lockstitch.identity.sign_in import installer
from lockstitch.runs.models import Run
from lockstitch.surfaces.slack.inbound.messages import read_message, time_ts
from lockstitch.surfaces.slack.inbound.routing import store_message
from slacksim import Call, Say
from tests.support.desk import APPROVER, SECOND, told
from tests.support.world import is_review, unique

ROOT = Path(__file__).parents[3]
SUITE = ROOT.parent / "shared" / "data" / "jsonlogic-tests.json"
ORDERS = [("message", "app_mention"), ("app_mention", "message")]


def recipe(name, **ids):
    """As the manual prints it."""
    text = re.search(rf"\n# {name}\n(.*?)(?=\n\n|\n```)", (ROOT / "docs/triggers.md").read_text(), re.S)[1]
    for example, real in ids.items():
        text = text.replace(example, real)
    return tomllib.loads(text)["agents"]["watcher"]["triggers"][0]


async def all_is_done(world):
    await world.have_runs_end()
    await world.slack.settled()


def requests_to(world, handle):
    return [request for request in world.model.requests if f"You are {handle}." in request.system]


@pytest.mark.skipif(not SUITE.exists(), reason="The JSONLogic suite is not here.")
def test_the_jsonlogic_suite_passes():
    cases = [case for case in json.loads(SUITE.read_text()) if isinstance(case, list)]

    assert len(cases) > 250
    assert [
        rule for rule, data, expected in cases if evaluate(checked_filter(json.dumps(rule)), data) != expected
    ] == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Mentions in one channel", {"mention", "mention, other order"}),
        (
            "New top-level messages of people",
            {"mention", "mention, other order", "top", "colleague's", "elsewhere", "direct"},
        ),
        ("Direct messages", {"direct"}),
        ("One person's messages", {"colleague's"}),
        ("Replies in threads", {"reply"}),
    ],
)
@pytest.mark.full
async def test_each_recipe_wakes_once_on_just_what_it_names(world, watch, name, expected):
    bot, other = world.slack.add_user(unique("alerts"), bot=True), world.slack.add_channel(unique("other"))
    root = await world.say("Before any trigger.", deliver=False)
    handle = await watch(recipe(name, C0123ABCD=world.channel, U0123ABCD=world.colleague))

    sent = {
        "mention": await world.ask("Hello.", order=ORDERS[0]),
        "mention, other order": await world.ask("Hello.", order=ORDERS[1]),
        "top": await world.say("Hello."),
        "colleague's": await world.say("Hello.", user=world.colleague),
        "bot's": await world.say("Hello.", user=bot),
        "reply": await world.say("Hello.", under=root),
        "elsewhere": await world.ask("Hello.", channel=other),
        "direct": await world.say("Hello.", channel=world.slack.dm(world.asker)),
    }
    await world.slack.settled()
    for message in sent.values():
        await world.slack.redeliver(message.deliveries[0])
    await world.slack.edit(sent["top"], "Hello again.")
    await world.slack.settled()
    await world.until(lambda: len(requests_to(world, handle)) >= len(expected))
    await all_is_done(world)

    assert {label: world.texts(each).count("Woken.") for label, each in sent.items()} == {
        label: int(label in expected) for label in sent
    }


@pytest.mark.parametrize("order", ORDERS)
async def test_one_message_wakes_an_agent_once_and_the_default_leaves_it_that_mention(world, watch, order):
    handle = await watch({"event": "message"}, {"event": "app_mention"}, {"event": "reaction_added"})

    asked, named = await world.ask("Hello.", order=order), await world.ask(f"{handle} hello.", order=order)
    await world.slack.react(world.colleague, asked, "eyes")
    await world.answered(named)
    await world.shows(asked, "Woken.")
    await all_is_done(world)

    assert (world.texts(asked), world.texts(named)) == (["Woken."], ["Woken."])
    assert {"ask_user", "schedule_task"} & set(
        next(r for r in requests_to(world, handle) if "woken" in r.text).tools
    ) == set()


@pytest.mark.parametrize("auto_archive", [True, False])
async def test_replies_continue_the_conversation_only_without_auto_archive(world, watch, auto_archive):
    top_level = json.dumps({"!": {"var": "event.thread_ts"}})
    handle = await watch({"event": "message", "filter": top_level, "auto_archive": auto_archive})
    alert = await world.say("Disk is full.", user=world.slack.add_user(unique("alerts"), bot=True))
    await world.shows(alert, "Woken.")
    await all_is_done(world)

    await world.say("Which disk?", under=alert)
    await world.slack.settled()
    if not auto_archive:
        await world.until(lambda: len(world.texts(alert)) == 2, alert)
    await all_is_done(world)

    assert len(requests_to(world, handle)) == len(world.texts(alert)) == (1 if auto_archive else 2)
    assert "Disk is full." in requests_to(world, handle)[-1].text


async def test_a_reaction_wakes_an_agent_in_the_thread_of_its_message(world, watch):
    root = await world.say("The root.")
    reply = await world.say("Please file this.", under=root)
    await world.say("Said later.", under=root)
    handle = await watch(recipe("A reaction"))

    for name in ("eyes", "ticket", "ticket"):
        await world.slack.react(world.colleague, reply, name)
    await world.shows(root, "Woken.")
    await all_is_done(world)

    [request] = requests_to(world, handle)
    assert [words in request.text for words in ("The root.", "Please file", ":ticket:", "Said later")] == [
        True
    ] * 3 + [False]


@pytest.mark.full
async def test_two_agents_that_trigger_each_other_fall_silent_until_a_person_writes(world, watch):
    for _ in range(2):
        await watch({"event": "message", "filter": '{"!!": {"var": "event.bot_id"}}'})
    other_bot = world.slack.add_user(unique("rival"), bot=True)

    async def talks_back(root):
        """The other bot answers each of our replies, until there is none."""
        answered = len(world.replies(root))
        for _ in range(10):
            await world.say(f"{world.mention} Thank you!", user=other_bot, under=root)
            await all_is_done(world)
            if answered == (answered := len(world.replies(root))):
                return answered
        raise AssertionError("They are still talking.")

    root = await world.say("Over to you two.")
    assert await talks_back(root) == 3
    await world.say("Go on.", under=root)
    await world.slack.settled()
    assert await talks_back(root) == 6


async def test_nobody_who_may_not_use_the_agent_wakes_it_and_it_can_keep_quiet(world, watch):
    shared = world.slack.add_channel(unique("shared"), shared=True)
    handle = await watch({"event": "message"}, replies=["NOTHING_TO_REPORT"], channels=[shared])
    guest, outsider = (
        world.slack.add_user(unique("guest"), guest=True),
        world.slack.add_user(unique("out"), team_id="T0OTHER"),
    )

    sent = [await world.say("Hello.", user=user, channel=shared) for user in (guest, outsider, world.asker)]
    await world.say("Outside its channels.")
    await all_is_done(world)

    assert len(requests_to(world, handle)) == 1
    assert [world.replies(each) for each in sent] == [[], [], []]


@pytest.mark.full
async def test_a_triggered_write_gets_a_card_in_the_thread_and_is_charged_to_the_agent(desk, world, watch):
    key = unique("key")
    await world.reconfigure(
        models={"openai-chat:scripted": {"input_usd_per_mtok": 1.0, "output_usd_per_mtok": 1.0}}
    )
    world.product.sql("delete from spending")
    calls = Say(calls=[Call("desk__write", {"key": key})])
    await watch(
        recipe("New top-level messages of people"),
        replies=[calls, told],
        connectors=["desk"],
        approvers=[APPROVER],
    )
    root = await world.say("File this.")
    card = await world.until(lambda: next((m for m in world.replies(root) if m.buttons), None), root)
    await world.until(lambda: world.product.sql("select 1 from cards where ts = :ts", ts=card.ts))

    await world.say("approve", user=APPROVER, under=root)

    await world.shows(root, f"Told: write done for {key}")
    assert {
        account.partition("/")[0] for (account,) in world.product.sql("select account from spending")
    } == {"workspace", "agent"}


@pytest.mark.full
@pytest.mark.parametrize("point", ["after_inbox_insert", "after_own_post", "while it is down"])
async def test_a_kill_around_a_trigger_leaves_one_reply(new_world, point):
    world = await new_world(
        config='[agents.watcher]\ncapabilities = ["slack"]\n[[agents.watcher.triggers]]\nevent = "message"'
    )
    await world.product.start(fault=point)
    if point == "while it is down":
        await world.product.kill()
    root = await world.say("Disk is full.", deliver=point != "while it is down")
    await world.product.died()

    await world.product.start()

    await world.shows(root, "OK.")
    await all_is_done(world)
    assert world.texts(root) == ["OK."]


async def test_a_publication_keeps_the_backlog_that_the_version_before_would_have_taken(world, watch):
    def about(*words):
        either = {"or": [{"in": [word, {"var": "event.text"}]} for word in words]}
        return {"event": "message", "filter": json.dumps(either)}

    def find_late(tx, raw):
        workspace = home_workspace(tx)
        message = read_message(raw, workspace, is_direct=False)
        store_message(tx, workspace, world.channel, message)

    def publish_again(tx):
        first = tx.get_one(AgentVersion, service.known_agent(tx, 1, handle).published_id)
        first.created_at -= timedelta(hours=1)
        service.edit_agent(tx, admin := installer(tx, 1), handle, {"triggers": [about("disk", "fan")]})
        service.publish_agent(tx, admin, handle, None, None)

    handle = await watch(about("disk", "door"))
    await world.in_database(publish_again)
    missed = [
        await world.say(text, ts=time_ts(now() - timedelta(minutes=ago)), deliver=False)
        for text, ago in (("disk", 90), ("disk", 30), ("fan", 29), ("door", 28))
    ]

    for message in missed:
        await world.in_database(find_late, world.slack.wire_message(message))
    await all_is_done(world)

    assert [world.texts(each) for each in missed] == [[], ["Woken."], [], []]


async def test_events_are_passed_over_while_the_backlog_is_full(world, watch):
    def set_backlog(tx, size):
        tx.execute(delete(Run).filter_by(title="backlog"))
        fields = {"workspace_id": 1, "origin": Origin.TRIGGER, "owner_id": installer(tx, 1).id, "zone": "UTC"}
        tx.add_all(Run(title="backlog", **fields) for _ in range(size))

    handle, sent = await watch({"event": "message"}), []
    try:
        for size in (1_000, 999):
            await world.in_database(set_backlog, size)
            sent.append(await world.say("Hello."))
            await world.slack.settled()
    finally:
        await world.in_database(set_backlog, 0)
    await all_is_done(world)

    assert [world.texts(each) for each in sent] == [[], ["Woken."]]
    assert f"A trigger of {handle} is passed over" in world.product.log


async def card_in(world, root):
    card = await world.until(lambda: next((m for m in world.replies(root) if m.buttons), None), root)
    await world.until(lambda: world.product.sql("select 1 from cards where ts = :ts", ts=card.ts))
    return card


async def test_a_triggers_write_gets_no_review(world, watch):
    await world.reconfigure(approval_policy="review")
    write, since = Say(calls=[Call("desk__write", {"key": unique("key")})]), len(world.model.requests)
    await watch({"event": "app_mention"}, replies=[write], connectors=["desk"], approvers=[APPROVER])

    await card_in(world, await world.ask("File this."))

    assert not any(map(is_review, world.model.requests[since:]))


@pytest.mark.full
async def test_whoever_woke_a_trigger_is_its_requester(desk, world, watch):
    await watch(
        {"event": "app_mention"},
        replies=[Say(calls=[Call("desk__write", {"key": unique("key")})]), told],
        connectors=["desk"],
        approvers=[APPROVER, SECOND],
        tools={"desk__write": {"not_requester": True}},
    )

    card = await card_in(world, asked := await world.ask("File this.", user=APPROVER))

    assert "someone else has to approve" in await desk.refusal(APPROVER, card)
    await world.slack.click(SECOND, card, "approve")
    await world.shows(asked, "Told: write done")


@pytest.mark.full
async def test_what_an_asker_would_confirm_goes_to_the_approvers_of_a_trigger(world, watch, add_project):
    project = await add_project({"README.md": "For alerts."})
    saves = Say(calls=[Call("write_file", {"path": f"{project}:scripts/later.ts", "content": "1"})])
    await watch({"event": "message"}, replies=[saves, "Went on."], approvers=[APPROVER])
    root = await world.say("Disk is full.", user=world.slack.add_user(unique("alerts"), bot=True))

    await world.slack.click(APPROVER, await card_in(world, root), "approve")

    await world.shows(root, "Went on.")


async def test_a_mention_that_a_trigger_takes_never_ends_in_silence(world, watch):
    await watch({"event": "app_mention"}, replies=[""])

    asked = await world.ask("Hello.")
    await all_is_done(world)

    assert world.texts(asked) == [EMPTY_REPLY]


@pytest.mark.parametrize(("act", "said"), [("stop", ["Stopped."]), ("delete", [])])
async def test_a_mention_that_a_trigger_takes_can_be_stopped_or_deleted(world, watch, act, said):
    root = await world.say("The root.", deliver=False)
    handle = await watch({"event": "app_mention"}, replies=[Say("Never.", hold_after=0)])
    asked = await world.ask("Hello.", under=root)
    await world.until(lambda: requests_to(world, handle))

    await (world.say("stop", under=root) if act == "stop" else world.slack.delete(asked))
    await all_is_done(world)

    assert world.texts(root) == said
    assert world.product.sql("select outcome from runs order by id desc limit 1") == [("cancelled",)]


async def test_an_admitted_guests_reactions_wake_it_also_once_they_are_known(world, watch):
    await world.reconfigure(channels={world.channel: {"guests": True}})
    await watch(recipe("A reaction"))
    guest = world.slack.add_user(unique("guest"), guest=True)

    for _ in range(2):
        await world.slack.react(guest, root := await world.say("File this."), "ticket")
        await all_is_done(world)
        assert world.texts(root) == ["Woken."]
