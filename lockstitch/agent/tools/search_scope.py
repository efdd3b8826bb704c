"""The channels whose stored conversations and files an answer may draw on."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from lockstitch.agent.runtime import Runtime
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.audience import WEB_CHANNEL, Audience
from lockstitch.surfaces.interface import ChannelListing, SearchableChannel


@dataclass(frozen=True)
class SearchScope:
    audience: Audience
    # By Slack's id, or a web channel's key.
    channels: Mapping[str, SearchableChannel]
    # False if a surface could not list every channel just now.
    is_whole: bool = True

    def of(self, channel: str) -> SearchableChannel | None:
        return self.channels.get(channel)

    @property
    def chats_owner_id(self) -> int | None:
        """The person whose web chats may be searched, if anyone's may."""
        return self.audience.sole_reader_id if self.audience.has_only_members else None

    @property
    def own_chats(self) -> SearchableChannel:
        return SearchableChannel("a web chat", is_private=True)


async def load_search_scope(runtime: Runtime, attempt: StepAttempt) -> SearchScope:
    """The answer's own channel, the public ones if only members read, and a sole reader's private ones."""
    audience, workspace = await runtime.audiences.now(attempt), attempt.workspace
    if attempt.conversation.is_outside_agents:  # It reads the reply, and the person may never see it.
        audience = replace(audience, sole_reader_id=None)
    channels = (
        {} if audience.channel == WEB_CHANNEL else {audience.channel: SearchableChannel("this channel")}
    )
    if not audience.has_only_members:
        return SearchScope(audience, channels)
    reader = attempt.run.owner if attempt.run else attempt.asker
    found = ChannelListing.joined(
        await asyncio.gather(
            *(each.searchable_channels(workspace, audience, reader) for each in runtime.surfaces.values())
        )
    )
    return SearchScope(audience, {**channels, **found.channels}, found.is_whole)
