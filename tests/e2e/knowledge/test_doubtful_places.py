"""A place counts as public only when Slack says so."""

from types import SimpleNamespace

import pytest
from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import select

from lockstitch.conversations.inbox import Place, open_conversation
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.db.migrate import alembic_config
from lockstitch.features.memory.models import Note
from lockstitch.features.skills.models import Skill
from lockstitch.identity.models import Workspace
from lockstitch.identity.sign_in import installer
from lockstitch.surfaces.slack import directory
from lockstitch.surfaces.slack.client import SlackClients
from slacksim import SlackSim
from tests.support.tools import member, result, step
from tests.support.world import unique


@pytest.mark.parametrize("order", [("app_mention", "message"), ("app_mention",), ("message", "app_mention")])
async def test_a_direct_message_that_comes_as_a_mention_stays_private(world, order):
    world.slack.mentions_in_dms = True
    asker, secret = member(world), unique("secret")
    question = world.script(step(("remember", {"text": f"The raise is {secret}."})), "Noted.")

    asked = await world.ask(question, user=asker, channel=world.slack.dm(asker), order=order)

    assert [reply.text for reply in await world.answered(asked)] == ["Noted."]
    assert [each.event["type"] for each in asked.deliveries] == list(order)
    assert "This is a direct message" in world.requests(question)[0].system
    assert secret not in await result(world, "recall", {"query": "raise"}, user=world.colleague)
    assert secret in await result(world, "recall", {"query": "raise"}, user=asker, channel=asked.channel)


@pytest.mark.parametrize(
    ("channel", "is_public"),
    [
        ({"is_private": False, "is_channel": True}, True),
        ({"is_private": True}, False),
        ({"is_im": True}, False),
        ({"is_im": True, "is_private": False}, False),
        ({"is_mpim": True, "is_private": False}, False),
        ({"is_channel": True, "is_private": None}, False),
        ({}, False),
    ],
)
def test_no_missing_field_makes_a_channel_public(channel, is_public):
    assert directory.is_public(channel) is is_public


async def test_a_channel_that_slack_no_longer_describes_is_no_longer_public(monkeypatch):
    monkeypatch.setattr(directory, "_CHANNEL_TRUSTED_SECONDS", 0)
    async with SlackSim() as slack:
        clients = SlackClients(slack.api_url, SimpleNamespace(unseal=str))
        workspace = Workspace(id=1, sealed_slack_bot_token=slack.bot_token)
        known, channel = directory.Directory(clients), slack.add_channel("plans")
        assert not (await known.channel(workspace, channel)).is_private
        assert (await known.channel(workspace, slack.dm(slack.add_user("asker")))).is_private

        slack.make_private(channel)
        await slack.leave(slack.bot_user_id, channel, deliver=False)

        assert await known.channel(workspace, channel) is None
        await clients.close()


async def test_what_was_stored_from_such_a_direct_message_becomes_private(database):
    def store(tx):
        saved = {"workspace_id": 1, "author_id": installer(tx, 1).id, "is_shared": True}
        plain = {"is_todo": False, "is_unasked": False, "is_outside_content": False, "text": "Hush."}
        for channel, source in [("D1", "#D1"), ("C1", "#general")]:
            place = open_conversation(tx, Place(1, channel, SurfaceName.SLACK, channel, "1.0", False))
            here = saved | {"channel": channel, "source": source}
            tx.add_all(
                Note(conversation_id=place.id, is_pinned=pin, **plain, **here) for pin in (False, True)
            )
            tx.add(Skill(name=channel, description="", instructions="", **here))

    def migrate_again(tx):
        config = alembic_config(tx.connection())
        [script] = (
            each
            for each in ScriptDirectory.from_config(config).walk_revisions()
            if "direct_messages" in each.path
        )
        command.stamp(config, script.down_revision)
        command.upgrade(config, script.revision)

    def stored(tx):
        columns = (Conversation.is_direct, Note.is_shared, Skill.is_shared)
        return [tx.scalars(select(each).order_by(each.class_.id)).all() for each in columns]

    await database.write(store)
    await database.write(migrate_again)

    assert await database.read(stored) == [[True, False], [False, True, True, True], [False, True]]
