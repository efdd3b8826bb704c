"""Lists of web channels, and of the people and projects in one."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ScalarSelect, func, select, update
from sqlalchemy.orm import Session

from lockstitch.conversations.channel_models import Membership, Topic, WebChannel
from lockstitch.conversations.web_channels import joined_by, may_manage, membership_of, readable_by
from lockstitch.identity.models import MembershipStatus, Person
from lockstitch.storage.volumes.models import ProjectLink, Volume, VolumeKind
from lockstitch.surfaces.web.channels.service import readable_channel

_MOST_FOUND = 10
_MAY_USE_IT = (Person.standing == MembershipStatus.MEMBER) & ~Person.is_uninvited


@dataclass(frozen=True)
class ListedChannel:
    channel: WebChannel
    members: int
    is_joined: bool


@dataclass(frozen=True)
class Details:
    """A channel as its details page shows it to one person."""

    channel: WebChannel
    membership: Membership | None
    may_manage: bool
    members: Sequence[Membership]
    member_count: int
    # People whom the reader could add.
    found: Sequence[Person]
    # The names of the projects that are linked to it, and for an admin of all projects.
    linked: Sequence[str | None]
    projects: Sequence[str | None]


def load_details(tx: Session, reader: Person, channel_id: int, skip: int, most: int, name: str) -> Details:
    """Load a channel's details. `skip` and `most` page its members, and `name` searches whom to add."""
    channel = readable_channel(tx, reader, channel_id)
    manages = may_manage(tx, channel, reader)
    projects = select(Volume.project).filter_by(workspace_id=reader.workspace_id, kind=VolumeKind.PROJECT)
    return Details(
        channel,
        membership_of(tx, channel, reader),
        manages,
        list_members(tx, channel, skip, most),
        count_members(tx, channel),
        _people_to_add(tx, channel, name) if manages else [],
        linked_projects(tx, channel),
        tx.scalars(projects.order_by(Volume.project)).all() if reader.is_admin else [],
    )


def own_channels(tx: Session, person: Person, most: int) -> list[tuple[WebChannel, bool]]:
    """List a person's channels by name, each with whether it has a topic that they have not seen."""
    newest = select(func.max(Topic.id)).where(Topic.channel_id == WebChannel.id).scalar_subquery()
    has_news = ~Membership.is_muted & (func.coalesce(newest, 0) > Membership.read_through)
    joined = select(WebChannel, has_news).join(Membership).where(Membership.person_id == person.id)
    found = tx.execute(
        joined.where(~WebChannel.is_archived).order_by(WebChannel.name, WebChannel.id).limit(most)
    )
    return [(channel, bool(is_unread)) for channel, is_unread in found]


def list_channels(tx: Session, person: Person, skip: int, most: int) -> list[ListedChannel]:
    found = select(WebChannel, _member_count(), joined_by(person)).where(readable_by(person))
    by_name = found.order_by(WebChannel.is_archived, WebChannel.name, WebChannel.id)
    return [ListedChannel(*row) for row in tx.execute(by_name.offset(skip).limit(most))]


def count_members(tx: Session, channel: WebChannel) -> int:
    return tx.scalars(
        select(_member_count()).select_from(WebChannel).where(WebChannel.id == channel.id)
    ).one()


def list_members(tx: Session, channel: WebChannel, skip: int, most: int) -> Sequence[Membership]:
    """List a channel's members, the managers first."""
    here = select(Membership).join(Person).where(Membership.channel_id == channel.id, _MAY_USE_IT)
    ordered = here.order_by(Membership.is_manager.desc(), func.lower(Person.name), Person.id)
    return tx.scalars(ordered.offset(skip).limit(most)).all()


def _people_to_add(tx: Session, channel: WebChannel, name: str) -> Sequence[Person]:
    members = select(Membership.person_id).filter_by(channel_id=channel.id)
    others = select(Person).where(
        Person.workspace_id == channel.workspace_id, _MAY_USE_IT, Person.id.not_in(members)
    )
    named = others.where(Person.name.icontains(name, autoescape=True))
    return tx.scalars(named.order_by(func.lower(Person.name), Person.id).limit(_MOST_FOUND)).all()


def linked_projects(tx: Session, channel: WebChannel) -> list[str]:
    linked = select(Volume.project).join(ProjectLink).filter_by(channel=channel.key)
    return [name for name in tx.scalars(linked.order_by(Volume.project)) if name]


def mark_read(tx: Session, person: Person, channel_id: int, topic_id: int) -> None:
    theirs = update(Membership).filter_by(channel_id=channel_id, person_id=person.id)
    tx.execute(theirs.where(Membership.read_through < topic_id).values(read_through=topic_id))


def _member_count() -> ScalarSelect[int]:
    members = select(func.count()).select_from(Membership).join(Person)
    return members.where(Membership.channel_id == WebChannel.id, _MAY_USE_IT).scalar_subquery()
