"""Deleting an agent while its conversations are busy."""

import asyncio
import threading
from contextlib import closing

import pytest
from sqlalchemy import text

from lockstitch.approvals.queries import lock_answer
from lockstitch.config.agents import known_agent
from lockstitch.config.environment import Environment
from lockstitch.config.installation import open_database
from lockstitch.conversations.answers import start_answer
from lockstitch.conversations.inbox import Incoming, Place, open_conversation, receive
from lockstitch.conversations.models import Origin, SurfaceName
from lockstitch.conversations.pausing import note_pause, set_paused
from lockstitch.conversations.queries import lock_conversation, pending_messages, running_answer
from lockstitch.db.columns import now
from lockstitch.features.agents import service
from lockstitch.features.agents.deleting import delete_agent
from lockstitch.identity.sign_in import installer
from lockstitch.runs.models import Run
from lockstitch.runs.starting import open_run
from tests.support.waiting import eventually


def hold(tx, work):
    service.create_agent(tx, admin := installer(tx, 1), "leaving", {})
    service.publish_agent(tx, admin, "leaving", None, None)
    agent = known_agent(tx, 1, "leaving")
    place = Place(1, "held", SurfaceName.NONE, "", "", False)
    if work == "a run":
        run = Run(workspace_id=1, origin=Origin.WEBHOOK, owner=admin, title="Held", zone="UTC")
        open_run(tx, run, place, agent.id, "Do it.", asker=admin)
    else:
        conversation = open_conversation(tx, place, agent.id)
        receive(tx, conversation, admin, Incoming("first", now(), "Do it.", addresses_agent=True))
        start_answer(tx, conversation, pending_messages(tx, conversation.id))
    set_paused(tx, 1, True)


@pytest.mark.full
@pytest.mark.parametrize("work", ["a run", "an answer"])
async def test_it_does_not_deadlock_with_a_conversation_that_notes_a_pause(tmp_path, postgres, work):
    has_locked, may_go_on = threading.Event(), threading.Event()

    def look_for_work(tx):
        conversation = lock_conversation(tx, "held")
        if answer := running_answer(tx, conversation.id):
            note_pause(tx, conversation)
        has_locked.set()
        may_go_on.wait()
        return bool(lock_answer(tx, answer.id)) if answer else note_pause(tx, conversation)

    blocked = text(
        "select 1 from pg_stat_activity where wait_event_type = 'Lock' and datname = current_database()"
    )
    environment = Environment(home=tmp_path, database_url=postgres.new_database())
    with closing(await open_database(environment)) as database:
        await database.write(hold, work)
        looking = asyncio.create_task(database.write(look_for_work))
        try:
            await eventually(has_locked.is_set)
            deleting = asyncio.create_task(
                database.write(lambda tx: delete_agent(tx, installer(tx, 1), "leaving"))
            )
            await eventually(lambda: database.read(lambda tx: tx.scalar(blocked)))
        finally:
            may_go_on.set()

        assert await asyncio.gather(looking, deleting) == [True, ["Deleted leaving."]]
