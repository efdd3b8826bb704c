from contextlib import closing

import pytest
from sqlalchemy import select

from lockstitch.config.environment import Environment
from lockstitch.config.installation import open_database
from lockstitch.contracts.names import web_chat_id
from lockstitch.conversations.answer_models import Answer, Ending, Step
from lockstitch.conversations.work import take_work
from lockstitch.db.columns import now
from lockstitch.identity.models import MembershipStatus, Person
from lockstitch.maintenance.redaction import empty_answers
from lockstitch.surfaces.web.chats import own_chat, send_text
from lockstitch.surfaces.web.transcript import TURNS_AT_ONCE, latest_page_start, load_earlier, load_tail


def fill_chat(tx, key, turns):
    """Each request but the first has waited behind the answer before it. The last answer is running."""
    tx.add(person := Person(workspace_id=1, name="member", standing=MembershipStatus.MEMBER))
    tx.flush()
    running = None
    for number in range(turns):
        send_text(tx, person, key, f"message-{number}", str(number), "")
        if running:
            take_work(tx, web_chat_id(1, key))
            running.ending, running.finished_at = Ending.COMPLETE, now()
            step = {"text": "OK.", "response": "", "context_tokens": 0, "cached_tokens": 0}
            tx.add(Step(workspace_id=1, answer_id=running.id, number=1, **step))
        running = tx.get_one(Answer, take_work(tx, web_chat_id(1, key)).answer_id)
    return own_chat(tx, person, key).conversation_id


@pytest.mark.parametrize("turns", [TURNS_AT_ONCE, 2 * TURNS_AT_ONCE + 1])
async def test_paging_back_shows_every_turn_once(database, turns):
    chat = await database.write(fill_chat, "long-chat", turns)

    earlier = await database.read(latest_page_start, chat)
    tail = await database.read(load_tail, chat, earlier)
    shown = [*tail.finished, tail.running]
    assert len(shown) == TURNS_AT_ONCE
    while earlier:
        page, _, earlier = await database.read(load_earlier, chat, earlier)
        shown[:0] = page

    assert [said.text for turn in shown for said in turn.said] == [str(number) for number in range(turns)]


async def test_a_tick_costs_the_same_however_long_the_chat_is(tmp_path):
    def instructions(tx, chat):
        finished = select(Answer.id).where(Answer.conversation_id == chat, Answer.finished_at.is_not(None))
        cursor, counted = max(tx.scalars(finished)), []
        sqlite = tx.connection().connection.driver_connection
        sqlite.set_progress_handler(lambda: counted.append(1), 1)
        assert load_tail(tx, chat, cursor).running
        sqlite.set_progress_handler(None, 1)
        return len(counted)

    with closing(await open_database(Environment(home=tmp_path))) as database:
        short = await database.write(fill_chat, "short-chat", 15)
        long = await database.write(fill_chat, "long-chat", 150)

        assert await database.read(instructions, long) <= 1.1 * await database.read(instructions, short)


async def test_a_chat_goes_on_after_retention_has_emptied_its_closing_question(database):
    def write_again(tx):
        chat = fill_chat(tx, "old-chat", 1)
        old = tx.scalars(select(Answer).filter_by(conversation_id=chat)).one()
        old.ending, old.finished_at, old.asks_back = Ending.COMPLETE, now(), True
        assert empty_answers(tx, chat, Answer.id == old.id)
        person = tx.get_one(Person, old.asker_id)
        send_text(tx, person, "old-chat", "much-later", "Hello?", "", from_composer=True)
        take_work(tx, web_chat_id(1, "old-chat"))
        return load_tail(tx, chat, old.id).running

    assert [said.text for said in (await database.write(write_again)).said] == ["Hello?"]
