import asyncio
import re

import pytest

from slacksim import Fail, Say
from slacksim.model.script import Call
from tests.support.console.visitor import Chat
from tests.support.waiting import eventually


async def test_an_answer_streams_and_is_there_after_a_reload(world, member, chat):
    gate = asyncio.Event()
    reply = Say("Paris is **the** capital.", hold_after=8, gate=gate, input_tokens=1000, output_tokens=800)
    question = world.script(reply)
    await chat.send(question, zone="Asia/Tokyo")

    async with chat.watch() as screen:
        await screen.shows("Paris is Working")
        assert "Paris is Working" in (await chat.page()).text
        gate.set()
        await screen.settles()

    assert screen.text == f"{question} Paris is the capital. Scripted · $0.0042"
    assert 'href="/models/openai-chat%3Ascripted"' in screen.html
    assert screen.text in (await chat.page()).text
    assert f'<a href="{chat.path}">{question}</a>' in (await member.get("/")).html
    assert question in (await member.get("/chats")).text
    assert "Asia/Tokyo" in str(world.requests(question)[0].body)


async def test_an_idle_stream_wakes_and_sends_only_what_follows_its_cursor(world, chat):
    first = await chat.ask(world.script("First."))
    async with chat.watch(after=first.last["cursor"]) as screen:
        await screen.settles()
        await chat.send(question := world.script("Second."))
        await screen.shows("Second.")
        await screen.settles()

    assert screen.text.startswith(f"{question} Second.") and len(screen.answer_ids) == 1
    earlier = await chat.visitor.get(f"{chat.path}/earlier?through={first.last['cursor']}")
    assert earlier.text == first.text


@pytest.mark.parametrize("way", ["sign-out", "close"])
async def test_an_idle_stream_ends_with_its_readers_access(world, chat, way):
    [answer] = (await chat.ask(world.script("First."))).answer_ids
    async with chat.watch() as screen:
        await screen.settles()
        await chat.visitor.post("/sign-out" if way == "sign-out" else f"/answers/{answer}/close")
        await screen.ends()

    assert (await chat.visitor.get(f"{chat.path}/events")).status == (401 if way == "sign-out" else 404)


async def test_a_resend_is_answered_once(world, chat):
    question = world.script("Once.")
    await asyncio.gather(*(chat.send(question, id="same-message") for _ in range(3)))
    screen = await chat.ask(f"{question} and more", id="same-message")

    assert screen.text.startswith(f"{question} Once.")
    assert (len(screen.answer_ids), len(world.requests(question))) == (1, 1)


async def test_messages_sent_meanwhile_are_queued_and_become_one_follow_up(world, chat):
    gate = asyncio.Event()
    await chat.send(world.script(Say("Slow answer.", hold_after=4, gate=gate)))
    async with chat.watch() as screen:
        await screen.shows("Slow")
        await chat.send("also this")
        await chat.send(last := world.script("Both."))
        await screen.shows(f"also this Queued {last} Queued")
        gate.set()
        await screen.settles()

    assert f"also this {last} Both." in screen.text and "Queued" not in screen.text
    assert len(screen.answer_ids) == 2


@pytest.mark.full
@pytest.mark.parametrize("how", [("stop", {}), ("messages", {"text": "Stop!"})])
async def test_stop_keeps_the_text_so_far_and_the_next_message_works(world, chat, how):
    await chat.send(question := world.script(Say("Begun, never ended.", hold_after=6)))
    async with chat.watch() as screen:
        await screen.shows("Begun,")
        await chat.post(how[0], **how[1])
        await screen.settles()

    assert screen.text.startswith(f"{question} Begun, Stopped.")
    await eventually(lambda: world.requests(question)[0].disconnected)
    assert "Next." in (await chat.ask(world.script("Next."))).text


async def test_a_private_note_shows_until_the_next_request(world, chat):
    assert "nothing to stop" in (await chat.ask("stop")).text
    assert "nothing to stop" not in (await chat.ask(world.script("Hello."))).text


async def test_a_failure_is_spoken(world, chat):
    assert "did not accept the API key" in (await chat.ask(world.script(Fail(401)))).text


async def test_an_answer_at_its_limit_can_be_continued_once(world, chat):
    screen = await chat.ask(world.script(Say("Half of it", finish="length")))
    [answer] = re.findall(r'data-continue="(\d+)"', screen.html)
    assert "I hit the limit" in screen.text

    for _ in range(2):
        assert (await chat.post(f"continue/{answer}")).status == 204
        screen = await chat.settled()

    assert len(screen.answer_ids) == 2 and "already been continued" in screen.text


async def test_a_tool_gets_a_task_line_between_the_steps(world, chat):
    looking = Say("Looking.", calls=[Call("fetch_url", {"url": f"{world.product.url}/healthz"})])
    screen = await chat.ask(world.script(looking, "It was refused."))

    assert "Looking. Reading 127.0.0.1 failed It was refused." in screen.text


async def test_a_divider_marks_where_a_summary_cut(world, chat):
    await chat.ask(world.script("Old."))
    await chat.ask(world.script(Say("Large.", input_tokens=60_000)) + " filler" * 2000)
    screen = await chat.ask(last := world.script("New."))

    before, after = (await chat.page()).text.split("The model now reads a summary of everything above")
    assert "Old." in before and f"{last} New." in after
    assert [cut for cut in screen.last["cuts"] if f'id="{cut}"' in screen.html]


async def test_what_people_and_models_write_stays_text(world, chat):
    typed = "<script>alert(1)</script> **not bold** " + world.script("<img src=x onerror=alert(1)>")
    await chat.ask(typed.replace("bold", "bo\0ld"))

    page = await chat.page()
    assert typed in page.text and "<img src=x onerror=alert(1)>" in page.text
    assert "<script>alert" not in page.html and "<img src=x" not in page.html


async def test_a_chat_opens_only_to_its_owner(world, chat, sign_in):
    screen = await chat.ask(question := world.script("Private."))
    admin = await sign_in(world.product, admin=True)
    theirs = Chat(admin, chat.path.rpartition("/")[2])

    for path in ("", "/events", "/earlier?through=999999"):
        assert (await admin.get(chat.path + path)).status == 404
    for action in ("messages", "stop", f"continue/{screen.answer_ids[0]}"):
        assert (await theirs.post(action, text="Mine now")).status == 404
    assert question not in (await admin.get("/chats")).text
    await (own := await admin.new_chat()).ask(world.script("Theirs."))
    assert (await own.post(f"continue/{screen.answer_ids[0]}")).status == 422


@pytest.mark.parametrize(
    ("fields", "status", "explanation"),
    [
        ({"text": " \n\0"}, 422, "empty"),
        ({"text": "x" * 40_001}, 422, "the limit is 40,000"),
        ({"text": "x" * 1_000_001}, 413, "1 MB"),
        ({"text": "Hello", "id": "../x"}, 422, "needs an id"),
        ({"text": "link ABCDE-23456"}, 422, "in Slack"),
    ],
)
async def test_a_bad_message_is_refused_and_leaves_no_chat(chat, fields, status, explanation):
    page = await chat.post("messages", **fields)

    assert page.status == status and explanation in page.text
    assert (await chat.page()).status == 404


async def test_bad_addresses_and_bodies_get_a_plain_error(world, member, chat):
    await chat.ask(world.script("Hello."), zone="../../etc/passwd")
    expected = {
        "/chats/%00": 404,
        "/chats?skip=-1": 400,
        f"{chat.path}/events?after={2**70}": 400,
        f"/answers/{2**70}": 400,
        "/answers/999999": 404,
        "/models/%00": 404,
        "/nowhere": 404,
        "/static/%00": 404,
    }
    assert {path: (await member.get(path)).status for path in expected} == expected

    form = {"content-type": "application/x-www-form-urlencoded", "x-csrf-token": member.csrf}
    page = await member.request("POST", f"{chat.path}/messages", data=b"text=%ED%A0%80", headers=form)
    assert page.status == 400 and "UTF-8" in page.text
