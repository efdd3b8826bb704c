"""Who may open a page, and the asker's click that opens it to anyone with the link."""

import re
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lockstitch.config.store import settings_of
from lockstitch.conversations.answer_models import ToolCall
from lockstitch.conversations.channel_models import Membership
from lockstitch.conversations.web_channels import find_channel
from lockstitch.db.columns import now
from lockstitch.features.pages.models import Page
from lockstitch.identity.models import MembershipStatus, Person, Workspace
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.directory import Directory

PAGES_PATH = "/p/"
KEY_BYTES = 16


class Access(StrEnum):
    LINK = "link"
    MEMBERS = "members"
    CHANNEL = "channel"
    ASKER = "asker"


READERS = {
    Access.LINK: "anyone with the link",
    Access.MEMBERS: "signed-in members",
    Access.CHANNEL: "members of the private channel",
    Access.ASKER: "the asker alone",
}


def access_to(page: Page, workspace: Workspace) -> Access:
    if page.link_confirmed_at and settings_of(workspace).page_links:
        return Access.LINK
    if page.channel is None:
        return Access.ASKER
    return Access.CHANNEL if page.is_private else Access.MEMBERS


@dataclass(frozen=True)
class LivePage:
    """A page that has not expired, with what is needed to say who may open it."""

    page: Page
    workspace: Workspace
    # The ids of its channel's members, if that is a web channel.
    web_members: frozenset[int] | None
    # Its conversation held outside content, or is no longer there to say.
    follows_outside_content: bool

    @property
    def access(self) -> Access:
        return access_to(self.page, self.workspace)

    def may_be_shared_by(self, person: Person) -> bool:
        is_offered = self.page.offers_link and settings_of(self.workspace).page_links
        return is_offered and person.id == self.page.asker_id


def find_page(tx: Session, key: str) -> LivePage | None:
    if not re.fullmatch(f"[0-9a-f]{{{2 * KEY_BYTES}}}", key):
        return None
    page = tx.scalar(select(Page).where(Page.key == key, Page.expires_at > now()))
    if page is None:
        return None
    channel = find_channel(tx, page.workspace_id, page.channel or "")
    members = (
        frozenset(tx.scalars(select(Membership.person_id).filter_by(channel_id=channel.id)))
        if channel
        else None
    )
    is_marked = tx.scalar(select(ToolCall.follows_outside_content).filter_by(id=page.call_id))
    return LivePage(page, tx.get_one(Workspace, page.workspace_id), members, is_marked is not False)


async def is_reader(directory: Directory, live: LivePage, person: Person) -> bool:
    """Whether this person may open a page that is not open to anyone with the link.

    Raises TryLater if Slack will not say who is in a private channel.
    """
    page, workspace = live.page, live.workspace
    if person.workspace_id != page.workspace_id or person.standing is not MembershipStatus.MEMBER:
        return False
    if page.channel is None:
        return person.id == page.asker_id
    if live.web_members is not None:
        return not page.is_private or person.id in live.web_members
    if not page.is_private:
        # A channel that is made private takes its pages along.
        channel = await directory.channel(workspace, page.channel)
        if channel and not channel.is_private:
            return True
    members, is_whole = await directory.members(workspace, page.channel)
    if not (is_whole or person.slack_user_id in members):
        raise TryLater("Slack did not list the channel's members")
    return person.slack_user_id in members


def count_view(tx: Session, page_id: int) -> str | None:
    """Counts a view and returns the HTML, or None if the page has just been deleted."""
    counted = update(Page).filter_by(id=page_id).values(views=Page.views + 1)
    return tx.scalar(counted.returning(Page.html))


def set_link_access(tx: Session, page_id: int, *, is_open: bool) -> None:
    tx.execute(update(Page).filter_by(id=page_id).values(link_confirmed_at=now() if is_open else None))
