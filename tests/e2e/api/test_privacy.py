"""What a token, and an outside agent that holds one, must not get."""

import json

import pytest

from slacksim import Call, Say
from tests.e2e.api.test_mcp import call, refusal
from tests.support.api_client import client, clients
from tests.support.console.records import add_private_skill
from tests.support.console.visitor import Visitor, link_for, open_http
from tests.support.desk import told
from tests.support.later import schedule
from tests.support.tools import member, room, step
from tests.support.world import unique

pytestmark = pytest.mark.full

ASK = Say(calls=[Call("ask_user", {"question": "What now?"})])


async def test_a_tasks_words_go_only_to_those_who_can_read_its_channel(world):
    creator = member(world)
    private = await schedule(world, user=creator, channel=room(world, creator, private=True))
    public = await schedule(world, user=creator, channel=room(world, creator))
    await private.run()
    own, admin = [await client(world, "manage", who=who) for who in (creator, "admin")]

    assert private.instruction in [each["instruction"] for each in (await own.ok("GET /tasks"))["items"]]
    listed = json.dumps(await admin.ok("GET /tasks?limit=200"))
    paused = json.dumps(await admin.ok(f"POST /tasks/{private.id}/pause"))
    assert public.title in listed
    for seen in (listed, paused):
        assert private.title not in seen and json.dumps(private.instruction) not in seen
    error = unique("quoted-error")
    world.product.sql(
        "update scheduled_tasks set pause_reason = :why where id = :id", why=error, id=private.id
    )
    assert error in json.dumps(await own.ok("GET /tasks"))
    assert error not in json.dumps(await admin.ok("GET /tasks?limit=200"))
    async with open_http() as http:
        console = await Visitor(world.product, http).sign_in(link_for(world.product, admin=True))
        shown = (await console.get("/tasks?whose=all")).text
    assert f"Private task {private.id} Paused" in shown and error not in shown
    for task in (private, public):
        await own.ok(f"DELETE /tasks/{task.id}")


async def test_an_outside_agent_does_not_get_what_is_the_persons_own(world):
    await world.reconfigure(agent={"capabilities": ["slack"]})
    user, skill = member(world), unique("skill")
    hidden = room(world, user, private=True)
    lesson = {"name": skill, "description": "When asked", "instructions": "Do it."}
    await world.in_database(lambda tx: add_private_skill(tx, user, lesson))
    world.product.sql("update skills set channel = 'web' where name = :name", name=skill)
    api = await client(world, "chat", who=user)
    calls = step(
        ("write_file", {"path": "home:plan.txt", "content": "Mine"}),
        ("write_file", {"path": f"{skill}:steps.txt", "content": "Mine"}),
        ("slack_api", {"method": "conversations.history", "arguments": {"channel": hidden}}),
    )
    own, outside = world.script(calls, "Done."), world.script(calls, "Done.")

    await api.start(own)
    async with api.over_mcp() as mcp:
        await call(mcp, "start_conversation", text=outside, wait=50)

    persons, agents = world.requests(own)[-1], world.requests(outside)[-1]
    kept = {"change_task", "cancel_background_task", "forget", "complete_todo", "usage"}
    assert kept <= set(persons.tools) and not kept & set(agents.tools)
    for words, by_person, by_agent in zip(
        ("No volume", "outside agent cannot", "out of reach"),
        persons.tool_results,
        agents.tool_results,
        strict=True,
    ):
        assert words in by_agent and words not in by_person


async def test_a_token_is_an_agents_over_rest_too_unless_it_speaks_in_person(world):
    user = member(world)
    person, agent = [await client(world, "chat", who=user, in_person=each) for each in (True, False)]
    theirs = await person.start(world.script(ASK, told))
    question = world.script(step(("write_file", {"path": "home:plan.txt", "content": "Mine"})), "Done.")

    await agent.start(question)

    seen = world.requests(question)[-1]
    assert "No volume" in seen.tool_results[0] and "ask_user" not in seen.tools
    at, words = f"POST /conversations/{theirs['id']}", {"text": "Delete it all."}
    assert "in person" in await agent.refused(422, f"{at}/messages", words)
    assert "in person" in await agent.refused(422, f"{at}/stop")
    await agent.refused(403, f"POST /approvals/{theirs['requests'][0]['id']}/answer", words)
    assert (await person.rest(theirs))["state"] == "waiting"
    await person.ok(f"{at}/stop")


async def test_an_outside_agent_cannot_answer_for_the_person(world):
    api = await client(world, "chat", who="member")
    chat = await api.start(world.script(ASK, told))
    async with api.over_mcp() as mcp:
        refused = await refusal(mcp, "answer_question", id=chat["requests"][0]["id"], text="Delete it all.")
    assert refused["code"] == "forbidden"
    assert (await api.rest(chat))["state"] == "waiting"
    await api.ok(f"POST /conversations/{chat['id']}/stop")


async def test_a_token_cannot_approve_what_its_answer_led_to(desk):
    world = desk.world
    asker, answerer = await clients(world, ["chat"], ["approvals"])
    chat = await asker.start(world.script(ASK, step(("desk__write", {"key": (key := unique("key"))})), told))
    await answerer.ok(f"POST /approvals/{chat['requests'][0]['id']}/answer", {"text": "Write it."})

    async def approvals():
        return [each for each in (await asker.rest(chat))["requests"] if each["kind"] == "approval"]

    [request] = await world.until(approvals)
    await answerer.refused(403, f"POST /approvals/{request['id']}/approve", {"revision": 1})
    assert desk.effects(key) == []
    await asker.ok(f"POST /conversations/{chat['id']}/stop")


async def test_an_outside_agent_can_neither_search_nor_read_the_persons_other_conversations(world):
    user, topic = member(world), unique("topic").replace("-", "")
    own, outside = [await client(world, "chat", who=user, in_person=each) for each in (True, False)]
    chat = await own.start(f"{world.script('Noted.')} {topic} on the web")
    direct = await world.say(
        f"{world.script('Noted.')} {topic} in Slack", user=user, channel=world.slack.dm(user)
    )
    await world.answered(direct)

    found = []
    for api in (own, outside):
        question = world.script(step(("search_conversations", {"query": topic})), "Done.")
        await api.start(question)
        found += world.requests(question)[-1].tool_results

    assert [("on the web" in each, "in Slack" in each) for each in found] == [(True, True), (False, False)]
    for route in (f"GET /conversations/{chat['id']}", f"GET /conversations/{chat['id']}/events"):
        await outside.refused(404, route)
