"""Finds a web channel for a person who may read or change it, and creates new ones."""

import re
import unicodedata

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.channel_models import Membership, WebChannel
from lockstitch.conversations.web_channels import may_manage, membership_of, readable_by
from lockstitch.errors import Forbidden, NotFound, Refusal
from lockstitch.identity.models import Person, Workspace
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction

LONGEST_NAME = 60
LONGEST_DESCRIPTION = 250


class NoSuchChannel(NotFound):
    def __init__(self, what: str = "channel") -> None:
        super().__init__(f"There is no such {what}, or it is private and you are not a member.")


def readable_channel(tx: Session, person: Person, channel_id: int) -> WebChannel:
    if channel := tx.scalar(select(WebChannel).where(WebChannel.id == channel_id, readable_by(person))):
        return channel
    raise NoSuchChannel


def channel_to_change(tx: Session, person: Person, channel_id: int, *, as_manager: str = "") -> WebChannel:
    """Lock a channel and then check the person's rights, so that nobody acts after they were removed.

    `as_manager` names the part to be changed, if that takes a manager's rights.
    """
    tx.get(WebChannel, channel_id, with_for_update={"key_share": True})
    channel = readable_channel(tx, person, channel_id)
    if as_manager and not may_manage(tx, channel, person):
        raise Forbidden("Only a manager of this channel can do that.")
    if as_manager:
        log_if_admin(tx, person, channel, as_manager)
    return channel


def log_if_admin(tx: Session, person: Person, channel: WebChannel, part: str) -> None:
    """Logs a change by an admin, unless they are one of the channel's own managers."""
    if person.is_admin and not ((own := membership_of(tx, channel, person)) and own.is_manager):
        name = f"#{channel.public_name}" if channel.public_name else channel.key
        log_activity(tx, person, AuditAction.WEB_CHANNEL_CHANGED, channel.id, f"{name} ({part})")


def create_channel(
    tx: Session, person: Person, name: str, description: str, *, is_private: bool
) -> WebChannel:
    channel = WebChannel(workspace_id=person.workspace_id)
    describe(tx, channel, name, description, is_private=is_private)
    return _store(tx, person, channel)


def create_task_channel(tx: Session, person: Person, task_id: int, title: str) -> WebChannel:
    name = re.sub(r"\W+", "-", title.casefold())[:LONGEST_NAME].strip("-") or f"task-{task_id}"
    return _store(tx, person, WebChannel(name=name, description=f"Runs of task {task_id}.", task_id=task_id))


def describe(tx: Session, channel: WebChannel, name: str, description: str, *, is_private: bool) -> None:
    """Give a channel the name and the description that were typed, or refuse the field that is wrong."""
    name = "-".join(unicodedata.normalize("NFKC", name).strip().removeprefix("#").casefold().split())
    # Many scripts write vowels as marks, which are no letters to a regular expression.
    is_plain = all(each in "-_" or unicodedata.category(each)[0] in "LMN" for each in name)
    if not (is_plain and 0 < len(name) <= LONGEST_NAME):
        raise Refusal(
            f"A name has 1 to {LONGEST_NAME} letters, digits, hyphens or underscores.", field="name"
        )
    if not is_private:
        tx.get_one(Workspace, channel.workspace_id, with_for_update={"key_share": True})
        taken = select(WebChannel.id).filter_by(workspace_id=channel.workspace_id, public_name=name)
        if tx.scalar(taken) not in (None, channel.id):
            raise Refusal(f"There is a public channel called #{name} already.", field="name")
    if len(description := " ".join(description.split())) > LONGEST_DESCRIPTION:
        raise Refusal(
            f"A description can have {LONGEST_DESCRIPTION} characters at most.", field="description"
        )
    channel.name, channel.public_name, channel.description = name, None if is_private else name, description


def _store(tx: Session, person: Person, channel: WebChannel) -> WebChannel:
    channel.workspace_id = person.workspace_id
    tx.add(channel)
    tx.flush()
    tx.add(
        Membership(
            workspace_id=person.workspace_id, channel_id=channel.id, person_id=person.id, is_manager=True
        )
    )
    return channel
