import asyncio

import pytest
from sqlalchemy import event, select

from lockstitch.config.store import list_agents
from lockstitch.conversations.answer_models import Answer, Ending, Step
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.work import take_work
from lockstitch.db.columns import now
from lockstitch.identity.models import MembershipStatus, Person
from lockstitch.surfaces.web.channels.posting import post_message
from lockstitch.surfaces.web.channels.service import create_channel
from lockstitch.surfaces.web.channels.timeline import load_thread


def ask_in_a_channel(tx):
    tx.add(person := Person(workspace_id=1, name="member", standing=MembershipStatus.MEMBER))
    tx.flush()
    channel = create_channel(tx, person, "general", "", is_private=False)
    post_message(tx, person, channel.id, None, "message-1", f"@{list_agents(tx, 1)[0].handle} Well?", "")
    take_work(tx, tx.scalars(select(Conversation.workflow_id)).one())
    return person, channel.id


def finish(tx):
    answer = tx.scalars(select(Answer)).one()
    answer.ending, answer.finished_at = Ending.COMPLETE, now()
    step = {"text": "The whole reply.", "response": "", "context_tokens": 0, "cached_tokens": 0}
    tx.add(Step(workspace_id=1, answer_id=answer.id, number=1, **step))


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_a_thread_that_is_read_while_its_answer_finishes_shows_one_moment(database):
    loop, (reader, channel) = asyncio.get_running_loop(), await database.write(ask_in_a_channel)

    def read(tx):
        @event.listens_for(tx, "loaded_as_persistent")
        def finish_meanwhile(_, row):
            if isinstance(row, Answer):
                asyncio.run_coroutine_threadsafe(database.write(finish), loop).result()

        return load_thread(tx, reader, channel, 1)

    during, after = await database.read(read), await database.read(load_thread, reader, channel, 1)
    replies = [thread.entries[0].turn.reply for thread in (during, after)]
    assert (replies[0].text, replies[0].ending, during.is_busy) == ("", None, True)
    assert (replies[1].text, replies[1].ending, after.is_busy) == ("The whole reply.", Ending.COMPLETE, False)
