"""Keeps the token on which Slack lets us search for one message, while that message is being answered."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Message, MessageKind, MessageState
from lockstitch.db.cipher import Cipher
from lockstitch.surfaces.slack.inbound.events import workspace_of_event


def keep_action_token(tx: Session, cipher: Cipher, payload: Mapping[str, Any]) -> None:
    """Call once the event is stored. Of a mention's two events, the later may be the one that has it."""
    match event := payload["event"]:
        case {"action_token": str(token)} | {"assistant_thread": {"action_token": str(token)}}:
            where = {"channel": str(event.get("channel")), "external_id": str(event.get("ts"))}
        case _:
            return
    found = select(Message).filter_by(kind=MessageKind.TEXT, sealed_action_token=None, **where)
    workspace = workspace_of_event(tx, payload)
    message = tx.scalar(found.filter_by(workspace_id=workspace.id)) if workspace else None
    if message and token.isascii() and _will_be_answered(tx, message):
        message.sealed_action_token = cipher.seal(token)


def _will_be_answered(tx: Session, message: Message) -> bool:
    if message.state is MessageState.ASKED:
        # Under the answer's lock, lest it end just now, and leave the token behind.
        answer = tx.get_one(Answer, message.answer_id, with_for_update={"key_share": True})
        return answer.ending is None
    return message.state in (MessageState.NEW, MessageState.WAITING)
