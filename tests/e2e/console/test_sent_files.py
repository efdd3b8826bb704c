"""The files that people send with a message, in the web chat and in web channels."""

import re

import pytest
from playwright.async_api import expect

from lockstitch.conversations.models import Message, MessageState
from lockstitch.features.members.service import holdings, order_erasure
from lockstitch.identity.models import Person
from lockstitch.identity.sign_in import installer
from lockstitch.maintenance.redaction import empty_messages
from slacksim import png
from tests.e2e.console.test_chat_browser import tab  # noqa: F401
from tests.support.console.chatting import busy, has_read, slow
from tests.support.console.visitor import link_for
from tests.support.console.web_channel import create_channel, named
from tests.support.tools import step
from tests.support.world import unique

full = pytest.mark.full
MB = 1_024**2


def links(html):
    return re.findall(r'href="(/messages/\d+/files/[\w-]+)"', html)


def copies(world, words):
    """How many stored files hold these words."""
    sent = world.product.sql("select data from volume_files")
    read = world.product.sql("select text from files")
    return sum(words.encode() in bytes(data) for (data,) in sent) + sum(words in text for (text,) in read)


async def test_files_reach_the_model_and_only_the_chats_owner_until_it_is_closed(world, chat, sign_in, visit):
    words, page = unique("words"), b"<html><script>alert(1)</script>"
    files = {"<b>итоги.csv": f"Город;{words}\r\n".encode("utf-16"), "shot.png": png()}
    files |= {"page.xls": page, "film.mp4": b"\0" * 2_048}
    question = world.script(step(("save_skill", {"name": "a", "description": "b", "instructions": "c"})))

    await chat.send(question, files=files)

    async with chat.watch() as screen:
        await screen.shows("Approve")  # A file is outside content, so saving a skill takes a click.
    [seen] = world.requests(question)
    assert f"Город;{words}" in seen.last_user
    assert [(file.media_type, file.data) for file in seen.files] == [("image/png", png())]
    assert 'left_out="it is a web page' in seen.last_user
    assert 'size="2 KB" left_out="only images' in seen.last_user
    assert "<b>" not in screen.html
    for link, data in zip(links(screen.html), files.values(), strict=True):
        async with chat.visitor.http.get(world.product.url + link) as response:
            assert (response.content_type, await response.read()) == ("application/octet-stream", data)
            assert response.headers["content-disposition"].startswith("attachment;")
    admin, nobody = await sign_in(world.product, admin=True), await visit(world.product)
    assert [(await each.get(link)).status for each in (admin, nobody)] == [404, 401]

    await chat.post("stop")
    [answer] = (await chat.settled()).answer_ids
    await chat.post(f"share/{answer}")
    shared = await nobody.get(re.search(r"/s/\w+", (await chat.visitor.get(f"{chat.path}/share")).html)[0])
    assert (question in shared.text, "shot.png" in shared.html, links(shared.html)) == (True, False, [])

    await chat.visitor.post(f"/answers/{answer}/close")
    assert (await chat.visitor.get(link)).status == 404
    assert copies(world, words) + copies(world, page.decode()) == 0


async def test_files_past_a_limit_are_refused_and_nothing_is_stored(world, chat):
    words = unique("words").encode()
    for files, text, status, why in [
        ({f"{n}.txt": words for n in range(5)}, "Hi", 422, "a message takes 4 at most"),
        ({"a.txt": words, "big.png": bytes(5 * MB + 1)}, "Hi", 422, "big.png is larger than the 5 MB"),
        ({"big.pdf": bytes(10 * MB + 1)}, "Hi", 422, "big.pdf is larger than the 10 MB"),
        ({"a.pdf": bytes(6 * MB), "b.pdf": bytes(6 * MB + 1)}, "Hi", 422, "12 MB together"),
        ({"a.pdf": bytes(14 * MB)}, "Hi", 413, "12 MB together"),
        ({"a.txt": words}, "stop", 422, "takes no files"),
        ({"a.txt": words}, "/model default", 422, "takes no files"),
    ]:
        refusal = await chat.post("messages", text=text, files=files)
        assert (refusal.status, why in refusal.text) == (status, True), refusal.text
    headers = {"content-type": "multipart/form-data; boundary=x"}
    for more, status in (({}, 403), ({"x-csrf-token": chat.visitor.csrf}, 400)):
        sent = await chat.visitor.request(
            "POST", f"{chat.path}/messages", data=b"junk", headers=headers | more
        )
        assert sent.status == status
    assert ((await chat.page()).status, copies(world, words.decode())) == (404, 0)


@full
async def test_files_come_back_with_the_queue_and_go_again_or_are_erased(world, chat, member):
    sent, dropped = unique("sent"), unique("dropped")
    await busy(world, chat)
    await chat.send("", files={"sent.txt": sent.encode(), "dropped.txt": dropped.encode()})
    await has_read(world)
    await chat.post("stop")
    [back] = (await chat.settled()).last["returned"]
    assert [each["name"] for each in back["files"]] == ["sent.txt", "dropped.txt"]
    key, question = (
        back["files"][0]["key"],
        world.script(step(("read_file", {"path": "shared:sent.txt"})), "Ok."),
    )
    assert (await (await member.new_chat()).post("messages", text="Mine", kept=key)).status == 422

    await chat.send(question, kept=key, id="the-same-id")
    await chat.post("returned", ids=back["id"])
    screen = await chat.ask(question, kept=key, id="the-same-id")

    first, second = world.requests(question)
    assert (sent in first.last_user, dropped in first.text, second.text.count(sent)) == (True, False, 2)
    assert (len(links(screen.html)), copies(world, dropped)) == (1, 0)


@full
async def test_a_file_can_be_the_reply_to_a_question(world, chat):
    question, words = world.script(step(("ask_user", {"question": "Which file?"})), "Ok."), unique("words")
    await chat.send(question)
    async with chat.watch() as screen:
        await screen.shows("Which file?")
        await chat.send("", files={"this.txt": words.encode()})
        await screen.shows("Ok.")
    assert (words in world.requests(question)[-1].text, len(links(screen.html))) == (True, 1)
    assert world.product.sql("select 1 from decisions where text like '%this.txt%'") == []


@full
async def test_only_its_sender_finds_and_opens_a_file_from_another_chat(world, chat, sign_in):
    words, name = unique("words"), unique("name") + ".txt"
    await chat.send(question := world.script("Read."), files={name: words.encode()})
    await chat.settled()
    assert f"[File: {name}]" in world.requests(question)[0].last_user
    [[file_id]] = world.product.sql(f"select id from files where name = '{name}'")

    async def results_for(visitor):
        calls = ("search_conversations", {"query": words}), ("read_file", {"path": f"shared:{file_id}"})
        await (await visitor.new_chat()).ask(asked := world.script(step(*calls), "Ok."))
        return world.requests(asked)[-1].tool_results

    found, read = await results_for(chat.visitor)
    assert (name in found, words in read) == (True, True)
    found, read = await results_for(await sign_in(world.product, admin=True))
    assert (name in found, words in read) == (False, False)


@full
async def test_in_a_channel_files_open_to_its_readers_and_go_with_their_message(world, sign_in):
    ann, bob, eve = [await named(sign_in, world.product, unique(name)) for name in ("ann", "bob", "eve")]
    channel = await create_channel(ann, bob, private="on")
    deleted, expired, erased = unique("deleted"), unique("expired"), unique("erased")
    thread = await channel.say("", files={"root.txt": deleted.encode()})
    await thread.say("", files={"reply.txt": expired.encode()})
    question = world.script("Read.")
    await thread.seen_by(bob).say(f"@helper {question}", files={"asked.txt": erased.encode()})

    root, reply, _ = links((await thread.showing("Read.")).html)
    assert all(words in world.requests(question)[0].text for words in (deleted, expired, erased))
    assert links((await ann.get(channel.path)).html) == [root]
    assert ((await bob.get(root)).html, (await eve.get(root)).status) == (deleted, 404)
    await thread.settled()

    def expire(tx):
        message = tx.get_one(Message, int(reply.split("/")[2]))
        empty_messages(tx, message.conversation_id, Message.id == message.id, MessageState.DELETED)
        return holdings(tx, tx.get_one(Person, bob.id))["Files"]

    await channel.post(f"messages/{root.split('/')[2]}/delete")
    assert await world.in_database(expire) == 1
    assert [copies(world, words) for words in (deleted, expired, erased)] == [0, 0, 2]
    await world.in_database(lambda tx: order_erasure(tx, installer(tx, 1), bob.id))
    await world.until(lambda: not copies(world, erased))


@full
async def test_a_file_is_answered_once_through_a_kill(new_world, sign_in):
    world = await new_world()
    await world.product.start(fault="after_download")
    chat, question = await (await sign_in(world.product)).new_chat(), world.script("Read.")
    await chat.send(question, files={"notes.txt": b"Tabs, not spaces."})
    await world.product.died()

    await world.product.start()

    [link] = links((await chat.settled()).html)
    [seen] = world.requests(question)
    assert "Tabs, not spaces." in seen.last_user
    assert (await chat.visitor.get(link)).html == "Tabs, not spaces."


def chosen(name, data=b"Hello", media_type="text/plain"):
    return {"name": name, "mimeType": media_type, "buffer": data}


@full
async def test_attaching_and_undoing_in_a_browser(world, page, tab):  # noqa: F811
    await page.goto(link_for(world.product))
    chips, sent = page.locator(".attached li"), page.locator(".sent-files a")
    await tab.box.fill(question := world.script(slow()[0]))
    async with page.expect_file_chooser() as chooser:
        await page.get_by_role("button", name="Attach files").click()
    long_name = 'The "third" quarter, by region and product, with the figures of last year beside it.csv'
    big = chosen("big.png", bytes(5 * MB + 1), "image/png")
    await (await chooser.value).set_files([chosen("<b>notes.txt"), big, chosen(long_name), chosen("no.txt")])
    await expect(page.get_by_role("alert")).to_contain_text(
        "big.png was not attached: it is larger than the 5 MB"
    )
    await tab.check("chosen")
    await page.get_by_role("button", name="Remove no.txt").click()
    await tab.box.press("Enter")
    await expect(sent).to_have_text(["<b>notes.txt", long_name])
    await expect(chips).to_have_count(0)
    await world.until(lambda: world.requests(question))

    await tab.box.evaluate("""(box) => {
        const data = new DataTransfer();
        data.items.add(new File(["Queued words"], "queued.txt"));
        box.dispatchEvent(new ClipboardEvent("paste", { clipboardData: data, bubbles: true }));
        box.dispatchEvent(new DragEvent("drop", { dataTransfer: data, bubbles: true }));
    }""")
    await tab.box.press("Enter")
    await expect(page.locator(".queued .download")).to_have_count(2)
    await page.get_by_role("button", name="Stop").click()
    await expect(chips).to_have_count(2)
    await page.reload()
    await expect(chips).to_have_text(["queued.txt"] * 2)
    note = unique("We report by region")
    await tab.send(question := world.script(step(("remember", {"text": note, "unasked": True})), "Agreed."))
    await expect(page.locator("#finished")).to_contain_text(f"Noted for later: {note}")
    assert "Queued words" in world.requests(question)[0].last_user
    await tab.check("sent")
    await page.get_by_role("button", name="Undo").click()
    await expect(page.locator(".undoable")).to_have_text("Undone. That note is forgotten.")

    csrf = await page.locator("#chat").get_attribute("data-csrf")
    form = {"csrf": csrf, "name": unique("room")}
    await page.goto((await page.request.post(f"{world.product.url}/web-channels", form=form)).url)
    await page.locator("[type=file]").set_input_files([chosen("plan.txt"), chosen(long_name)])
    await page.get_by_role("button", name="Send").click()
    await expect(sent).to_have_text(["plan.txt", long_name])
    await page.locator("[type=file]").set_input_files([chosen("next.txt")])
    await tab.check("channel")
