"""Wakes agents on Slack events that pass their filters. One message wakes an agent once."""

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from lockstitch.access.people import slack_person, stand_in
from lockstitch.config.filters import passes
from lockstitch.config.schema import Trigger
from lockstitch.config.store import definition_of, settings_of
from lockstitch.contracts.names import trigger_run_id
from lockstitch.conversations.addressing.choosing import why_unusable
from lockstitch.conversations.addressing.summons import Roster
from lockstitch.conversations.inbox import Place, add_copy, find_message, open_conversation
from lockstitch.conversations.runs.starting import open_run
from lockstitch.db.conversation_tables import (
    Conversation,
    Message,
    MessageKind,
    MessageState,
    Origin,
    SurfaceName,
)
from lockstitch.db.run_tables import Run, RunState
from lockstitch.db.workspace_tables import Agent, AgentVersion, Person, Workspace
from lockstitch.surfaces.slack.markers import CLOCK_SKEW
from lockstitch.surfaces.slack.messages import SlackMessage
from lockstitch.surfaces.slack.threads import thread_owner
from lockstitch.text import storable

log = logging.getLogger(__name__)

_MOST_WAITING = 1_000
_Payloads = Mapping[str, Mapping[str, Any]]


@dataclass
class Woken:
    any: bool = False
    # It was a summons that named no agent, and a trigger answers it in the default agent's place.
    takes_it: bool = False
    # The woken agent has this thread already, and answers there.
    makes_it_a_request: bool = False
    # It is a deletion that must be remembered, lest its message arrive late and wake an agent.
    needs_a_tombstone: bool = False


@dataclass(frozen=True)
class Triggers:
    tx: Session
    workspace: Workspace
    roster: Roster
    channel: str
    is_direct: bool

    def on_message(self, message: SlackMessage, envelope: Mapping[str, Any] | None) -> Woken:
        incoming, woken = message.incoming, Woken()
        if incoming.deleted:
            return Woken(needs_a_tombstone=bool(self._agents))
        if incoming.addresses_agent and self._was_taken(incoming.external_id):
            return Woken(takes_it=True)
        if not self._agents or incoming.kind is not MessageKind.TEXT or incoming.choice:
            return woken
        stored = find_message(self.tx, self.workspace.id, self.channel, incoming.external_id)
        if stored and (
            stored.state is MessageState.DELETED or (incoming.edited_at and stored.addresses_agent)
        ):
            return woken
        is_top_level = message.thread == incoming.external_id
        if not (incoming.from_bot or is_top_level):
            self._forget_bots_turns(message.thread)
        owner = None if is_top_level else thread_owner(self.tx, self.workspace, self.channel, message.thread)
        # A conversation that this very message began does not count, so that its twin event decides alike.
        began_it = bool(owner and f"/{incoming.external_id}/" in owner.workflow_id)
        if began_it and incoming.edited_at and not incoming.addresses_agent:
            return Woken(takes_it=True)
        is_bound = bool(owner and owner.is_bound and not began_it)
        handle = self.roster.parse(incoming.text, is_top_level=is_top_level).handle
        summoned = (
            self.roster.choose(handle, self.channel) if incoming.addresses_agent and not is_bound else None
        )

        matches = list(self._matches(self._payloads(message, envelope), incoming.sent_at))
        may_take = summoned is not None and handle is None
        woken.takes_it = may_take and any(
            self.is_direct or each.event == "app_mention" for _, each in matches
        )
        for agent, trigger in matches:
            woken.any = True
            if owner and is_bound and owner.agent_id == agent.id and not incoming.from_bot:
                woken.makes_it_a_request = not owner.muted
            elif woken.takes_it or agent is not summoned:
                has_the_thread = not (is_bound or (summoned and not woken.takes_it))
                is_summons = may_take and woken.takes_it
                self._wake_on_message(agent, trigger, message, has_the_thread, is_summons)
                woken.takes_it = woken.takes_it or (
                    has_the_thread and not is_top_level and not trigger.auto_archive
                )
        return woken

    def on_reaction(
        self, envelope: Mapping[str, Any], user_id: str, reaction: str, ts: str, at: datetime
    ) -> None:
        for agent, trigger in self._matches({"reaction_added": envelope}, at):
            person = slack_person(self.tx, self.workspace.id, user_id)
            what = f"Someone added :{reaction}: to the message that is shown last."
            self._wake(agent, trigger, person, ts, ts, what, has_the_thread=True)

    def _was_taken(self, ts: str) -> bool:
        """Looked up, as the filters may decide otherwise when an edit or a late delivery comes."""
        copies = select(Message.id).filter_by(
            workspace_id=self.workspace.id, channel=self.channel, copy_of=ts
        )
        in_runs = copies.join(Run, Run.conversation_id == Message.conversation_id)
        return bool(self.tx.scalar(in_runs.where(Run.origin == Origin.TRIGGER, ~Run.only_if_news).limit(1)))

    def _forget_bots_turns(self, thread: str) -> None:
        turns = select(Run.conversation_id).where(*self._bots_turns(thread)).order_by(Run.conversation_id)
        for conversation_id in self.tx.scalars(turns).all():  # A run is locked after its conversation.
            self.tx.get_one(Conversation, conversation_id, with_for_update={"key_share": True})
            self.tx.execute(
                update(Run).filter_by(conversation_id=conversation_id).values(follows_a_bot=False)
            )

    @property
    def _agents(self) -> list[Agent]:
        if self.workspace.is_paused:
            return []
        return [
            each for each in self.roster.agents if each.has_triggers and not why_unusable(each, self.channel)
        ]

    def _payloads(self, message: SlackMessage, envelope: Mapping[str, Any] | None) -> _Payloads:
        """A mention comes as two events. Whichever is first must show whether a trigger takes it."""
        kind = envelope["event"]["type"] if envelope else "message"
        event = {**message.raw, "channel": self.channel, **({"channel_type": "im"} if self.is_direct else {})}
        if event.get("thread_ts") == event.get("ts"):  # A root gains it with its first reply.
            event.pop("thread_ts", None)
        around = envelope or {"type": "event_callback", "team_id": self.workspace.slack_team_id}
        payloads = {}
        if kind == "message" and (self.is_direct or not message.incoming.edited_at):
            payloads["message"] = {**around, "event": event | {"type": "message"}}
        if not self.is_direct and (
            kind == "app_mention" or f"<@{self.workspace.slack_bot_user_id}" in event.get("text", "")
        ):
            as_mention = {key: value for key, value in event.items() if key != "channel_type"}
            payloads["app_mention"] = {**around, "event": as_mention | {"type": "app_mention"}}
        return payloads

    def _matches(self, payloads: _Payloads, at: datetime) -> Iterator[tuple[Agent, Trigger]]:
        for agent in self._agents:
            version = self.tx.get_one(AgentVersion, agent.published_id)
            if at < version.created_at - CLOCK_SKEW:  # Catching up can find what is older than the trigger.
                continue
            for trigger in sorted(definition_of(version).triggers, key=lambda each: each.event):
                if trigger.event in payloads and trigger_passes(trigger, payloads[trigger.event]):
                    if self._has_room_for(agent):
                        yield agent, trigger
                    break

    def _has_room_for(self, agent: Agent) -> bool:
        waiting = select(func.count()).where(Run.state == RunState.WAITING, Run.origin == Origin.TRIGGER)
        if (self.tx.scalar(waiting.where(Run.workspace_id == self.workspace.id)) or 0) < _MOST_WAITING:
            return True
        log.warning("A trigger of %s is passed over, as %s runs wait to start.", agent.handle, _MOST_WAITING)
        return False

    def _wake_on_message(
        self, agent: Agent, trigger: Trigger, message: SlackMessage, has_the_thread: bool, is_summons: bool
    ) -> None:
        incoming = message.incoming
        turns = select(func.count()).where(*self._bots_turns(message.thread))
        if incoming.from_bot and (self.tx.scalar(turns) or 0) >= settings_of(self.workspace).bot_turns:
            return
        author = slack_person(self.tx, self.workspace.id, message.author_id, message.bot_name)
        what = "The newest message that is shown has woken you."
        person = None if incoming.from_bot else author
        if conversation := self._wake(
            agent, trigger, person, incoming.external_id, message.thread, what, has_the_thread, is_summons
        ):
            conversation.joined_at = incoming.sent_at
            add_copy(self.tx, conversation, author, incoming)

    def _wake(
        self,
        agent: Agent,
        trigger: Trigger,
        person: Person | None,
        ts: str,
        thread: str,
        what: str,
        has_the_thread: bool,
        is_summons: bool = False,
    ) -> Conversation | None:
        """None if it was woken by this message before."""
        workflow_id = trigger_run_id(self.workspace.slack_team_id or "", self.channel, ts, agent.id)
        place = Place(self.workspace.id, workflow_id, SurfaceName.SLACK, self.channel, thread, self.is_direct)
        if open_conversation(self.tx, place, agent.id).origin is Origin.TRIGGER:
            return None
        asker = stand_in(self.tx, self.workspace.id, f"the agent {agent.handle}")
        run = Run(
            workspace_id=self.workspace.id,
            origin=Origin.TRIGGER,
            owner=person or asker,
            title=f"{agent.handle} on {trigger.event}",
            zone=(person or asker).zone,
            only_if_news=not is_summons,
            follows_a_bot=person is None,
        )
        instructions = f"{what} {trigger.instructions or 'Deal with it as your instructions say.'}"
        conversation = open_run(self.tx, run, place, agent.id, instructions, asker=asker)
        conversation.is_archived = trigger.auto_archive or not has_the_thread
        return conversation

    def _bots_turns(self, thread: str) -> tuple[Any, ...]:
        here = select(Conversation.id).filter_by(
            workspace_id=self.workspace.id, channel=self.channel, thread=thread
        )
        return Run.conversation_id.in_(here), Run.follows_a_bot


def note_reacted(tx: Session, conversation_id: int, message: SlackMessage) -> None:
    conversation = tx.get_one(Conversation, conversation_id, with_for_update={"key_share": True})
    if conversation.joined_at is None:
        conversation.thread, conversation.joined_at = message.thread, conversation.created_at
        author = slack_person(tx, conversation.workspace_id, message.author_id, message.bot_name)
        add_copy(tx, conversation, author, replace(message.incoming, kind=MessageKind.TEXT))


def trigger_passes(trigger: Trigger, payload: Mapping[str, Any]) -> bool:
    # One lone surrogate would make the whole payload unreadable to the filter.
    return not trigger.filter or passes(
        trigger.filter, json.loads(storable(json.dumps(payload, ensure_ascii=False)))
    )
