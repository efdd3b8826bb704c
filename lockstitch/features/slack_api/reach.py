"""Where an answer may read and write in Slack. What Slack will not confirm is refused."""

import re
from dataclasses import dataclass
from typing import Any

from lockstitch.db.conversation_tables import Conversation, SurfaceName
from lockstitch.db.workspace_tables import Person, Standing, Workspace
from lockstitch.errors import LockstitchError
from lockstitch.surfaces.slack.client import Refused, SlackClient, next_cursor
from lockstitch.surfaces.slack.directory import Directory

_MOST_PAGES = 10
# The same words whether it is private or does not exist, as that too is not for everyone.
_OUT_OF_REACH = (
    "That channel is out of reach from here. I can use a public channel that I am in. A private one, or a "
    "direct message, can be read only there, or by one of its members in a direct message with me."
)
_OTHERS_CAN_READ = (
    "Guests or people from other companies may be able to read this conversation, "
    "so I can read only its own channel."
)


@dataclass(frozen=True)
class Reach:
    client: SlackClient
    directory: Directory
    workspace: Workspace
    # Where the reply will be shown.
    place: Conversation
    asker: Person

    async def channel_id(self, given: str) -> str:
        if not given and self.place.surface is not SurfaceName.SLACK:
            raise LockstitchError("Name a channel, as this conversation is not in Slack.")
        if not given or re.fullmatch(r"[CDG][A-Z0-9]{2,30}", given):
            return given or self.place.channel
        cursor = None
        for _ in range(_MOST_PAGES):
            page = await self.client.call(
                "users.conversations", types="public_channel,private_channel", cursor=cursor, limit=999
            )
            for channel in page.get("channels") or []:
                if channel.get("name") == given.removeprefix("#").casefold():
                    return str(channel["id"])
            if not (cursor := next_cursor(page)):
                break
        raise LockstitchError(_OUT_OF_REACH)

    async def check_reading(self, channel: str) -> bool:
        """Returns whether what is read there is private to others than this conversation's own people."""
        if channel == self.place.channel:
            return False
        if await self._is_public(channel):
            await self.check_only_members_read()
            return False
        if not self._is_for_the_asker_alone:
            raise LockstitchError(_OUT_OF_REACH)
        await self._check_asker_is_in(channel)
        return True

    async def check_writing(self, channel: str) -> None:
        if channel != self.place.channel and not await self._is_public(channel):
            await self._check_asker_is_in(channel)

    async def check_only_members_read(self) -> None:
        if self.place.surface is not SurfaceName.SLACK:
            return
        info = await self._info(self.place.channel)
        members, is_whole = await self.directory.members(self.workspace, self.place.channel)
        if not is_whole or info.get("is_ext_shared") or info.get("is_pending_ext_shared"):
            raise LockstitchError(_OTHERS_CAN_READ)
        people = await self.directory.people(self.workspace, expecting=members)
        insiders = {
            user for user, profile in people.items() if profile.standing in (Standing.MEMBER, Standing.BOT)
        }
        if members - insiders:
            raise LockstitchError(_OTHERS_CAN_READ)

    @property
    def _is_for_the_asker_alone(self) -> bool:
        return self.place.is_direct and self.asker.standing is Standing.MEMBER

    async def _check_asker_is_in(self, channel: str) -> None:
        members, _ = await self.directory.members(self.workspace, channel)
        if self.asker.slack_user_id not in members:
            raise LockstitchError(_OUT_OF_REACH)

    async def _is_public(self, channel: str) -> bool:
        info = await self._info(channel)
        return info.get("is_private") is False and not (info.get("is_im") or info.get("is_mpim"))

    async def _info(self, channel: str) -> dict[str, Any]:
        """Never from a cache, as a channel can be made private at any moment."""
        try:
            return dict((await self.client.call("conversations.info", channel=channel))["channel"])
        except Refused:
            raise LockstitchError(_OUT_OF_REACH) from None
