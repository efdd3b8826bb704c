"""Publishing with no public address: a link in the web chat, and a file in Slack."""

import asyncio
import json
import re
import secrets
from datetime import timedelta

import pytest

from lockstitch.config.installation import home_workspace
from lockstitch.db.columns import now
from lockstitch.errors import LockstitchError
from lockstitch.features.pages.models import Page
from lockstitch.features.pages.service import NOT_KEPT, store_page
from lockstitch.identity.sign_in import installer
from lockstitch.operations.audit_log import activity_records
from slacksim import Call, Say
from tests.e2e.features.pages.publishing import publish, publish_in_chat, result_of, script_page, uploads
from tests.support.desk import told
from tests.support.later import start_background
from tests.support.storage import rows

full = pytest.mark.full


async def test_a_web_chats_page_is_linked_and_opens_for_its_asker_alone(world, chat, sign_in, visit):
    page = await publish_in_chat(world, chat, title="<b>Q3</b>")
    assert f'<a href="{page.path}"' in (await chat.page()).html

    shown = await chat.visitor.get(page.path)
    assert page.word in shown.html and "<b>" not in shown.html and "Only you" in shown.text
    assert "noindex" in shown.headers["x-robots-tag"]
    assert (shown.headers["cache-control"], shown.headers["referrer-policy"]) == ("no-store", "no-referrer")

    admin, stranger = await sign_in(world.product, admin=True), await visit(world.product)
    refused, signed_out = await admin.get(page.path), await stranger.get(page.path)
    assert (refused.status, signed_out.status) == (403, 401)
    assert "Home tab" in signed_out.text and "Q3" not in refused.text + signed_out.text
    assert (await chat.visitor.post(f"{page.path}/open")).status == 403
    assert (await stranger.get("/p/%00%ff")).status == 404
    assert world.product.sql("select views from pages order by id desc limit 1") == [(1,)]


@pytest.mark.full
async def test_link_access_takes_the_askers_click_and_ends_when_admins_forbid_it(world, chat, sign_in, visit):
    await world.reconfigure(page_access="link", approval_policy="allow")
    page, stranger = await publish_in_chat(world, chat), await visit(world.product)
    assert (await stranger.get(page.path)).status == 401
    assert (await stranger.post(f"{page.path}/open")).status == 401
    assert (await (await sign_in(world.product, admin=True)).post(f"{page.path}/open")).status == 403
    assert (await chat.visitor.post(f"{page.path}/open", csrf="forged")).status == 403

    assert "Anyone with the link" in (await chat.visitor.post(f"{page.path}/open")).text
    shown = await stranger.get(page.path)
    assert page.word in shown.html and "<form" not in shown.html
    assert (await stranger.get(page.path, headers={"host": "other.test"})).status == 421

    await chat.visitor.post(f"{page.path}/close")
    assert (await stranger.get(page.path)).status == 401
    await chat.visitor.post(f"{page.path}/open")
    await world.reconfigure(page_links=False)
    assert (await stranger.get(page.path)).status == 401
    assert "<form" not in (await chat.visitor.get(page.path)).html
    assert "an admin has forbidden it" in (await publish_in_chat(world, chat, access="link")).said


async def test_in_slack_the_page_is_a_file_that_begins_with_its_policy(world):
    page = await publish(world, title="Итоги / Q3")

    [file] = uploads(world, page.asked)
    assert file.name == "итоги-q3.html" and file.name in page.said and page.word in file.data.decode()
    assert file.data.startswith(b'<!doctype html>\n<meta http-equiv="Content-Security-Policy"')


async def test_bad_pages_and_a_fourth_are_refused_with_the_cause(world, chat):
    await world.reconfigure(largest_page=100)
    changes = [{"html": "я" * 51}, {"html": " "}, {"days": 10}, {"html": NOT_KEPT}, {}, {}, {}, {}]
    calls = [Call("publish_page", {"title": "Report", "html": "<p>Hello"} | each) for each in changes]
    await chat.ask(question := world.script(Say(calls=calls), told))

    causes = ["102 bytes", "html:", "7, 30 or 90", "placeholder", *["Published"] * 3, "3 times at most"]
    results = world.requests(question)[-1].tool_results
    assert [result for cause, result in zip(causes, results, strict=True) if cause not in result] == []


async def test_an_expired_page_is_gone_at_once_and_erased_by_the_next(world, chat):
    page = await publish_in_chat(world, chat, days=7)
    assert f"{now() + timedelta(days=7):%Y-%m-%d}" in page.said
    world.product.sql("update pages set expires_at = '2001-01-01 00:00:00'")
    assert (await chat.visitor.get(page.path)).status == 404
    assert page.word.encode() in world.stored_bytes()

    await publish_in_chat(world, chat)

    assert page.word.encode() not in world.stored_bytes()


@full
@pytest.mark.parametrize("padding", [3_000, 30_000])
async def test_a_scripts_page_is_published_and_erased_like_any_other(world, chat, padding):
    word = secrets.token_hex(8)
    html = f"'{word[:8]}' + '{word[8:]}' + ' '.repeat({padding})"
    code = f"console.log(await tools.publish_page({{title: 'Report', html: {html}}}))"
    await chat.ask(question := world.script(Say(calls=[Call("run_code", {"code": code})]), told))
    assert "Published" in world.requests(question)[-1].tool_results[0]
    world.product.sql("update pages set expires_at = '2001-01-01 00:00:00'")

    assert "Published" in (await publish_in_chat(world, chat)).said
    assert word.encode() not in world.stored_bytes()


async def test_of_many_pages_at_once_only_the_cap_is_kept(database):
    def set_up(tx):
        home_workspace(tx).settings = {"pages_per_workspace": 3}
        return installer(tx, 1).id

    fixed = {"workspace_id": 1, "asker_id": await database.write(set_up), "title": "Report", "html": "<p>"}
    fixed |= {"is_private": True, "offers_link": False, "expires_at": now() + timedelta(days=1)}
    pages = [Page(key=secrets.token_hex(16), **fixed) for _ in range(12)]
    stored = await asyncio.gather(*(database.write(store_page, p) for p in pages), return_exceptions=True)

    assert len(await database.read(rows, Page)) == 3
    assert sum(isinstance(each, LockstitchError) and "limit of 3" in str(each) for each in stored) == 9


@full
async def test_the_largest_page_can_be_opened_up_and_leaves_the_prompt(world, chat, visit):
    await world.reconfigure(answer_budget_usd=5.0)
    page = script_page(world, access="link", padding=512 * 1_024 - 19)
    assert "Told: Published" in (await chat.ask(page.question)).text
    await result_of(world, page)
    assert page.word not in json.dumps(world.requests(page.question)[-1].body)

    await chat.visitor.post(f"{page.path}/open")

    assert page.word in (await (await visit(world.product)).get(page.path)).html


@full
async def test_an_admin_lists_and_deletes_a_page_and_no_copy_is_left(world, chat):
    await world.reconfigure(agent={"tools": {"publish_page": {"approval": "always"}}})
    page = script_page(world, title="Plans\x1b[2J")
    await chat.send(page.question)
    async with chat.watch() as screen:
        await screen.shows("Approve")
        await chat.visitor.post(re.search(r"/approvals/\d+/1/approve", screen.html)[0])
        await screen.shows("Told:")
    await result_of(world, page)

    _, listing = await world.product.command("pages")
    assert "Plans" in listing and "\x1b" not in listing and page.path[3:] not in listing
    newest = json.loads((await world.product.command("pages", "list", "--json"))[1])[0]
    assert (newest["asker"]["name"], newest["access"], newest["views"]) == ("member", "asker", 0)
    assert (await world.product.command("pages", "delete", str(newest["id"])))[0] == 0

    assert (await chat.visitor.get(page.path)).status == 404
    assert page.word.encode() not in world.stored_bytes()
    [logged] = await world.in_database(activity_records, 1, 1)
    assert (logged.act, logged.subject, "Plans" in str(logged)) == ("page_deleted", newest["id"], False)
    code, output = await world.product.command("pages", "delete", str(newest["id"]))
    assert code == 1 and "There is no page" in output
    assert "Still here." in (await chat.ask(world.script("Still here."))).text


@full
async def test_a_background_task_in_slack_is_told_why_it_cannot_publish(world):
    call = Call("publish_page", {"title": "Report", "html": "<p>"})
    _, _, instructions = await start_background(world, Say(calls=[call]), told)
    await world.have_runs_end()

    assert "LOCKSTITCH_PUBLIC_URL is not set" in world.requests(instructions)[-1].tool_results[0]


@full
@pytest.mark.parametrize("public_url", [None, "http://lockstitch.test"])
async def test_a_kill_after_publishing_leaves_one_whole_page(new_world, public_url):
    world = await new_world(LOCKSTITCH_PUBLIC_URL=public_url)
    await world.product.start(fault="after_tool" if public_url else "before_upload_completed")
    page = script_page(world, padding=30_000)
    asked = await world.ask(page.question)
    await world.product.died()

    await world.product.start()

    await world.answered(asked)
    hosted = world.product.sql("select key, html from pages")
    [html] = [*(html for _, html in hosted), *(file.data.decode() for file in uploads(world, asked))]
    assert page.word in html and all(key in world.texts(asked)[-1] for key, _ in hosted)
