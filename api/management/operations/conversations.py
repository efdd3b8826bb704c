"""Conversations. Each is a web chat of the token's person."""

import secrets
import time
from typing import Annotated

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from api.console.visit import LARGEST_ID
from api.management import results
from api.management.operation import Arguments, Caller, operation
from lockstitch.conversations.answer_models import Answer
from lockstitch.db.records import Record
from lockstitch.identity.sign_in import digest
from lockstitch.identity.token_models import Scope
from lockstitch.surfaces.web import chats
from lockstitch.surfaces.web.queries import chat_record

_LOOK_SECONDS = 0.25

Wait = Annotated[
    int, Field(ge=0, le=50, description="Seconds to wait for the agent to finish or to need a person.")
]


class OneConversation(Arguments):
    id: str = Field(max_length=64)


class Following(OneConversation):
    after: int = Field(default=0, ge=0, le=LARGEST_ID, description="An earlier `cursor`.")


class Reading(Following):
    wait: Wait = 0


class Said(Arguments):
    text: str = Field(min_length=1, max_length=chats.LONGEST_MESSAGE)
    idempotency_key: str | None = Field(
        default=None, min_length=1, max_length=200, description="A repeat with the same key sends nothing."
    )
    wait: Wait = 0


class Opening(Said):
    agent: str | None = Field(
        default=None, max_length=32, description="A handle. Left out, the default agent."
    )


class FollowUp(OneConversation, Said):
    pass


@operation("POST /conversations", results.Conversation, Scope.CHAT)
async def start_conversation(caller: Caller, given: Opening) -> Record:
    """Start a conversation with a published agent."""
    name = _name_of(caller, given)

    def start(tx: Session) -> None:
        agent_id = chats.chat_agent_id(tx, caller.person.workspace_id, given.agent)
        chats.send_text(
            tx, caller.person, name, name, given.text, "", agent_id=agent_id, program=_program(caller)
        )

    await caller.services.workflow_client.commit(start)
    return await _read(caller, name, 0, given.wait)


@operation("GET /conversations/{id}", results.Conversation, Scope.CHAT)
async def get_conversation(caller: Caller, given: Reading) -> Record:
    """Read a conversation's turns, its state and its open requests."""
    return await _read(caller, given.id, given.after, given.wait)


@operation("POST /conversations/{id}/messages", results.Conversation, Scope.CHAT)
async def send_message(caller: Caller, given: FollowUp) -> Record:
    """Send a follow-up. Returns the turns from here on."""

    def send(tx: Session) -> int:
        after = _last_finished(tx, caller, given.id)
        name = _name_of(caller, given)
        is_new = chats.send_text(tx, caller.person, given.id, name, given.text, "", program=_program(caller))
        return after if is_new else max(after - 1, 0)  # A repeat may have been answered already.

    return await _read(caller, given.id, await caller.services.workflow_client.commit(send), given.wait)


@operation("POST /conversations/{id}/stop", results.Conversation, Scope.CHAT)
async def stop_conversation(caller: Caller, given: OneConversation) -> Record:
    """Stop the running answer, and cancel its requests."""

    def stop(tx: Session) -> int:
        chats.send_stop(tx, caller.person, given.id, secrets.token_hex(8), by_an_agent=caller.is_an_agent)
        return _last_finished(tx, caller, given.id)

    return await _read(caller, given.id, await caller.services.workflow_client.commit(stop), 0)


def _program(caller: Caller) -> chats.Program:
    return chats.Program(caller.token.id, caller.is_an_agent)


def _name_of(caller: Caller, said: Said) -> str:
    return digest(f"{caller.secret}/{said.idempotency_key or secrets.token_hex()}")[:24]


def _last_finished(tx: Session, caller: Caller, key: str) -> int:
    answers = select(func.max(Answer.id)).filter_by(
        conversation_id=chats.own_chat(tx, caller.person, key).conversation_id
    )
    return tx.scalar(answers.where(Answer.finished_at.is_not(None))) or 0


def check_may_read(tx: Session, caller: Caller, key: str) -> None:
    if not chats.own_chat(tx, caller.person, key).is_outside_agents and caller.is_an_agent:
        raise chats.NoSuchChat


async def _read(caller: Caller, key: str, after: int, wait: int) -> Record:
    if caller.is_an_agent:  # Anyone else is checked by the reading itself.
        await caller.services.database.read(check_may_read, caller, key)
    deadline = time.monotonic() + wait
    while True:
        record = await caller.services.database.read(chat_record, caller.person, key, after)
        if (
            record["state"] != "working"
            or time.monotonic() >= deadline
            or not await caller.pause(_LOOK_SECONDS)
        ):
            return record
