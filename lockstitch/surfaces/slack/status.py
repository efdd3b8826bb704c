"""A thread's working status."""

from contextlib import suppress
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.records import add_notice
from lockstitch.db.conversation_tables import Conversation, Message, NoticeKind
from lockstitch.surfaces.slack.client import PlaceClosed, Refused, SlackClient


def clear_status_later(tx: Session, answer_id: int) -> None:
    if message := tx.scalar(select(Message).where(Message.answer_id == answer_id).limit(1)):
        add_notice(tx, message, NoticeKind.CLEAR_STATUS)


async def set_status(
    client: SlackClient, conversation: Conversation, status: Literal["processing", "suspended", "active"]
) -> None:
    if not conversation.thread:  # Only a thread has one.
        return
    thread = {"channel_id": conversation.channel, "thread_ts": conversation.thread}
    try:
        await client.call("agents.sessions.setStatus", status=status, **thread)
    except PlaceClosed:
        pass
    except Refused:
        # Not every plan or app has agent sessions. The older status line is the next best thing.
        client.refuses_agent_status = True
        with suppress(Refused):
            await client.call(
                "assistant.threads.setStatus",
                status="is working…" if status == "processing" else "",
                **thread,
            )
