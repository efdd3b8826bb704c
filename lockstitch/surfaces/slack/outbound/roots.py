"""Whether a thread is still there. Slack puts what is sent under a deleted root into the channel itself."""

from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import THREAD_GONE, Refused, SlackClient


async def thread_is_gone(client: SlackClient, channel: str, thread: str) -> bool:
    """False in doubt. Reading can be rationed, so that is tried only if the root has no link any more."""
    try:
        await client.call("chat.getPermalink", channel=channel, message_ts=thread)
    except (Refused, TryLater) as trouble:
        if isinstance(trouble, Refused) and trouble.code == "message_not_found":
            return await _has_no_replies(client, channel, thread)
    return False


async def _has_no_replies(client: SlackClient, channel: str, thread: str) -> bool:
    try:
        await client.call("conversations.replies", channel=channel, ts=thread, limit=1)
    except Refused as refusal:
        return refusal.code == THREAD_GONE
    return False
