"""Web channels as a surface. Their pages draw themselves from SQL, as the web chat's do."""

import json

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.models import Agent
from lockstitch.conversations.answer_models import Ending
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.audience import Audience
from lockstitch.conversations.channel_models import WebChannel
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.reply import Reply
from lockstitch.conversations.web_channels import channel_holding, may_read_channel, readable_by
from lockstitch.db.columns import now
from lockstitch.faults import fault_point
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.people import refusal_for
from lockstitch.runs.models import Run
from lockstitch.surfaces.interface import (
    ON_THE_WEB,
    Barred,
    ChannelListing,
    PlaceInfo,
    SearchableChannel,
    Undeliverable,
)
from lockstitch.surfaces.web.channels.posting import add_topic
from lockstitch.surfaces.web.surface import WebReplyWriter, WebSurface


class ChannelSurface(WebSurface):
    async def announce_run(self, workspace: Workspace, conversation: Conversation, run: Run) -> None:
        await self._database.write(_announce, conversation, run)
        fault_point("after_own_post")

    async def prepare(self, attempt: StepAttempt) -> PlaceInfo:
        return await self._database.read(_setting, attempt.conversation)

    async def audience(self, workspace: Workspace, place: Conversation, asker: Person) -> Audience:
        channel = await self._database.read(channel_holding, place)
        source = "a private channel" if channel.is_private else f"#{channel.name}"
        # Only members can sign in.
        return Audience(workspace.id, channel.key, source, channel.is_private, has_only_members=True)

    async def searchable_channels(
        self, workspace: Workspace, audience: Audience, reader: Person
    ) -> ChannelListing:
        return await self._database.read(_searchable, audience, reader)

    def reply_writer(self, attempt: StepAttempt) -> WebReplyWriter:
        return _ThreadWriter(self._database, attempt)


class _ThreadWriter(WebReplyWriter):
    """Writes a reply as in a chat, and notes at its end that the agent has posted in the channel."""

    async def finish(self, reply: Reply) -> None:
        await self._database.write(_note_reply, self._attempt, reply)
        await super().finish(reply)


def _setting(tx: Session, conversation: Conversation) -> PlaceInfo:
    channel, agent = channel_holding(tx, conversation), tx.get_one(Agent, conversation.agent_id)
    description = (
        f"You are in a thread of #{channel.name}, a {'private' if channel.is_private else 'public'} channel "
        f"in Lockstitch's web console, where people mention you as @{agent.handle}."
    )
    if channel.description:
        description += f" Its members describe it as {json.dumps(channel.description, ensure_ascii=False)}."
    return PlaceInfo(description, is_private=channel.is_private)


def _announce(tx: Session, conversation: Conversation, run: Run) -> None:
    channel, owner = channel_holding(tx, conversation, lock=True), tx.get_one(Person, run.owner_id)
    if refusal_for(owner):
        raise Barred(f"{owner.name} may no longer use the agent")
    if not may_read_channel(tx, channel, owner):
        raise Barred(f"{owner.name} is no longer in that private channel")
    if channel.is_archived:
        raise Undeliverable("Its channel is archived")
    if not run.only_if_news:
        _show_run(tx, channel, conversation.id)


def _note_reply(tx: Session, attempt: StepAttempt, reply: Reply) -> None:
    channel = channel_holding(tx, attempt.conversation, lock=True)
    if reply.text.strip() and reply.ending is not Ending.QUIET:
        channel.agent_posted_at = now()
    if attempt.run and reply.ending not in (Ending.QUIET, Ending.STOPPED):  # It may have kept quiet so far.
        _show_run(tx, channel, attempt.conversation.id)


def _show_run(tx: Session, channel: WebChannel, conversation_id: int) -> None:
    """Make a topic, once, of the message that holds a run's instruction. It shows as the task's title."""
    conversation = tx.get_one(Conversation, conversation_id, with_for_update={"key_share": True})
    if not conversation.thread:
        conversation.thread, conversation.joined_at = conversation.workflow_id, now()
        add_topic(tx, channel, conversation.thread)


def _searchable(tx: Session, audience: Audience, reader: Person) -> ChannelListing:
    channels = {
        each.key: SearchableChannel(
            f"#{each.name}{ON_THE_WEB}", each.is_private and each.key != audience.channel
        )
        for each in tx.scalars(select(WebChannel).where(readable_by(reader)))
        if not each.is_private or audience.sole_reader_id or each.key == audience.channel
    }
    return ChannelListing(channels)
