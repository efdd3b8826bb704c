"""A person's notifications, as the console lists them."""

from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lockstitch.identity.models import Person
from lockstitch.notifications.models import Delivery, DeliveryState, Means, Notification


def has_unread(tx: Session, person: Person) -> bool:
    newest = select(Notification.is_read).filter_by(person_id=person.id).order_by(Notification.id.desc())
    return tx.scalar(newest.limit(1)) is False


def read_notifications(tx: Session, person: Person, before: int, most: int) -> Sequence[Notification]:
    """The newest first, as they were before this marked them as read."""
    theirs = select(Notification).filter_by(person_id=person.id).where(Notification.id < before)
    found = tx.scalars(theirs.order_by(Notification.id.desc()).limit(most)).all()
    shown = update(Notification).where(Notification.id.in_([each.id for each in found if not each.is_read]))
    tx.execute(shown.values(is_read=True).execution_options(synchronize_session=False))
    return found


def last_trouble(tx: Session, person: Person, *means: Means) -> str:
    """Why the latest one has not arrived, if it has not."""
    theirs = select(Delivery).where(Delivery.person_id == person.id, Delivery.means.in_(means))
    latest = tx.scalar(theirs.order_by(Delivery.id.desc()).limit(1))
    return latest.error if latest and latest.state is not DeliveryState.SENT else ""
