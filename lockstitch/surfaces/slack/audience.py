"""Finds out who can read a place in Slack."""

import asyncio
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.audience import Audience
from lockstitch.conversations.models import Conversation
from lockstitch.db.database import Database
from lockstitch.identity.models import MembershipStatus, Person, Workspace
from lockstitch.surfaces.interface import ChannelListing, SearchableChannel, TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClient
from lockstitch.surfaces.slack.directory import Directory, channel_type, is_public

_NAMELESS = {"im": "a direct message", "mpim": "a group message"}
_INSIDERS = (MembershipStatus.MEMBER, MembershipStatus.BOT)


async def audience_in_slack(
    database: Database, directory: Directory, workspace: Workspace, place: Conversation, asker: Person
) -> Audience:
    """Asks Slack who can read a place. It is never cached, as that can change at any moment."""
    if place.is_direct:
        is_member = asker.standing is MembershipStatus.MEMBER
        return Audience(workspace.id, place.channel, "a direct message", True, is_member, asker.id)
    channel, (members, is_whole) = await asyncio.gather(
        directory.channel(workspace, place.channel, fresh=True), directory.members(workspace, place.channel)
    )
    has_only_members = False
    if channel and is_whole and not (channel.has_outsiders or asker.standing.is_external):
        # Slack tells us when a member becomes a guest, which the directory's memory would not know.
        known = await database.read(_known_externals, workspace.id)
        with suppress(TryLater, Refused):
            standings = (
                {MembershipStatus.GUEST} if members & known else await directory.standings(workspace, members)
            )
            has_only_members = standings <= {*_INSIDERS, MembershipStatus.DEACTIVATED}
    is_private = channel is None or channel.is_private
    source = f"#{channel.name}" if channel and not is_private else "a private channel"
    return Audience(workspace.id, place.channel, source, is_private, has_only_members)


def _known_externals(tx: Session, workspace_id: int) -> set[str | None]:
    people = select(Person.slack_user_id).filter_by(workspace_id=workspace_id)
    return set(
        tx.scalars(people.where(Person.standing.in_([MembershipStatus.GUEST, MembershipStatus.OUTSIDER])))
    )


async def searchable_in_slack(client: SlackClient, audience: Audience, reader: Person) -> ChannelListing:
    """Lists the public channels that the app is in and, for one person alone, their private ones too."""
    listings = [_list(client, audience, types="public_channel")]
    if audience.sole_reader_id and reader.slack_user_id:
        # For another user, Slack lists only the private places that the app shares with them.
        listings.append(_list(client, audience, types="private_channel,mpim,im", user=reader.slack_user_id))
    return ChannelListing.joined(await asyncio.gather(*listings))


async def _list(client: SlackClient, audience: Audience, **which: str) -> ChannelListing:
    listed, is_whole = await client.list_for_now("users.conversations", "channels", **which)
    channels = {}
    for each in listed:
        name = _NAMELESS.get(channel_type(each)) or f"#{each.get('name')}"
        channels[each["id"]] = SearchableChannel(name, not is_public(each) and each["id"] != audience.channel)
    return ChannelListing(channels, is_whole=is_whole)
