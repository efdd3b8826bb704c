"""The channels whose stored conversations and files an answer may draw on."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.runtime import Runtime
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.audience import WEB_CHANNEL, Audience
from lockstitch.conversations.channel_models import WebChannel
from lockstitch.conversations.web_channels import readable_by
from lockstitch.identity.models import Person
from lockstitch.surfaces.interface import ON_THE_WEB, SearchableChannel, TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClient, next_cursor
from lockstitch.surfaces.slack.directory import is_public

__all__ = ["ON_THE_WEB", "SearchScope", "SearchableChannel", "load_search_scope"]
_MOST_PAGES = 10


@dataclass(frozen=True)
class SearchScope:
    audience: Audience
    # By Slack's id, or a web channel's key.
    channels: Mapping[str, SearchableChannel]
    # False if Slack would not list every channel just now.
    is_whole: bool = True

    def of(self, channel: str) -> SearchableChannel | None:
        return self.channels.get(channel)

    @property
    def chats_owner_id(self) -> int | None:
        """Whose web chats are open, if anyone's."""
        return self.audience.sole_reader_id if self.audience.has_only_members else None

    @property
    def own_chats(self) -> SearchableChannel:
        return SearchableChannel("a web chat", is_private=True)


async def load_search_scope(runtime: Runtime, attempt: StepAttempt) -> SearchScope:
    """Its own; the public ones where only members read; and for one person alone, also their private ones."""
    audience, workspace = await runtime.audiences.now(attempt), attempt.workspace
    if attempt.conversation.is_outside_agents:  # It reads the reply, and the person may never see it.
        audience = replace(audience, sole_reader_id=None)
    channels = (
        {} if audience.channel == WEB_CHANNEL else {audience.channel: SearchableChannel("this channel")}
    )
    if not audience.has_only_members:
        return SearchScope(audience, channels)
    reader = attempt.run.owner if attempt.run else attempt.asker
    on_the_web = await runtime.database.read(_web_channels, audience, reader)
    if not workspace.slack_team_id:
        return SearchScope(audience, channels | on_the_web)
    client = runtime.slack_clients.of(workspace)
    listings = [_listed(client, types="public_channel")]
    if audience.sole_reader_id and reader.slack_user_id:
        # For another user, Slack lists only the private places that the app shares with them.
        listings.append(_listed(client, types="private_channel,mpim,im", user=reader.slack_user_id))
    found = await asyncio.gather(*listings)
    for listed, _ in found:
        channels |= {
            channel: SearchableChannel(shelf.name, shelf.is_private and channel != audience.channel)
            for channel, shelf in listed.items()
        }
    return SearchScope(audience, channels | on_the_web, all(is_whole for _, is_whole in found))


def _web_channels(tx: Session, audience: Audience, reader: Person) -> dict[str, SearchableChannel]:
    return {
        each.key: SearchableChannel(
            f"#{each.name}{ON_THE_WEB}", each.is_private and each.key != audience.channel
        )
        for each in tx.scalars(select(WebChannel).where(readable_by(reader)))
        if not each.is_private or audience.sole_reader_id or each.key == audience.channel
    }


async def _listed(client: SlackClient, **which: str) -> tuple[dict[str, SearchableChannel], bool]:
    shelves: dict[str, SearchableChannel] = {}
    cursor = None
    for _ in range(_MOST_PAGES):
        try:
            page = await client.call("users.conversations", cursor=cursor, limit=999, **which)
        except (TryLater, Refused):
            break
        for each in page.get("channels") or []:
            kind = (
                "a direct message" if each.get("is_im") else "a group message" if each.get("is_mpim") else ""
            )
            shelves[each["id"]] = SearchableChannel(kind or f"#{each.get('name')}", not is_public(each))
        if not (cursor := next_cursor(page)):
            return shelves, True
    return shelves, False
