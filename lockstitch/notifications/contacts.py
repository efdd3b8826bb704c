"""Confirms a person's own email address. It gets nothing but a code until they have typed that in."""

import secrets
from datetime import timedelta

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from lockstitch.config.smtp import is_address
from lockstitch.db.cipher import Cipher
from lockstitch.db.columns import now
from lockstitch.delivery.notifications import contact_of, deliver
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Person
from lockstitch.notifications.models import Contact, Delivery, DeliveryState, Means

_CODE_LASTS = timedelta(hours=1)
_DAY = timedelta(days=1)
_CODES_A_DAY = 5


def offer_address(tx: Session, cipher: Cipher, person: Person, typed: str) -> None:
    if not is_address(address := typed.strip()):
        raise LockstitchError("Write one email address, such as name@example.com.")
    contact = _locked_contact(tx, person)
    theirs = {"person_id": person.id, "means": Means.CODE}
    codes = select(func.count()).select_from(Delivery).filter_by(**theirs)
    if (tx.scalar(codes.where(Delivery.created_at.between(now() - _DAY, now() + _DAY))) or 0) >= _CODES_A_DAY:
        raise LockstitchError(f"You have asked for {_CODES_A_DAY} codes in a day. Try again tomorrow.")
    unsent = update(Delivery).filter_by(state=DeliveryState.DUE, **theirs)
    tx.execute(unsent.values(state=DeliveryState.DROPPED))
    code = secrets.token_hex(6).upper()
    contact.unconfirmed_email, contact.sealed_code, contact.code_made_at = address, cipher.seal(code), now()
    deliver(tx, Delivery(workspace_id=person.workspace_id, **theirs))


def confirm_address(tx: Session, cipher: Cipher, person: Person, typed: str) -> None:
    contact = _locked_contact(tx, person)
    code = live_code(cipher, contact)
    if not (code and secrets.compare_digest(code.encode(), "".join(typed.split()).upper().encode())):
        raise LockstitchError("That code is wrong or has expired. Check it, or ask for a new one.")
    contact.confirmed_email, contact.wants_email = contact.unconfirmed_email, True
    contact.unconfirmed_email = contact.sealed_code = contact.code_made_at = None


def forget_address(tx: Session, person: Person) -> None:
    contact = _locked_contact(tx, person)
    contact.confirmed_email = contact.unconfirmed_email = contact.sealed_code = contact.code_made_at = None


def set_wants_email(tx: Session, person: Person, *, wants_email: bool) -> None:
    _locked_contact(tx, person).wants_email = wants_email


def live_code(cipher: Cipher, contact: Contact) -> str | None:
    is_fresh = contact.code_made_at and now() - contact.code_made_at < _CODE_LASTS
    return cipher.unseal(contact.sealed_code) if contact.sealed_code and is_fresh else None


def _locked_contact(tx: Session, person: Person) -> Contact:
    tx.get_one(Person, person.id, with_for_update={"key_share": True})
    if not (contact := contact_of(tx, person)):
        tx.add(contact := Contact(workspace_id=person.workspace_id, person_id=person.id))
    return contact
