"""Who may read a conversation outside its own surface: only those who can still read it at its source."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.conversations.web_channels import channel_holding, may_read_channel
from lockstitch.db.database import Database
from lockstitch.identity.models import Person, Workspace
from lockstitch.runs.models import Run
from lockstitch.storage.models import File
from lockstitch.storage.tables.models import Removal

if TYPE_CHECKING:
    from lockstitch.surfaces.slack.directory import Directory

Part = type[Answer] | type[Run] | type[File] | type[Removal]

_ELSEWHERE = {
    SurfaceName.SLACK: "Direct message",
    SurfaceName.WEB: "Web chat",
    SurfaceName.NONE: "No channel",
}


@dataclass(frozen=True)
class Source:
    """Where a conversation is, for one person."""

    # A private channel is named only to its members.
    name: str
    is_shut_out: bool = False
    # It is a channel that this person can read.
    is_open: bool = False
    # So can every other member.
    is_public: bool = False
    # Its answers were posted there. A background task's are seen only by those who took part.
    is_posted: bool = True

    @property
    def shows_replies(self) -> bool:
        return self.is_open and self.is_posted


def conversation_of(tx: Session, table: Part, row_id: int) -> int | None:
    return tx.scalar(select(table.conversation_id).where(table.id == row_id))


async def find_sources(
    database: Database, directory: "Directory", person: Person, conversations: Collection[int]
) -> dict[int, Source]:
    """The source of each conversation in the person's workspace. Slack is asked once a channel."""
    workspace, places = await database.read(_places, person.workspace_id, conversations)
    channels = list({place.channel for place in places.values() if _is_a_channel(place)})
    found = await asyncio.gather(*(_channel(directory, workspace, person, each) for each in channels))
    by_channel = dict(zip(channels, found, strict=True))
    if on_the_web := [place for place in places.values() if place.surface is SurfaceName.WEB_CHANNEL]:
        by_channel |= await database.read(_web_channels, person, on_the_web)
    return {
        conversation: replace(
            by_channel.get(place.channel) or Source(_ELSEWHERE[place.surface]),
            is_posted=place.id == conversation,
        )
        for conversation, place in places.items()
    }


def _is_a_channel(place: Conversation) -> bool:
    return place.surface is SurfaceName.SLACK and not place.is_direct


async def _channel(directory: "Directory", workspace: Workspace, person: Person, channel_id: str) -> Source:
    channel = await directory.channel(workspace, channel_id)
    is_public = channel and not (channel.is_private or channel.is_group_dm)
    if not is_public and person.slack_user_id not in (await directory.members(workspace, channel_id))[0]:
        return Source("Private channel" if channel else "Slack channel", is_shut_out=True)
    if channel and channel.is_group_dm:
        return Source("Group message", is_open=True)
    return Source(f"#{channel.name}" if channel else "Slack channel", is_open=True, is_public=bool(is_public))


def _web_channels(tx: Session, person: Person, places: Collection[Conversation]) -> dict[str, Source]:
    return {
        channel.key: Source(f"#{channel.name}", is_open=True, is_public=not channel.is_private)
        if may_read_channel(tx, channel, person)
        else Source("Private channel", is_shut_out=True)
        for channel in {channel_holding(tx, place) for place in places}
    }


def _places(
    tx: Session, workspace_id: int, ids: Collection[int]
) -> tuple[Workspace, dict[int, Conversation]]:
    """The conversations' places. A background task's is that of the conversation which started it."""
    found = select(Conversation, Run.parent_id).outerjoin(Run, Run.conversation_id == Conversation.id)
    return tx.get_one(Workspace, workspace_id), {
        own.id: tx.get_one(Conversation, parent) if parent else own
        for own, parent in tx.execute(found.where(Conversation.id.in_(ids))).all()
        if own.workspace_id == workspace_id
    }
