"""Queues a notification for the console, for push and for email. Each is made once for its key."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from lockstitch.contracts.delivery import MessageQueued
from lockstitch.db.columns import now
from lockstitch.db.outbox import add_signal
from lockstitch.delivery.workflows import notification_workflow
from lockstitch.identity.models import Person
from lockstitch.identity.people import refusal_for
from lockstitch.notifications.models import Contact, Delivery, Means, Notification, PushSubscription

NOTIFICATIONS_PATH = "/notifications"
_KEPT_FOR = timedelta(days=90)


def notify(tx: Session, person: Person, key: str, headline: str, text: str, path: str | None = None) -> None:
    """Notifies a person. `headline` goes out by email, so it must hold nobody's words.

    The caller's locks keep two transactions from using one key at once.
    """
    if refusal_for(person) or tx.scalar(select(Notification.id).filter_by(key=key)):
        return
    theirs = {"workspace_id": person.workspace_id, "person_id": person.id}
    tx.execute(delete(Notification).filter_by(**theirs).where(Notification.created_at < now() - _KEPT_FOR))
    tx.add(made := Notification(**theirs, key=key, headline=headline, text=text, path=path or ""))
    tx.flush()
    # The lock keeps each from being dropped before its delivery is stored.
    browsers = select(PushSubscription.id).filter_by(**theirs).with_for_update(read=True, key_share=True)
    for browser in tx.scalars(browsers).all():
        deliver(tx, Delivery(**theirs, means=Means.PUSH, notification_id=made.id, subscription_id=browser))
    if email_for(tx, person):
        deliver(tx, Delivery(**theirs, means=Means.EMAIL, notification_id=made.id))


def deliver(tx: Session, delivery: Delivery) -> None:
    tx.add(delivery)
    tx.flush()
    add_signal(tx, notification_workflow(tx, delivery), MessageQueued())


def contact_of(tx: Session, person: Person) -> Contact | None:
    return tx.scalar(select(Contact).filter_by(person_id=person.id))


def email_for(tx: Session, person: Person) -> str | None:
    """Returns the address to write to: one that they have confirmed, or that Slack vouches for."""
    if not (contact := contact_of(tx, person)):
        return person.email
    return (contact.confirmed_email or person.email) if contact.wants_email else None
