"""What a feature adds to the Home tab, and what it may ask about the member who is looking."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from lockstitch.db.database import Database
from lockstitch.identity.models import Person, Workspace
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClient, next_cursor
from lockstitch.surfaces.slack.directory import Directory

_MOST_PAGES = 10
_MOST_LOOK_UPS = 20


@dataclass(frozen=True)
class Link:
    label: str
    url: str


@dataclass(frozen=True)
class Button:
    label: str
    # One of its section's `actions`, and the id that this is given.
    action: str
    subject_id: int


@dataclass(frozen=True)
class Row:
    """One entry of a section. Its words are shown as they are, so anybody may have written them."""

    title: str
    detail: str = ""
    button: Link | Button | None = None


@dataclass(frozen=True)
class Listing:
    heading: str
    rows: Sequence[Row]
    # How many there are, counting those that got no row.
    total: int
    if_empty: str = ""


@dataclass
class Viewer:
    """The full member who is looking at the tab, and what is learnt about them during one drawing."""

    database: Database
    client: SlackClient
    directory: Directory
    workspace: Workspace
    person: Person
    public_url: str | None
    # For each section.
    most_rows: int
    # Something may have been left out, because Slack would not say whether they can read it.
    is_in_doubt: bool = field(default=False, init=False)
    _joined: dict[str, str] | None = field(default=None, init=False)
    _slack_url: str = field(default="", init=False)

    async def joined_channels(self) -> Mapping[str, str]:
        """Maps ids to the names of the channels and group messages that they share with the app."""
        if self._joined is None:
            self._joined = {}
            self.is_in_doubt |= not await self._list_joined(self._joined)
        return self._joined

    async def readable(self, channel_ids: Iterable[str]) -> set[str]:
        """Picks the channels that they are in, or that are public. Slack is asked afresh each time."""
        if not (wanted := list(dict.fromkeys(channel_ids))):
            return set()
        joined = await self.joined_channels()
        others = [each for each in wanted if each not in joined]
        found = await asyncio.gather(
            *(self.directory.channel(self.workspace, each, fresh=True) for each in others[:_MOST_LOOK_UPS])
        )
        self.is_in_doubt |= len(others) > _MOST_LOOK_UPS or None in found
        return (joined.keys() & wanted) | {
            channel_id
            for channel_id, channel in zip(others, found, strict=False)
            if channel and not (channel.is_private or channel.is_group_dm)
        }

    async def message_link(self, label: str, channel: str, ts: str, thread: str | None = None) -> Link:
        """Makes the link that `chat.getPermalink` would give, without a call for each row."""
        self._slack_url = self._slack_url or (await self.client.call("auth.test"))["url"].rstrip("/")
        in_thread = f"?thread_ts={thread}&cid={channel}" if thread not in (None, ts) else ""
        return Link(label, f"{self._slack_url}/archives/{channel}/p{ts.replace('.', '')}{in_thread}")

    def console_link(self, label: str, path: str) -> Link | None:
        return Link(label, self.public_url + path) if self.public_url else None

    async def _list_joined(self, names: dict[str, str]) -> bool:
        """Fills in their channels, and returns whether that is all of them."""
        theirs = {"user": self.person.slack_user_id, "types": "public_channel,private_channel,mpim"}
        with suppress(TryLater, Refused):
            async for page in self.client.pages("users.conversations", _MOST_PAGES, limit=999, **theirs):
                names |= {each["id"]: each.get("name") or each["id"] for each in page.get("channels") or []}
                if not next_cursor(page):
                    return True
        return False


# A transaction for a member's click. It may run twice, and must check that the id is theirs.
Action = Callable[[Session, Person, int], None]


@dataclass(frozen=True)
class HomeSection:
    # None hides the section.
    draw: Callable[[Viewer], Awaitable[Listing | None]]
    actions: Mapping[str, Action] = field(default_factory=dict)
