"""A restore does not undo the revoking of a token or a public link, where the old database can tell."""

import asyncio

import pytest
from sqlalchemy import select

from cli.maintenance import backups
from lockstitch.config.environment import Environment
from lockstitch.conversations.models import ChatShare
from lockstitch.features.pages.service import Access, find_page, set_link_access
from lockstitch.identity.models import Person
from lockstitch.identity.tokens import create_token, find_token, revoke_token
from lockstitch.maintenance.backup import back_up
from lockstitch.surfaces.web.sharing import load_offer, load_shared, revoke_share, share_chat
from tests.support.console.records import add_page
from tests.unit.maintenance.test_backup import change, elsewhere
from tests.unit.surfaces.web.test_long_chats import fill_chat


def hand_out(tx):
    """Returns what revokes a token, a chat's link and a page's, and what tells which of them work."""
    fill_chat(tx, "some-chat", 2)
    owner = tx.scalars(select(Person).filter_by(name="member")).one()
    share_chat(tx, owner, "some-chat", load_offer(tx, owner, "some-chat", 0).through, shows_widgets=False)
    page_id, page = add_page(tx, "Figures")
    set_link_access(tx, page_id, is_open=True)
    token, chat = create_token(tx, owner, "any", ["read"], None), tx.scalar(select(ChatShare.key))

    def revoke(tx):
        revoke_token(tx, owner, token.id)
        revoke_share(tx, owner, "some-chat")
        set_link_access(tx, page_id, is_open=False)

    def working(tx):
        found = (
            find_token(tx, token.token),
            load_shared(tx, chat, 0),
            find_page(tx, page).access is Access.LINK,
        )
        return list(map(bool, found))

    return revoke, working


@pytest.mark.parametrize("replaced", ["revoked", "untouched", "another installation's"])
@pytest.mark.full
async def test_only_what_the_replaced_database_had_revoked_stays_closed(
    tmp_path, database_url, replaced, capsys
):
    environment = Environment(home=tmp_path / "home", database_url=database_url)
    revoke, working = await change(environment, hand_out)
    back_up(environment, path := tmp_path / "saved.backup")
    if replaced == "revoked":
        await change(environment, revoke)
    elif replaced != "untouched":
        await change(environment := elsewhere(environment), lambda _: None)

    await asyncio.to_thread(backups.restore, environment, path, replace=True, is_moving=False)

    works = replaced != "revoked"
    assert await change(environment, working) == [works] * 3
    assert f"API tokens that work: {works:d} " in " ".join(capsys.readouterr().out.split())
