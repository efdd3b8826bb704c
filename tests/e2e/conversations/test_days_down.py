"""Catching up after days in which nothing ran."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from lockstitch.approvals.models import HumanRequest
from lockstitch.config.installation import home_workspace
from lockstitch.contracts.signals import Recheck
from lockstitch.conversations.models import Conversation, Message
from lockstitch.conversations.workflow_outbox import signal_conversation
from lockstitch.db.columns import now
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.inbound import catch_up
from lockstitch.surfaces.slack.inbound.downtime import note_gap
from lockstitch.surfaces.slack.inbound.messages import time_ts
from lockstitch.surfaces.slack.inbound.resync import store_missed
from lockstitch.surfaces.slack.install.connection import connect
from slacksim import Call, Say, SlackSim
from tests.support.desk import told
from tests.support.storage import rows

DOWN_FOR = timedelta(days=3)


def date_back(tx):
    workspace = home_workspace(tx)
    workspace.slack_connected_at, workspace.slack_heard_until = now() - 100 * DOWN_FOR, now() - DOWN_FOR
    return workspace


class Outage:
    """The scan alone, with pages small enough for a few messages to fill many."""

    def __init__(self, slack, database, clients, workspace):
        self.slack, self.database, self.clients, self.workspace = slack, database, clients, workspace
        self.user, self.channel = slack.add_user("asker"), slack.add_channel("general")

    async def say(self, text="Chatter.", *, under=None, is_old=False):
        ts = time_ts(now() - 2 * DOWN_FOR) if is_old else None
        return await self.slack.say(
            self.user, self.channel, text, thread=under and under.ts, ts=ts, deliver=False
        )

    async def ask(self, **where):
        return await self.say(f"<@{self.slack.bot_user_id}> Hello.", **where)

    async def joined_thread(self):
        root = await self.ask(is_old=True)
        await self.database.write(
            store_missed, self.workspace, self.channel, "channel", self.slack.wire_message(root)
        )
        return root

    async def finds(self, messages):
        await self.database.write(note_gap, self.workspace.id)
        await catch_up.find_missed_messages(self.database, self.clients, self.workspace.id)
        stored = {each.external_id for each in await self.database.read(rows, Message)}
        return [message.ts in stored for message in messages] == [True] * len(messages)


@pytest.fixture
async def outage(database, monkeypatch):
    for name, value in {"_PAGE_SIZE": 20, "_MOST_PAGES": 2, "_MOST_OLD_THREADS": 1}.items():
        monkeypatch.setattr(catch_up, name, value)
    async with SlackSim() as slack:
        clients = SlackClients(slack.api_url, database.cipher)
        await connect(database, clients, slack.bot_token, None)
        yield Outage(slack, database, clients, await database.write(date_back))
        await clients.close()


async def test_all_of_a_busy_channel_and_of_a_busy_thread_is_read(outage):
    root = await outage.say(is_old=True)
    missed = [await outage.ask(), await outage.ask(under=root)]
    for _ in range(65):
        await outage.say()
        await outage.say(under=root)
    missed.append(await outage.ask(under=root))

    assert await outage.finds(missed)


@pytest.mark.full
async def test_replies_are_found_in_old_threads_whether_or_not_the_agent_is_in_them(outage):
    far_back = [await outage.joined_thread() for _ in range(3)]
    for number in range(70):
        if number == 30:
            not_joined = await outage.say(is_old=True)
        await outage.say(is_old=True)
    missed = [await outage.say(under=root) for root in far_back] + [await outage.ask(under=not_joined)]

    assert await outage.finds(missed)


async def test_a_passing_error_does_not_send_the_scan_back_to_its_start(outage):
    missed = await outage.ask(under=await outage.say())
    outage.slack.fail("conversations.replies", status=503)

    assert await outage.finds([missed])
    assert len(outage.slack.calls_to("users.conversations")) == 1


@pytest.mark.full
@pytest.mark.parametrize("worker_stays_up", [False, True])
async def test_a_question_that_was_answered_in_time_does_not_expire_unread(cluster, worker_stays_up):
    world, add_worker = cluster
    worker = await add_worker()
    asked = await world.ask(world.script(Say(calls=[Call("ask_user", {"question": "Which colour?"})]), told))
    await world.until(lambda: world.product.sql("select 1 from cards where state = 'posted'"))
    await world.product.kill()
    if not worker_stays_up:
        await worker.kill()
    await world.say("Teal", under=asked, deliver=False)

    def let_days_pass(tx):
        date_back(tx)
        tx.scalars(select(HumanRequest)).one().expires_at = now()
        signal_conversation(tx, tx.scalars(select(Conversation)).one(), Recheck())  # As its timer would.

    await world.in_database(let_days_pass)
    if worker_stays_up:
        await world.idle(asked, "waiting")
    scan = world.slack.hold("users.conversations")
    await world.product.start("api")
    if not worker_stays_up:
        await add_worker()

    assert (await world.answered(asked))[-1].text == "Told: asker answered: Teal"
    scan.release()
