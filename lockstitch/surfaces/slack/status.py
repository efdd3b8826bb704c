"""A thread's working status."""

from contextlib import suppress
from typing import Literal

from lockstitch.db.conversation_tables import Conversation
from lockstitch.surfaces.slack.client import PlaceClosed, Refused, SlackClient


async def set_status(
    client: SlackClient, conversation: Conversation, status: Literal["processing", "suspended", "active"]
) -> None:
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
