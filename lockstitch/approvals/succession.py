"""Passes the installer's say on approvals from one admin to the next, along with the role."""

from sqlalchemy import ColumnElement, delete, literal, select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import (
    AWAITS_NEW_INSTALLER,
    IS_FOR_APPROVERS,
    Approver,
    CardState,
    HumanRequest,
    RequestState,
    Role,
)
from lockstitch.approvals.queries import lock_request
from lockstitch.approvals.wording import is_withheld
from lockstitch.db.columns import now
from lockstitch.identity.installers import INSTALLER_IDS
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.sign_in import installer


def names_as_approver(person: Person) -> ColumnElement[bool]:
    """Whether a request is an approval that names this person now, by its list or as the installer."""
    is_called_on = (Approver.role == Role.LISTED) | ((Approver.role == Role.BACKUP) & HumanRequest.escalated)
    is_listed = HumanRequest.approvers.any((Approver.person_id == person.id) & is_called_on)
    is_installer = (HumanRequest.workspace_id == person.workspace_id) & literal(person.id).in_(INSTALLER_IDS)
    return IS_FOR_APPROVERS & (is_listed | is_installer)


def pass_to_new_installer(tx: Session, conversation_id: int) -> None:
    """Has the cards of its waiting approvals planned again, if they were planned for an earlier installer."""
    outdated = select(HumanRequest.id).where(
        HumanRequest.conversation_id == conversation_id, AWAITS_NEW_INSTALLER
    )
    for request_id in tx.scalars(outdated).all():
        request, _ = lock_request(tx, request_id)
        if request.state is not RequestState.PENDING:
            continue
        heir = installer(tx, request.workspace_id)
        tx.execute(delete(Approver).filter_by(request_id=request.id, role=Role.INSTALLER))
        tx.add(
            Approver(workspace_id=heir.workspace_id, request_id=request.id, person=heir, role=Role.INSTALLER)
        )
        for card in request.cards:
            if card.state is CardState.DUE and is_withheld(request, card):
                card.state = CardState.SKIPPED
        if request.announced_at and tx.get_one(Workspace, request.workspace_id).slack_team_id:
            request.is_planned, request.cards_due_at = False, now()
