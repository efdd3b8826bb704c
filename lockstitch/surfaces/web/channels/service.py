"""Creates web channels, and changes them and their members."""

import re
import unicodedata

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.approvals.queries import stop_running_answer
from lockstitch.contracts.signals import AccessEnded
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.channel_models import Membership, WebChannel
from lockstitch.conversations.models import Conversation, Message, MessageState
from lockstitch.conversations.queries import running_answer
from lockstitch.conversations.web_channels import may_manage, membership_of, readable_by
from lockstitch.conversations.workflow_outbox import signal_conversation
from lockstitch.errors import Forbidden, LockstitchError, NotFound
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.people import refusal_for
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.runs.cancelling import cancel_run
from lockstitch.runs.models import Run, RunState

LONGEST_NAME = 60
LONGEST_DESCRIPTION = 250


class NoSuchChannel(NotFound):
    def __init__(self, what: str = "channel") -> None:
        super().__init__(f"There is no such {what}, or it is private and you are not a member.")


class NotAllowed(Forbidden):
    pass


class BadField(LockstitchError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(problem)
        self.field = field


def readable_channel(tx: Session, person: Person, channel_id: int) -> WebChannel:
    if channel := tx.scalar(select(WebChannel).where(WebChannel.id == channel_id, readable_by(person))):
        return channel
    raise NoSuchChannel


def channel_to_change(tx: Session, person: Person, channel_id: int, *, as_manager: str = "") -> WebChannel:
    """Locked before anything is checked, so that nobody acts after they were removed.

    `as_manager` names the part to be changed, if that takes a manager's rights.
    """
    tx.get(WebChannel, channel_id, with_for_update={"key_share": True})
    channel = readable_channel(tx, person, channel_id)
    if as_manager and not may_manage(tx, channel, person):
        raise NotAllowed("Only a manager of this channel can do that.")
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
    name = _checked_name(tx, person, name, is_private=is_private)
    channel = WebChannel(name=name, public_name=None if is_private else name)
    channel.description = _checked_description(description)
    return _found(tx, person, channel)


def create_task_channel(tx: Session, person: Person, task_id: int, title: str) -> WebChannel:
    name = re.sub(r"\W+", "-", title.casefold())[:LONGEST_NAME].strip("-") or f"task-{task_id}"
    return _found(tx, person, WebChannel(name=name, description=f"Runs of task {task_id}.", task_id=task_id))


def describe_channel(
    tx: Session, person: Person, channel_id: int, name: str, description: str, *, is_ambient: bool
) -> None:
    """Whether it is private never changes, as its notes and pages were made for that audience."""
    channel = channel_to_change(tx, person, channel_id, as_manager="details")
    name = _checked_name(tx, person, name, is_private=channel.is_private, own_id=channel.id)
    channel.name, channel.public_name = name, None if channel.is_private else name
    channel.description, channel.is_ambient = _checked_description(description), is_ambient


def set_archived(tx: Session, person: Person, channel_id: int, *, is_archived: bool) -> None:
    channel_to_change(tx, person, channel_id, as_manager="archiving").is_archived = is_archived


def set_muted(tx: Session, person: Person, channel_id: int, *, is_muted: bool) -> None:
    if not (membership := membership_of(tx, channel_to_change(tx, person, channel_id), person)):
        raise NotAllowed("Join the channel first.")
    membership.is_muted = is_muted


def add_member(tx: Session, person: Person, channel_id: int, member_id: int) -> None:
    """Anyone joins a public channel. Only a manager adds somebody else."""
    channel = channel_to_change(
        tx, person, channel_id, as_manager="" if member_id == person.id else "members"
    )
    member = tx.get(Person, member_id)
    if member is None or member.workspace_id != channel.workspace_id or refusal_for(member):
        raise NotAllowed("Only members of this workspace who may use Lockstitch can be added.")
    if not membership_of(tx, channel, member):
        tx.add(Membership(workspace_id=channel.workspace_id, channel_id=channel.id, person_id=member.id))


def remove_member(tx: Session, person: Person, channel_id: int, member_id: int) -> None:
    channel = channel_to_change(
        tx, person, channel_id, as_manager="" if member_id == person.id else "members"
    )
    if membership := _membership(tx, channel, member_id):
        _keep_a_manager(tx, channel, membership)
        tx.delete(membership)
        if channel.is_private:
            _stop_their_work(tx, channel, tx.get_one(Person, member_id))


def set_manager(tx: Session, person: Person, channel_id: int, member_id: int, *, is_manager: bool) -> None:
    channel = channel_to_change(tx, person, channel_id, as_manager="managers")
    if not (membership := _membership(tx, channel, member_id)):
        raise NotAllowed("That person is not in this channel.")
    if not is_manager:
        _keep_a_manager(tx, channel, membership)
    membership.is_manager = is_manager


def _found(tx: Session, person: Person, channel: WebChannel) -> WebChannel:
    channel.workspace_id = person.workspace_id
    tx.add(channel)
    tx.flush()
    tx.add(
        Membership(
            workspace_id=person.workspace_id, channel_id=channel.id, person_id=person.id, is_manager=True
        )
    )
    return channel


def _membership(tx: Session, channel: WebChannel, person_id: int) -> Membership | None:
    return tx.scalar(select(Membership).filter_by(channel_id=channel.id, person_id=person_id))


def _stop_their_work(tx: Session, channel: WebChannel, person: Person) -> None:
    """What has begun. The rest is turned away when its turn comes."""
    here = select(Conversation).filter_by(workspace_id=channel.workspace_id, channel=channel.key)
    answering = select(Answer.conversation_id).filter_by(asker_id=person.id, finished_at=None)
    # A message of theirs may be becoming an answer just now, which its conversation's lock waits for.
    queued = select(Message.conversation_id).filter_by(author_id=person.id)
    queued = queued.where(Message.state.in_([MessageState.NEW, MessageState.WAITING]))
    theirs = here.where(Conversation.id.in_(answering.union(queued))).order_by(Conversation.id)
    for conversation in tx.scalars(theirs.with_for_update(key_share=True)).all():
        if (running := running_answer(tx, conversation.id)) and running.asker_id == person.id:
            stop_running_answer(tx, conversation.id)
            signal_conversation(tx, conversation, AccessEnded())
    begun = select(Run).where(Run.state.in_([RunState.STARTING, RunState.RUNNING]), Run.owner_id == person.id)
    tasks = begun.where(Run.parent_id.in_(here.with_only_columns(Conversation.id)))
    for run in tx.scalars(tasks.order_by(Run.id)).all():
        cancel_run(tx, run, person)


def _keep_a_manager(tx: Session, channel: WebChannel, going: Membership) -> None:
    others = select(Membership.id).filter_by(channel_id=channel.id, is_manager=True)
    if going.is_manager and not tx.scalar(others.where(Membership.id != going.id).limit(1)):
        raise NotAllowed("A channel needs a manager. Make somebody else one first, or archive the channel.")


def _checked_name(tx: Session, person: Person, typed: str, *, is_private: bool, own_id: int = 0) -> str:
    name = "-".join(unicodedata.normalize("NFKC", typed).strip().removeprefix("#").casefold().split())
    # Many scripts write vowels as marks, which are no letters to a regular expression.
    is_plain = all(each in "-_" or unicodedata.category(each)[0] in "LMN" for each in name)
    if not (is_plain and 0 < len(name) <= LONGEST_NAME):
        raise BadField("name", f"A name has 1 to {LONGEST_NAME} letters, digits, hyphens or underscores.")
    if not is_private:
        tx.get_one(Workspace, person.workspace_id, with_for_update={"key_share": True})
        taken = select(WebChannel.id).filter_by(workspace_id=person.workspace_id, public_name=name)
        if tx.scalar(taken.where(WebChannel.id != own_id)):
            raise BadField("name", f"There is a public channel called #{name} already.")
    return name


def _checked_description(typed: str) -> str:
    if len(description := " ".join(typed.split())) > LONGEST_DESCRIPTION:
        raise BadField("description", f"A description can have {LONGEST_DESCRIPTION} characters at most.")
    return description
