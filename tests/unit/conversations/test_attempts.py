from sqlalchemy import event

from lockstitch.conversations.answers import start_answer
from lockstitch.conversations.attempts import WorkspaceHas, load_attempt
from lockstitch.conversations.models import Conversation, Message
from tests.support.storage import deliver, rows

SOME, NONE, UNLISTED = WorkspaceHas(Message), *(WorkspaceHas(Message, Message.text == "no") for _ in range(2))


def an_answer(tx):
    deliver(tx, "1.0")
    return start_answer(tx, rows(tx, Conversation)[0], rows(tx, Message)).id


async def test_row_checks_are_answered_by_the_one_statement_that_loads_a_step(database):
    def load(tx, answer_id):
        statements = []
        event.listen(tx, "do_orm_execute", statements.append)
        return load_attempt(tx, answer_id, [SOME, NONE]), len(statements)

    attempt, statements = await database.read(load, await database.write(an_answer))

    assert ([attempt.has(each) for each in (SOME, NONE, UNLISTED)], statements) == ([True, False, True], 1)
