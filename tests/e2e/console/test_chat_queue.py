"""The web chat's commands, what becomes of its queue, and its waiting mark."""

import json

import pytest

from slacksim import Call, Fail, Say
from tests.support.api_client import client
from tests.support.console.chatting import busy, closing_question, has_read, slow
from tests.support.console.visitor import Chat, words
from tests.support.tools import step
from tests.support.world import is_closing_judgement, is_summary, newest_request, unique

full = pytest.mark.full
MARK = 'class="awaits"'
CUT = "The model now reads a summary of everything above"


async def teach(world, chat):
    lesson = {"name": unique("report"), "description": "<b>Weekly</b>", "instructions": unique("rhyme")}
    await chat.ask(world.script(step(("save_skill", lesson)), "Learnt."))
    return lesson["name"], lesson["instructions"]


async def test_messages_go_together_and_commands_singly(world, chat, sign_in):
    await world.reconfigure(models={"openai-chat:large": {"name": "Large"}})
    skill, instructions = await teach(world, chat)
    release = await busy(world, chat)
    first, invoked, last = (world.script(text) for text in ("Both.", "Reported.", "Last."))
    for text in ("also", first, "/Model lar", f"/{skill} {invoked}", last):
        await chat.send(text)
    assert f"{first} Queued /Model lar Queued /{skill} {invoked} Queued" in (await chat.page()).text

    release()

    assert len((await chat.settled()).answer_ids) == 5
    seen = [world.requests(each)[0] for each in (first, invoked, last)]
    assert [newest_request(each) for each in seen] == [f"also\n{first}", f"/{skill} {invoked}", last]
    assert [each.model for each in seen] == ["scripted", "large", "large"]
    assert [instructions in each.system for each in seen] == [False, True, False]
    assert "/Model" not in json.dumps(seen[-1].body)
    assert "Large" in words((await chat.settled()).contents["chat-bar"])

    offered = {each["text"] for each in json.loads((await chat.visitor.get("/commands")).html)}
    assert {"/new", "/compact", "/model Large", f"/{skill}"} <= offered
    other = await sign_in(world.product)
    assert skill not in (await other.get("/commands")).html
    assert (await (await other.new_chat()).post("messages", text=f"/{skill}")).status == 422

    # A model that is no longer allowed is no longer used.
    await world.reconfigure(models={"openai-chat:large": {"name": "Large", "allowed": False}})
    await chat.ask(question := world.script(step(("delete_skill", {"name": skill})), "Gone."))
    assert world.requests(question)[0].model == "scripted"


async def test_a_bad_command_is_refused_and_a_path_is_a_message(world, chat):
    refusals = {
        "/compcat": "no command or skill /compcat. Did you mean /compact?",
        "/zzz now": "put a space before it",
        "/model": "Name a model after /model: Scripted",
        "/model <b>x</b>": "“<b>x</b>” is no model that I know",
        "/new chat": "takes no other words",
        "/new": "This chat is new",
        "/compact": "This chat is new",
    }
    for text, explanation in refusals.items():
        page = await chat.post("messages", text=text)
        assert (page.status, explanation in page.text) == (422, True), page.text
    assert (await chat.page()).status == 404

    assert "From here on, the agent’s own model" in (await chat.ask("/model default")).text
    for text in ("/etc/hosts", " /tmp"):
        assert "Seen." in (await chat.ask(f"{text} {world.script('Seen.')}")).text
    assert '<h1 id="title">/etc/hosts question' in (await chat.page()).html


@pytest.mark.full
async def test_new_takes_what_follows_it_to_another_chat(world, chat):
    release = await busy(world, chat)
    for text in (before := world.script("Here."), "/new", after := world.script("There.")):
        await chat.send(text, id=f"typed-{len(text)}-{text[-3:]}")
    release()

    old = await chat.settled()
    new = await Chat(chat.visitor, old.last["next"]["key"]).settled()

    assert f"{before} Here." in old.text and after not in old.text
    assert new.text.startswith(f"{after} There.") and before not in json.dumps(world.requests(after)[0].body)
    await chat.send(after, id=f"typed-{len(after)}-{after[-3:]}")
    assert (await chat.ask("/new")).last["next"]["address"] == "/"
    assert "next" not in (await chat.ask(world.script("Back."))).last
    assert len(world.requests(after)) == 1


@pytest.mark.full
async def test_compact_shows_its_progress_and_leaves_a_divider(world, chat):
    await chat.ask(old := world.script("Old."))
    summary, release = slow("The gist.")
    world.model.on(lambda request: is_summary(request) and old in request.last_user, summary)
    await chat.send("/compact")
    async with chat.watch() as screen:
        await screen.shows("/compact Summarising the conversation so far")
        release()
        await screen.shows("Summarised.")

    assert "nothing new to summarise" in (await chat.ask("/compact")).text
    await chat.ask(new := world.script("New."))

    read = json.dumps(world.requests(new)[0].body)
    assert ("The gist." in read, old in read, "/compact" in read) == (True, False, False)
    before, after = (await chat.page()).text.split(CUT)
    assert "Old." in before and after.startswith(" /compact Summarised.")


@pytest.mark.full
async def test_a_summary_that_nobody_asked_for_shows_its_progress_too(world, chat):
    await chat.ask(old := world.script("Old."))
    await chat.ask(world.script(Say("Large.", input_tokens=60_000)) + " filler" * 2000)
    summary, release = slow("The gist.")
    world.model.on(lambda request: is_summary(request) and old in request.last_user, summary)
    await chat.send(world.script(slow("New one.")[0]))
    async with chat.watch() as screen:
        await screen.shows("Summarising the conversation so far")
        release()
        await screen.shows("New Working")


@pytest.mark.full
@pytest.mark.parametrize("cause", ["stop", "error", "question"])
async def test_the_queue_goes_back_to_the_composer(world, chat, cause):
    text = closing_question(world, Say("WAITING")) if cause == "question" else "Slow answer."
    release = await busy(world, chat, text, finish="content_filter" if cause == "error" else None)
    typed = [queued := world.script("Too soon."), "/compact", secret := unique("secret")]
    for each in typed:
        await chat.send(each)

    await chat.post("stop") if cause == "stop" else release()

    screen = await chat.settled()
    assert (screen.returned, len(screen.answer_ids), screen.last["waits"]) == (typed, 1, cause == "question")
    screen = await chat.ask(fresh := world.script("Now."))
    assert (screen.returned, screen.last["waits"], world.requests(queued)) == (typed, False, [])
    assert secret not in json.dumps(world.requests(fresh)[0].body)
    first, _, last = (each["id"] for each in screen.last["returned"])
    assert (await chat.post("returned", ids=f"{first},{last}")).status == 204
    assert (await chat.settled()).returned == ["/compact"]
    assert world.product.sql("select 1 from messages where text = :text", text=secret) == []


async def test_what_a_program_has_queued_is_answered_after_a_stop(world):
    api = await client(world, "chat", who="member")
    chat = await api.start(first := world.script(slow()[0]), wait=0)
    await world.until(lambda: world.requests(first))
    await api.ok(f"POST /conversations/{chat['id']}/messages", {"text": world.script("Next?")})

    await api.ok(f"POST /conversations/{chat['id']}/stop")

    last = (await api.rest(chat))["turns"][-1]
    assert (last["text"], last["models"]) == ("Next?", ["openai-chat:scripted"])


@pytest.mark.full
async def test_a_reply_that_asks_is_judged_paid_for_and_marked_until_the_person_writes(world, chat):
    def judgements():
        return sum(map(is_closing_judgement, world.model.requests))

    before = judgements()
    await chat.ask(world.script("See https://example.com/?q=1 for more."))
    assert judgements() == before
    for verdict, waits in ((Say("DONE"), False), (Fail(401), False), (Say("Waiting."), True)):
        screen = await chat.ask(world.script(closing_question(world, verdict)))
        assert (screen.last["waits"], MARK in (await chat.visitor.get("/")).html) == (waits, waits)
    paid = "select purpose, model from usage where answer_id = :id order by id"
    assert world.product.sql(paid, id=screen.answer_ids[-1])[1:] == [("judgement", "openai-chat:quick")]
    assert "Waiting for you" in (await chat.visitor.get("/chats")).text

    # What is written once the question shows is its answer, although the verdict is still out.
    verdict, release = slow("WAITING it is")
    await chat.send(world.script(text := closing_question(world, verdict)))
    await world.until(lambda: text in world.model.requests[-1].last_user)
    await chat.send(world.script("Thanks."))
    release()
    screen = await chat.settled()
    assert ("Thanks." in screen.text, screen.returned, screen.last["waits"]) == (True, [], False)


async def test_an_open_card_marks_the_chat_and_a_command_does_not_answer_it(world, chat):
    await chat.send(question := world.script(Say(calls=[Call("ask_user", {"question": "Which?"})]), "Good."))
    async with chat.watch() as screen:
        await screen.shows("Waiting for")
    await chat.send("/model default")
    await has_read(world)
    page = await chat.page()
    assert MARK in page.html and "Waiting for member. /model default Queued" in page.text

    screen = await chat.ask("Tea")

    assert world.requests(question)[-1].tool_results == ["member answered: Tea"]
    assert not screen.last["waits"] and "From here on" in screen.text


async def test_a_kill_loses_neither_the_verdict_nor_the_queue(new_world, sign_in, database_url):
    world = await new_world(DATABASE_URL=database_url)
    await world.product.start(fault="after_closing_judged")
    chat = await (await sign_in(world.product, world.product.sign_in_link)).new_chat()
    release = await busy(world, chat, closing_question(world, Say("WAITING")))
    await chat.send("meanwhile")
    release()
    await world.product.died()

    await world.product.start()

    screen = await chat.settled()
    assert (screen.returned, screen.last["waits"], len(world.model.requests)) == (["meanwhile"], True, 2)
    assert "Create a link" in (await chat.visitor.get(f"{chat.path}/share")).text


@full
async def test_commands_outlast_a_kill(new_world, sign_in):
    world = await new_world()
    await world.product.start(fault="after_summary")
    chat = await (await sign_in(world.product, world.product.sign_in_link)).new_chat()
    release = await busy(world, chat)
    for text in ("/compact", "/new", question := world.script("There.")):
        await chat.send(text)
    release()
    await world.product.died()

    await world.product.start()

    old = await chat.settled()
    assert "Summarised." in old.text and sum(map(is_summary, world.model.requests)) == 1
    assert f"{question} There." in (await Chat(chat.visitor, old.last["next"]["key"]).settled()).text
