"""Sends one push or email. Neither can be looked for afterwards, so each is marked as started first."""

import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from lockstitch.config.confinement import environment_for
from lockstitch.config.environment import Environment
from lockstitch.config.store import load_settings
from lockstitch.contracts.delivery import Action, Job, Plan
from lockstitch.db.cipher import Cipher
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.delivery.notifications import NOTIFICATIONS_PATH, contact_of, email_for
from lockstitch.faults import fault_point
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.people import refusal_for
from lockstitch.notifications import push
from lockstitch.notifications.contacts import live_code
from lockstitch.notifications.mail import send_mail
from lockstitch.notifications.models import Delivery, DeliveryState, Means, Notification, PushSubscription
from lockstitch.surfaces.interface import TryLater, Undeliverable
from lockstitch.text import one_line

log = logging.getLogger(__name__)

# It is given what to call at the last instant before it may have been sent.
_Send = Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]

_NOT_NEEDED = "Started already, or not wanted any more"
_WORTH_SENDING_FOR = timedelta(days=1)
_LONGEST_WAIT_SECONDS = 900
# Push services take about 4,000 bytes.
_LONGEST_PUSHED = 300


class _Taken(Exception):
    """Another attempt has started this delivery, or it is no longer wanted."""


def plan_notification(tx: Session, delivery_id: int) -> Plan:
    if not (delivery := tx.get(Delivery, delivery_id)) or delivery.state is not DeliveryState.DUE:
        return Plan()
    return Plan([Job(Action.SEND_NOTIFICATION, delivery_id, f"Send the {delivery.means}, at most once")])


async def send_notification(environment: Environment, database: Database, delivery_id: int) -> str:
    """Makes one attempt, and returns its outcome. TryLater says when Temporal should make the next."""
    if not (found := await database.write(_prepare, environment, database.cipher, delivery_id)):
        return _NOT_NEEDED
    delivery, send = found
    state = DeliveryState.DUE

    async def begin() -> None:
        nonlocal state
        fault_point("before_notification")
        if not await database.write(_move, delivery, state, DeliveryState.STARTED):
            raise _Taken
        state = DeliveryState.STARTED

    try:
        await send(begin)
    except _Taken:
        return _NOT_NEEDED
    except push.Gone:
        await database.write(_drop_subscription, delivery)
        return "The browser has ended its subscription"
    except Undeliverable as why:
        log.warning("Delivery %s by %s was given up. %s.", delivery.id, delivery.means, why)
        await database.write(_move, delivery, state, DeliveryState.DROPPED, why)
        return f"Given up: {why}"
    except TryLater as why:
        if state is DeliveryState.STARTED and why.may_have_happened:
            await database.write(_move, delivery, state, state, why)
            return f"It may have been sent: {why}"
        await database.write(_move, delivery, state, DeliveryState.DUE, why)
        raise TryLater(str(why), why.seconds or min(2**delivery.failures, _LONGEST_WAIT_SECONDS)) from None
    fault_point("after_notification")
    await database.write(_move, delivery, state, DeliveryState.SENT)
    return "Sent"


def _prepare(
    tx: Session, environment: Environment, cipher: Cipher, delivery_id: int
) -> tuple[Delivery, _Send] | None:
    """Writes the message as things stand now, since the person may have left or changed their mind."""
    delivery = tx.get(Delivery, delivery_id)
    if delivery is None or delivery.state is not DeliveryState.DUE:
        return None
    person = tx.get_one(Person, delivery.person_id)
    is_wanted = not refusal_for(person) and now() - delivery.created_at < _WORTH_SENDING_FOR
    writer = {Means.PUSH: _push, Means.EMAIL: _email, Means.CODE: _code}[delivery.means]
    environment = environment_for(tx.get_one(Workspace, delivery.workspace_id), environment)
    if is_wanted and (send := writer(tx, environment, cipher, delivery, person)):
        return delivery, send
    _move(tx, delivery, DeliveryState.DUE, DeliveryState.DROPPED)
    return None


def _push(
    tx: Session, environment: Environment, cipher: Cipher, delivery: Delivery, _: Person
) -> _Send | None:
    told = tx.get_one(Notification, delivery.notification_id)
    payload = {
        "title": told.headline,
        "body": one_line(told.text, _LONGEST_PUSHED),
        "path": told.path or NOTIFICATIONS_PATH,
        "tag": str(told.id),
    }
    return partial(
        push.send_push,
        push.unsealed(cipher, tx.get_one(PushSubscription, delivery.subscription_id)),
        payload,
        push.signing_key(tx, cipher, delivery.workspace_id),
        push.contact_for_services(environment),
        private_hosts=load_settings(tx, delivery.workspace_id).push_private_hosts,
    )


def _email(
    tx: Session, environment: Environment, _: Cipher, delivery: Delivery, person: Person
) -> _Send | None:
    if not (environment.smtp_server and (address := email_for(tx, person))):
        return None
    told, console = tx.get_one(Notification, delivery.notification_id), environment.console_url
    body = (
        f"{told.headline}.\n\nSign in to read it:\n{console}{told.path or NOTIFICATIONS_PATH}\n\n"
        f"To get fewer of these, mute the task's channel, or turn email off:\n{console}{NOTIFICATIONS_PATH}\n"
    )
    return partial(send_mail, environment, address, told.headline, body)


def _code(tx: Session, environment: Environment, cipher: Cipher, _: Delivery, person: Person) -> _Send | None:
    """Writes the email with a code. It may reach a stranger, so it holds no word that the person chose."""
    contact = contact_of(tx, person)
    if not (contact and contact.unconfirmed_email and (code := live_code(cipher, contact))):
        return None
    body = (
        f"Your code is {code}\n\nType it into Lockstitch's Notifications page within an hour.\n"
        "If you did not ask for it, do nothing: no notification is sent to this address without it.\n"
    )
    return partial(
        send_mail, environment, contact.unconfirmed_email, "Confirm your address for Lockstitch", body
    )


def _move(
    tx: Session, delivery: Delivery, was: DeliveryState, state: DeliveryState, why: Exception | None = None
) -> bool:
    trouble = {"error": f"{why}.", "failures": Delivery.failures + 1} if why else {}
    moved = update(Delivery).filter_by(id=delivery.id, state=was).values(state=state, **trouble)
    return tx.scalar(moved.returning(Delivery.id)) is not None


def _drop_subscription(tx: Session, delivery: Delivery) -> None:
    tx.execute(delete(PushSubscription).filter_by(id=delivery.subscription_id))
