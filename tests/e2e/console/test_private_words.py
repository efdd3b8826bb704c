"""What admins and outside agents do not get to read, and what closing a conversation takes and leaves."""

import json
import re

import pytest

from slacksim import Call, Say
from tests.e2e.agents.test_closing_and_feedback import close
from tests.e2e.console.test_requests import waiting_in_chat
from tests.support.api_client import clients
from tests.support.console.chatting import FORM, VALUES
from tests.support.console.web_channel import create_channel, named
from tests.support.desk import APPROVER, told
from tests.support.later import schedule
from tests.support.tools import member, room, step
from tests.support.world import unique


async def exports(admin):
    return "".join([(await admin.get(f"/approvals/audit.{kind}")).html for kind in ("csv", "json")])


async def answer_a_question(desk):
    """In a private channel. Returns the message that began it, the question and the reply."""
    world, question, reply = desk.world, unique("qzxasked"), unique("qzxreplied")
    script = world.script(step(("ask_user", {"question": question})), "Thanks.")
    await desk.waiting(asked := await world.ask(script, channel=room(world, private=True)))
    await world.say(reply, under=asked)
    await world.answered(asked)
    return asked, question, reply


async def test_a_question_and_its_reply_are_in_no_export_and_closing_erases_them(desk, sign_in):
    world, admin = desk.world, await sign_in(desk.world.product, admin=True)
    *_, key = await desk.request()
    asked, question, reply = await answer_a_question(desk)

    exported = await exports(admin)
    assert [words in exported for words in (key, question, reply)] == [True, False, False]

    assert reply.encode() in world.stored_bytes()
    await close(world, asked)
    assert [words.encode() in world.stored_bytes() for words in (question, reply)] == [False, False]


@pytest.mark.full
async def test_a_form_is_in_no_export_and_the_command_line_shows_only_the_admins_own_questions(desk, sign_in):
    product, visitor, city = desk.world.product, await sign_in(desk.world.product), unique("qzxcity")
    form = FORM | {"question": unique("qzxquestion")}  # Other tests put the same form to the admin.
    script = desk.world.script(Say(calls=[Call("ask_user", form)]), told)
    _, [path] = await waiting_in_chat(desk, chat := await visitor.new_chat(), script)
    values = {f"value:{label}": value for label, value in (VALUES | {"<i>City</i>": city}).items()}
    await visitor.post(f"{path}/1/answer", **values)
    assert city in (await chat.settled()).text

    assert city not in await exports(await sign_in(product, admin=True))
    for command in (["export"], ["export", "--csv"], ["list", "--all", "--json"]):
        code, printed = await product.command("approvals", *command)
        assert (code, city in printed, form["question"] in printed) == (0, False, False)
    assert "There is no request" in (await product.command("approvals", "show", path.rpartition("/")[2]))[1]


async def rate(desk, user, reply):
    """Returns the dialog that the thumb opens."""
    before = len(desk.slack.modals)
    await desk.slack.rate(user, reply, good=False)
    return await desk.world.until(lambda: next(iter(desk.slack.modals[before:]), None))


async def read_by(admin, answer):
    return (await admin.get("/feedback")).text + (await admin.get(f"/answers/{answer}")).text


async def test_in_a_private_channel_only_the_asker_opens_an_answer_and_only_once_told(desk, sign_in):
    world, admin = desk.world, await sign_in(desk.world.product, admin=True)
    question = world.script(said := unique("reply"))
    [reply] = await world.answered(await world.ask(question, channel=room(world, private=True)))
    [[answer]] = world.product.sql("select max(id) from answers")

    bystanders = await rate(desk, world.colleague, reply)
    await desk.submit(bystanders, Reason=(reason := unique("reason")))
    askers = await rate(desk, world.asker, reply)

    seen = await read_by(admin, answer)
    assert [words in seen for words in (reason, question, said)] == [True, False, False]
    assert ["your request" in str(each.view) for each in (bystanders, askers)] == [False, True]
    await desk.submit(askers, Reason="")
    seen = (await admin.get(f"/answers/{answer}")).text
    assert [words in seen for words in (question, said)] == [True, True]


@pytest.mark.full
async def test_in_a_private_web_channel_a_bystanders_rating_opens_nothing(world, sign_in):
    asker, bystander = [await named(sign_in, world.product, name) for name in ("asker", "bystander")]
    admin, channel = (
        await sign_in(world.product, admin=True),
        await create_channel(asker, bystander, private="on"),
    )
    thread = await channel.ask(question := world.script(said := unique("reply")))
    [answer] = (await thread.settled()).answer_ids

    await bystander.post(f"/answers/{answer}/feedback", rating="down")

    seen = await read_by(admin, answer)
    assert ("Rated by bystander" in seen, question in seen, said in seen) == (True, False, False)
    await asker.post(f"/answers/{answer}/feedback", rating="down")
    assert said in await read_by(admin, answer)


@pytest.mark.full
async def test_the_command_line_gives_the_words_of_a_rated_answer_only_from_a_public_channel(desk):
    world = desk.world
    for channel in (world.channel, room(world, private=True)):
        [reply] = await world.answered(await world.ask(world.script("An answer."), channel=channel))
        await rate(desk, world.colleague, reply)

    _, printed = await world.product.command("agents", "feedback", "--json", "--limit", "2")

    assert [each["reply"] for each in json.loads(printed)] == [None, "An answer."]


@pytest.mark.full
async def test_closing_a_web_channels_thread_leaves_what_its_members_wrote(world, sign_in):
    manager, other = [await named(sign_in, world.product, name) for name in ("manager", "other")]
    channel, remark = await create_channel(manager, other), unique("remark")
    thread = await channel.say(
        "Some figures.", files={"figures.txt": (figures := unique("figures")).encode()}
    )
    await thread.seen_by(other).say(remark)
    await thread.ask(question := world.script(said := unique("qzxreply")))
    [answer] = (await thread.settled()).answer_ids
    assert "What members wrote stays" in (await manager.get(f"/answers/{answer}")).text

    await manager.post(f"/answers/{answer}/close")

    page = await other.get(thread.here)
    assert [words in page.text for words in ("Some figures.", remark, question, said)] == [True] * 3 + [False]
    assert (await other.get(re.search(r'href="(/messages/[^"]+)"', page.html)[1])).html == figures
    assert said.encode() not in world.stored_bytes()
    await thread.ask(again := world.script("Afresh."))
    [request] = world.requests(again)
    assert [words in request.text for words in (remark, question, figures, said)] == [True] * 3 + [False]
    assert len(world.requests(question)) == 1


@pytest.mark.full
async def test_an_outside_agent_that_reads_gets_nothing_private_of_its_persons(desk):
    world, user = desk.world, member(desk.world)
    public = await schedule(world, user=user)
    await schedule(world, user=user, channel=world.slack.dm(user))
    *_, key = await desk.request(user=user, channel=world.slack.dm(user))
    [[request]] = world.product.sql("select max(id) from requests")
    [agent] = await clients(world, ["read"], who=user, in_person=False)
    [own_script] = await clients(world, ["read"], who=user)
    [deciding] = await clients(world, ["approvals"], who=APPROVER, in_person=False)

    assert (await agent.ok("GET /approvals?pending=false"))["items"] == []
    await agent.refused(404, f"GET /approvals/{request}")
    assert [each["title"] for each in (await agent.ok("GET /tasks"))["items"]] == [public.title, None]
    assert all(each["title"] for each in (await own_script.ok("GET /tasks"))["items"])
    for allowed in (own_script, deciding):
        assert (await allowed.ok(f"GET /approvals/{request}"))["arguments"] == {"key": key}
