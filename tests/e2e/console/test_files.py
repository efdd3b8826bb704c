"""The files that tools made, in the web chat and the answer's log."""

import io

import pytest
from PIL import Image
from playwright.async_api import expect

from lockstitch.storage.models import File
from slacksim import Call, Say
from tests.support.console.visitor import link_for
from tests.support.later import held


def png():
    Image.new("RGB", (1200, 750), "teal").save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def two_calls(world):
    """A question whose answer makes two calls and then hangs, and what releases it."""
    reply, release = held("Here they are.")
    return world.script(Say(calls=[Call("list_tasks", {})] * 2), reply), release


async def attach_files(world, question):
    """Gives the answer's calls a picture and a document, and returns their addresses."""
    await world.until(lambda: len(world.requests(question)) == 2)
    calls = world.product.sql(
        "select c.id as call_id, s.answer_id, a.conversation_id from tool_calls c "
        "join steps s on s.id = c.step_id join answers a on a.id = s.answer_id order by c.id desc limit 2"
    )
    made = [("chart.png", "image/png", png()), ('<b>"итоги"\r\n.html', "text/html", b"<script></script>")]

    def insert(tx):
        files = [
            File(workspace_id=1, name=name, media_type=kind, data=data, size=len(data), **call._mapping)
            for call, (name, kind, data) in zip(calls[::-1], made, strict=True)
        ]
        files[0].caption = 'Sales by "month"'
        tx.add_all(files)
        tx.flush()
        return [f"/files/{file.id}" for file in files]

    return await world.in_database(insert)


async def test_made_files_show_for_those_who_read_the_conversation_and_never_run(world, chat, sign_in, visit):
    question, release = two_calls(world)
    await chat.send(question)
    picture, document = await attach_files(world, question)
    async with chat.watch() as screen:
        await screen.shows("итоги")
    assert f'<img src="{picture}"' in (live := screen.contents["live"]) and "<b>" not in live
    release()
    log = f"/answers/{(await chat.settled()).answer_ids[0]}"
    for shown in (await chat.page(), await chat.visitor.get(log)):
        assert f'href="{picture}"' in shown.html and f'href="{document}"' in shown.html

    async with chat.visitor.http.get(world.product.url + picture) as response:
        assert (response.content_type, await response.read()) == ("image/png", png())
    headers = (await chat.visitor.get(document)).headers
    assert (headers["content-type"], headers["x-content-type-options"]) == (
        "application/octet-stream",
        "nosniff",
    )
    assert headers["content-disposition"].startswith("attachment; filename*=UTF-8''%3Cb%3E%22%D0%B8")
    assert "sandbox" in headers["content-security-policy"]

    # A rating shows admins the reply, and still none of its files.
    await chat.visitor.post(f"{log}/feedback", rating="up")
    admin = await sign_in(world.product, admin=True)
    assert "/files/" not in (await admin.get(log)).html
    assert (await admin.get(picture)).status == 404
    assert (await (await visit(world.product)).get(picture)).status == 401
    world.product.sql("update files set call_id = null where id = :id", id=int(document.split("/")[-1]))
    assert (await chat.visitor.get(document)).status == 404


@pytest.mark.full
async def test_a_picture_loads_while_the_answer_streams_and_the_chat_keeps_to_its_end(world, page):
    await page.set_viewport_size({"width": 1000, "height": 500})
    await page.goto(link_for(world.product))
    question, release = two_calls(world)
    await page.get_by_role("textbox", name="Message").fill(question)
    await page.keyboard.press("Enter")
    await attach_files(world, question)
    await expect(page.get_by_alt_text('Sales by "month"')).to_have_js_property("naturalWidth", 1200)

    release()

    await expect(page.locator("#finished img[alt^=Sales]")).to_have_js_property("naturalWidth", 1200)
    await expect(page.locator("#finished .footer")).to_be_in_viewport()
    await page.reload()
    await expect(page.locator("#finished .footer")).to_be_in_viewport()
