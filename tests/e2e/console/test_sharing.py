"""A web chat as a public page."""

import re

import pytest
from sqlalchemy import select

from lockstitch.conversations.models import ChatShare
from lockstitch.errors import Conflict
from lockstitch.identity.models import Outage, Person, Workspace
from lockstitch.surfaces.web.sharing import load_offer, load_shared, share_chat
from lockstitch.surfaces.web.transcript import TURNS_AT_ONCE
from tests.support.console.chatting import TABLE, busy
from tests.support.tools import step
from tests.support.world import unique
from tests.unit.surfaces.web.test_long_chats import fill_chat


async def share(chat, **options):
    """As its page would. Returns the link."""
    [action] = re.findall(r'action="(\S+/share/\d+)"', (await chat.visitor.get(f"{chat.path}/share")).html)
    return re.search(
        r'value="http[^"]+(/s/[0-9a-f]{32})"', (await chat.visitor.post(action, **options)).html
    )[1]


async def test_a_link_shows_only_what_was_shared_and_only_until_it_is_revoked(world, chat, visit, sign_in):
    public, hidden = await visit(world.product), unique("hidden")
    calls = ("show_table", TABLE), ("run_code", {"code": f"console.log('{hidden}')"})
    first = "<script>alert(1)</script> " + world.script(step(*calls, say="Look."), "**There** <img src=x>")
    await chat.ask(first)
    release = await busy(world, chat)

    link = await share(chat)
    release()
    await chat.settled()
    await chat.ask(later := world.script("Later."))

    page = await public.get(link)
    assert (
        page.text.endswith(f"{first} Look. There <img src=x>") and "noindex" in page.headers["x-robots-tag"]
    )
    assert re.findall(r"<script|<form|<button|<a |<img src=x|member", page.html) == []
    assert "has gone on since" in (await chat.visitor.get(f"{chat.path}/share")).text

    assert await share(chat, widgets="on") == link
    page = await public.get(link)
    assert f"{later} Later." in page.text and "-12.5" in page.text
    assert re.findall(rf"<script|<a |{hidden}|run_code", page.html) == []
    assert (await public.post(link)).status == 401

    admin = await sign_in(world.product, admin=True)
    assert (await admin.post(f"{chat.path}/unshare")).status == 404
    await chat.post("unshare")
    assert (await public.get(link)).status == 404
    assert await share(chat) != link and (await public.get(link)).status == 404


async def test_a_ban_the_owners_leaving_and_closing_each_close_the_link(world, chat, visit):
    [answer] = (await chat.ask(world.script("Open."))).answer_ids
    public, link = await visit(world.product), await share(chat)

    await world.reconfigure(page_links=False)
    assert (await public.get(link)).status == 404
    refused = await chat.post(f"share/{answer}")
    assert (refused.status, "An admin has forbidden" in refused.text) == (409, True)
    await world.reconfigure()

    standing = "update people set standing = :now where id = (select asker_id from answers where id = :id)"
    for now, status in (("guest", 404), ("member", 200)):
        world.product.sql(standing, now=now, id=answer)
        assert (await public.get(link)).status == status

    await chat.visitor.post(f"/answers/{answer}/close")
    assert (await public.get(link)).status == 404


@pytest.mark.full
@pytest.mark.parametrize(
    "private",
    [
        "update answers set sealed_at_step = 1 where id = :id",
        "update tool_calls set is_private = true from steps s where s.id = step_id and s.answer_id = :id",
    ],
)
async def test_sharing_stops_before_an_answer_that_read_something_private(world, chat, visit, private):
    await chat.ask(world.script("Open."))
    await chat.ask(world.script(step(("list_tasks", {})), "Quoted."))
    _, reading, later = (await chat.ask(world.script("Repeated."))).answer_ids
    world.product.sql(private, id=reading)

    assert [(await chat.post(f"share/{each}")).status for each in (reading, later)] == [409, 409]
    assert (await (await visit(world.product)).get(await share(chat))).text.endswith("Open.")
    assert "It cannot be shared" in (await chat.visitor.get(f"{chat.path}/share")).text


async def test_a_long_shared_chat_is_paged_and_leaves_out_the_running_answer(database):
    def read(tx):
        fill_chat(tx, "long-chat", TURNS_AT_ONCE + 3)
        person = tx.scalars(select(Person).filter_by(name="member")).one()
        through = load_offer(tx, person, "long-chat", 0).through
        with pytest.raises(Conflict):
            share_chat(tx, person, "long-chat", through + 1, shows_widgets=False)
        share_chat(tx, person, "long-chat", through, shows_widgets=False)
        key = tx.scalars(select(ChatShare.key)).one()
        first = load_shared(tx, key, 0)[1]
        return first, load_shared(tx, key, first.later)[1]

    first, last = await database.write(read)

    assert [turn.said for turn in first.turns + last.turns] == [(str(n),) for n in range(TURNS_AT_ONCE + 2)]
    assert (len(last.turns), last.later) == (2, 0)


@pytest.mark.parametrize("is_tenant", [False, True])
async def test_a_link_closes_when_an_uninstall_leaves_its_owner_no_way_to_revoke_it(database, is_tenant):
    def is_open_after_uninstall(tx):
        fill_chat(tx, "some-chat", 2)
        person = tx.scalars(select(Person).filter_by(name="member")).one()
        through = load_offer(tx, person, "some-chat", 0).through
        share_chat(tx, person, "some-chat", through, shows_widgets=False)
        workspace = tx.get_one(Workspace, person.workspace_id)
        workspace.is_tenant, workspace.slack_outage = is_tenant, Outage.UNINSTALLED
        return load_shared(tx, tx.scalars(select(ChatShare.key)).one(), 0) is not None

    assert await database.write(is_open_after_uninstall) != is_tenant


async def test_sharing_stops_before_an_answer_that_read_another_of_the_owners_chats(world, chat, visit):
    secret = unique("qzxplan").replace("-", "")
    await (await chat.visitor.new_chat()).ask(f"{world.script('Noted.')} {secret}")
    await chat.ask(world.script("Open."))

    found = await chat.ask(
        world.script(step(("search_conversations", {"query": secret})), f"It was {secret}.")
    )

    assert (await chat.post(f"share/{found.answer_ids[-1]}")).status == 409
    assert (await (await visit(world.product)).get(await share(chat))).text.endswith("Open.")
