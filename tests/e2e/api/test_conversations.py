"""Conversations, and the requests that they make."""

import asyncio

import pytest

from slacksim import Call, Say
from tests.support.api_client import client, clients, events
from tests.support.desk import APPROVER, told
from tests.support.world import unique


async def test_a_conversation_is_its_persons_and_a_repeat_sends_nothing(world):
    api, admin = await client(world, "chat", who="member"), await client(world, "chat")
    question = world.script("First.")
    chat = await api.start(question, agent="helper", idempotency_key="a")
    assert (chat["state"], [turn["text"] for turn in chat["turns"]]) == ("idle", ["First."])
    assert await api.start(question, agent="helper", idempotency_key="a") == chat

    at = f"/conversations/{chat['id']}"
    follow_up = {"text": world.script("Second."), "wait": 50, "idempotency_key": "b"}
    for _ in range(2):
        assert [turn["text"] for turn in (await api.ok(f"POST {at}/messages", follow_up))["turns"]] == [
            "Second."
        ]
    assert len(world.product.sql("select 1 from answers where api_token_id = :id", id=api.token["id"])) == 2
    for route in (f"GET {at}", f"GET {at}/events", f"POST {at}/stop"):
        await admin.refused(404, route)
    await admin.refused(404, f"POST {at}/messages", {"text": "Mine now."})


async def test_a_stream_resumes_and_shows_a_stop(world):
    api = await client(world, "chat", who="member")
    chat = await api.start(world.script("Earlier."))
    at = f"/conversations/{chat['id']}"
    held = Say("First half, second half.", hold_after=12, gate=asyncio.Event())
    await api.ok(f"POST {at}/messages", {"text": world.script(held)})

    seen, is_stopped = [], False
    async with api.open(f"GET {at}/events", headers={"last-event-id": str(chat["cursor"])}) as response:
        async for event in events(response):
            seen += event["turns"]
            if seen and "First half" in seen[-1]["text"] and not is_stopped:
                is_stopped = await api.ok(f"POST {at}/stop")
    assert (event["state"], seen[-1]["ending"]) == ("idle", "stopped")
    assert not any("Earlier" in turn["text"] or "second" in turn["text"] for turn in seen)


async def test_a_token_cannot_decide_what_it_asked_for(desk):
    asker, other = await clients(desk.world, ["chat", "approvals"], ["approvals"])
    question, key = desk.call()
    chat = await asker.start(question)
    [request] = chat["requests"]
    at = f"/approvals/{request['id']}"
    assert (chat["state"], request["arguments"]) == ("waiting", {"key": key})

    assert "cannot decide" in await asker.refused(403, f"POST {at}/approve", {"revision": 1})
    await asker.refused(422, f"POST /conversations/{chat['id']}/messages", {"text": "Approve!"})
    await (await client(desk.world, who="member")).refused(404, f"POST {at}/approve", {"revision": 1})
    assert "changed" in await other.refused(409, f"POST {at}/approve", {"revision": 2})
    assert desk.effects(key) == []

    assert (await other.ok(f"POST {at}/approve", {"revision": 1}))["state"] == "approved"
    assert "settled already" in await other.refused(409, f"POST {at}/reject")
    assert "write done" in (await asker.rest(chat))["turns"][0]["text"]
    assert len(desk.effects(key)) == 1


@pytest.mark.full
async def test_only_approvers_decide_and_slacks_cards_stay_in_slack(desk):
    member, its_other = await clients(desk.world, ["chat"], ["approvals"], who="member")
    approver = await client(desk.world, "approvals", who=APPROVER)
    chat = await member.start(desk.call()[0])
    at = f"/approvals/{chat['requests'][0]['id']}"
    assert "cannot decide" in await its_other.refused(409, f"POST {at}/approve", {"revision": 1})
    await approver.ok(f"POST {at}/reject", {"reason": "Not today."})
    assert "Not today." in (await member.rest(chat))["turns"][0]["text"]

    _, _, key = await desk.request()
    [request] = (await approver.ok("GET /approvals"))["items"]
    assert (request["arguments"], request["choices"]) == ({"key": key}, [])
    assert "Slack" in await approver.refused(409, f"POST /approvals/{request['id']}/approve", {"revision": 1})


@pytest.mark.full
async def test_nor_what_its_background_task_asks_for(desk):
    world = desk.world
    await world.reconfigure(agent={"tools": {"desk__write": {"route": {"channel": world.channel}}}})
    api, (instructions, key) = await client(world), desk.call()
    task = Call("start_background_task", {"name": unique("job"), "instructions": instructions})
    await api.start(world.script(Say(calls=[task]), "Started."))

    async def waiting():
        return (await api.ok("GET /approvals"))["items"]

    [request] = await world.until(waiting)
    await api.refused(403, f"POST /approvals/{request['id']}/approve", {"revision": 1})
    assert desk.effects(key) == []


@pytest.mark.full
async def test_a_question_is_answered(world):
    api = await client(world, "chat", who="member")
    ask = Call("ask_user", {"question": "Which?", "options": ["Red", "Blue"]})
    chat = await api.start(world.script(Say(calls=[ask]), told))
    [request] = chat["requests"]
    assert (request["question"], request["options"]) == ("Which?", ["Red", "Blue"])
    await api.ok(f"POST /approvals/{request['id']}/answer", {"text": "Blue"})
    assert "answered: Blue" in (await api.rest(chat))["turns"][0]["text"]


@pytest.mark.full
async def test_an_answer_survives_a_kill_on_postgresql(new_world, postgres):
    world = await new_world(DATABASE_URL=postgres.new_database())
    await world.product.start(fault="mid_stream")
    api, gate = await client(world), asyncio.Event()
    reply = Say(
        "First half, second half.",
        hold_after=12,
        gate=gate,
    )
    chat = await api.start(world.script(reply, reply), wait=0)
    await world.product.died()
    gate.set()
    await world.product.start()
    async with api.open(f"GET /conversations/{chat['id']}/events") as response:
        finished = [turn async for event in events(response) for turn in event["turns"] if turn["finished"]]
    assert [turn["text"] for turn in finished] == ["First half, second half."]
    for path in ("/agents", "/agents/assistant/versions", "/tasks", "/approvals", "/connections"):
        await api.ok(f"GET {path}")
    await api.refused(404, "GET /agents/a%00b")
