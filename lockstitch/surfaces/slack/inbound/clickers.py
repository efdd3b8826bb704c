"""Checks whoever clicked a button that acts at once, within the three seconds that Slack allows."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lockstitch.conversations.admission import refusal_in_channel
from lockstitch.db.database import Database
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.people import needs_checking, record_profile, slack_person
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClients
from lockstitch.surfaces.slack.directory import Directory
from lockstitch.surfaces.slack.formatting.markdown import escape_mrkdwn
from lockstitch.surfaces.slack.inbound.payloads import Click

CALL_SECONDS = 1.2


def is_click_on(payload: Mapping[str, Any], action_id: str) -> bool:
    match payload:
        case {"type": "block_actions", "actions": [{"action_id": clicked}]}:
            return bool(clicked == action_id)
    return False


def clicked_id(click: Click) -> int:
    """0, which is no row's id, if the button's value is not one."""
    return int(value) if re.fullmatch(r"[0-9]{1,18}", value := click.actions[0].value) else 0


@dataclass(frozen=True)
class Clickers:
    database: Database
    clients: SlackClients
    workspace: Workspace

    async def admitted(self, click: Click) -> Person | None:
        """None if they may not use the agent there, which they have then been told."""
        workspace, user_id = self.workspace, click.user.id
        if needs_checking(await self.database.write(slack_person, workspace.id, user_id)):
            with suppress(TryLater, TimeoutError):
                async with asyncio.timeout(CALL_SECONDS):
                    profile = await Directory(self.clients).profile(workspace, user_id)
                await self.database.write(record_profile, workspace.id, user_id, profile)
        person = await self.database.read(slack_person, workspace.id, user_id)
        if refusal := refusal_in_channel(workspace, click.channel.id, person):
            await self.tell(click, refusal)
        return None if refusal else person

    async def tell(self, click: Click, text: str) -> None:
        """Nothing was changed, so if this note is lost, another click gets another."""
        with suppress(Refused, TryLater, TimeoutError):
            async with asyncio.timeout(CALL_SECONDS):
                client = self.clients.of(self.workspace)
                await client.call("chat.postEphemeral", **click.place_for_note, text=escape_mrkdwn(text))
