"""Reads what the Notifications page shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lockstitch.config.confinement import environment_for
from lockstitch.config.environment import Environment
from lockstitch.db.cipher import Cipher
from lockstitch.delivery.notifications import contact_of
from lockstitch.identity.models import Person, Workspace
from lockstitch.notifications import push
from lockstitch.notifications.models import (
    Contact,
    Delivery,
    DeliveryState,
    Means,
    Notification,
    PushSubscription,
)


def has_unread(tx: Session, person: Person) -> bool:
    newest = select(Notification.is_read).filter_by(person_id=person.id).order_by(Notification.id.desc())
    return tx.scalar(newest.limit(1)) is False


def read_notifications(tx: Session, person: Person, before: int, most: int) -> Sequence[Notification]:
    """Lists a person's notifications, newest first, and marks them as read for the next time."""
    theirs = select(Notification).filter_by(person_id=person.id).where(Notification.id < before)
    found = tx.scalars(theirs.order_by(Notification.id.desc()).limit(most)).all()
    shown = update(Notification).where(Notification.id.in_([each.id for each in found if not each.is_read]))
    tx.execute(shown.values(is_read=True).execution_options(synchronize_session=False))
    return found


@dataclass(frozen=True)
class Choices:
    """Where a person has chosen to be reached, and what went wrong there last."""

    push_key: str
    browsers: Sequence[PushSubscription]
    push_trouble: str
    contact: Contact | None
    email_trouble: str


def choices_of(tx: Session, cipher: Cipher, person: Person) -> Choices:
    return Choices(
        push_key=push.public_key(tx, cipher, person.workspace_id),
        browsers=push.subscriptions_of(tx, person),
        push_trouble=_last_trouble(tx, person, Means.PUSH),
        contact=contact_of(tx, person),
        email_trouble=_last_trouble(tx, person, Means.EMAIL, Means.CODE),
    )


def can_send_mail(tx: Session, environment: Environment, person: Person) -> bool:
    return environment_for(tx.get_one(Workspace, person.workspace_id), environment).smtp_server is not None


def _last_trouble(tx: Session, person: Person, *means: Means) -> str:
    """Says why the latest push or email has not arrived, if it has not."""
    theirs = select(Delivery).where(Delivery.person_id == person.id, Delivery.means.in_(means))
    latest = tx.scalar(theirs.order_by(Delivery.id.desc()).limit(1))
    return latest.error if latest and latest.state is not DeliveryState.SENT else ""
