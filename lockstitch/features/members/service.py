"""What admins do about people: who is an admin, and who is invited."""

import re

from sqlalchemy import exists, func, or_, select
from sqlalchemy.orm import Session

from lockstitch.db.records import Record, time_record
from lockstitch.errors import LockstitchError
from lockstitch.identity.access_loss import end_access, follow_installer
from lockstitch.identity.models import Erasure, Invitation, MembershipStatus, Person, Workspace
from lockstitch.identity.people import make_invited_admin, refusal_for
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction

_LONGEST_ADDRESS = 254


def member_records(
    tx: Session, workspace_id: int, *, search: str = "", after: int = 0, most: int | None = None
) -> list[Record]:
    """In the order in which they became known. `search` is part of a name or address, or a Slack id."""
    people = select(Person).where(
        Person.workspace_id == workspace_id,
        Person.standing != MembershipStatus.BOT,
        Person.id > after,
        Person.erasure.is_distinct_from(Erasure.DONE),
    )
    if search:
        people = people.where(
            or_(
                Person.name.icontains(search, autoescape=True),
                Person.email.contains(search.lower(), autoescape=True),
                Person.slack_user_id == search,
            )
        )
    return [_member_record(person) for person in tx.scalars(people.order_by(Person.id).limit(most))]


def invitation_records(
    tx: Session, workspace_id: int, *, search: str = "", after: int = 0, most: int | None = None
) -> list[Record]:
    is_known = exists().where(Person.workspace_id == workspace_id, Person.email == Invitation.email)
    found = select(Invitation, is_known).where(
        Invitation.workspace_id == workspace_id,
        Invitation.id > after,
        Invitation.email.contains(search.lower(), autoescape=True),
    )
    return [
        {
            "id": invitation.id,
            "email": invitation.email,
            "makes_admin": invitation.makes_admin,
            "seen": bool(seen),
            "created_at": time_record(invitation.created_at),
        }
        for invitation, seen in tx.execute(found.order_by(Invitation.id).limit(most))
    ]


def set_admin(tx: Session, admin: Person, person_id: int, is_admin: bool) -> None:
    _take_turn(tx, admin)
    person = tx.get(Person, person_id, populate_existing=True)
    if person is None or person.workspace_id != admin.workspace_id:
        raise LockstitchError(f"There is no person {person_id}.")
    if person.is_admin == is_admin:
        return
    if is_admin and person.standing is not MembershipStatus.MEMBER:
        raise LockstitchError(f"{person.name} is not a full member of the workspace, so cannot be an admin.")
    if is_admin and person.erasure:
        raise LockstitchError(f"{person.name} is being erased, so cannot be an admin.")
    if not is_admin:
        _check_is_not_last(tx, person)
    person.is_admin = is_admin
    tx.flush()
    tx.refresh(person)
    if person.id == admin.id and person.is_uninvited:
        raise LockstitchError("That would lock you out. Invite your own address first.")
    log_activity(
        tx,
        admin,
        AuditAction.ADMIN_MADE if is_admin else AuditAction.ADMIN_REMOVED,
        person.id,
        owner_id=person.id,
    )
    _shut_out_uninvited(tx, admin)
    follow_installer(tx, admin.workspace_id)


def invite(tx: Session, admin: Person, address: str, makes_admin: bool = False) -> None:
    """Inviting an address again changes whether it is to become an admin, and removes no admin."""
    email = address.strip().lower()
    is_well_formed = re.fullmatch(r"[^@\s<>,;]+@[^@\s<>,;]+\.[^@\s<>,;]+", email[:_LONGEST_ADDRESS])
    if not (is_well_formed and len(email) <= _LONGEST_ADDRESS and email.isprintable()):
        raise LockstitchError("Give one email address, as it stands in the person's Slack profile.")
    _take_turn(tx, admin)
    theirs = {"workspace_id": admin.workspace_id, "email": email}
    invitation = tx.scalar(select(Invitation).filter_by(**theirs)) or Invitation(**theirs)
    invitation.makes_admin = makes_admin
    tx.add(invitation)
    tx.flush()
    log_activity(tx, admin, AuditAction.INVITATION_MADE, invitation.id, email)
    make_invited_admin(tx, admin.workspace_id, email)


def withdraw_invitation(tx: Session, admin: Person, address: str) -> None:
    """Where invitations count, its person also stops being an admin, who would need none."""
    workspace = _take_turn(tx, admin)
    theirs = {"workspace_id": admin.workspace_id, "email": address.strip().lower()}
    if not (invitation := tx.scalar(select(Invitation).filter_by(**theirs))):
        raise LockstitchError("That address has no invitation.")
    if workspace.is_by_invitation:
        for person in tx.scalars(select(Person).filter_by(is_admin=True, **theirs)).all():
            if person.id == admin.id:
                raise LockstitchError("That would lock you out. Another admin can withdraw your invitation.")
            set_admin(tx, admin, person.id, False)
    tx.delete(invitation)
    log_activity(tx, admin, AuditAction.INVITATION_WITHDRAWN, invitation.id, invitation.email)
    _shut_out_uninvited(tx, admin)


def set_by_invitation(tx: Session, admin: Person, is_by_invitation: bool) -> None:
    workspace = _take_turn(tx, admin)
    if workspace.is_by_invitation != is_by_invitation:
        workspace.is_by_invitation = is_by_invitation
        act = AuditAction.LIMITED_TO_INVITED if is_by_invitation else AuditAction.OPENED_TO_WORKSPACE
        log_activity(tx, admin, act, workspace.id, workspace.name)
        _shut_out_uninvited(tx, admin)


def _shut_out_uninvited(tx: Session, admin: Person) -> None:
    end_access(tx, admin.workspace_id, Person.is_uninvited.expression)


def _take_turn(tx: Session, admin: Person) -> Workspace:
    """Changes are made one at a time, each by someone who is an admin still."""
    workspace = tx.get_one(
        Workspace, admin.workspace_id, with_for_update={"key_share": True}, populate_existing=True
    )
    if not tx.scalar(select(Person.is_admin).where(Person.id == admin.id)):
        raise LockstitchError("You are no longer an admin.")
    return workspace


def _check_is_not_last(tx: Session, person: Person) -> None:
    others = select(func.count()).where(
        Person.workspace_id == person.workspace_id,
        Person.is_admin,
        Person.standing == MembershipStatus.MEMBER,
        Person.id != person.id,
    )
    if not tx.scalar(others):
        raise LockstitchError(f"{person.name} is the last admin. Make someone else an admin first.")


def _member_record(person: Person) -> Record:
    return {
        "id": person.id,
        "name": person.name,
        "slack_user_id": person.slack_user_id,
        "email": person.email,
        "standing": person.standing,
        "admin": person.is_admin,
        "may_use": refusal_for(person) is None,
        "being_erased": person.erasure is Erasure.DUE,
    }
