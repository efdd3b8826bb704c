"""Ends what people hold when they lose their access. If they return later, none of it comes back."""

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import AWAITS_NEW_INSTALLER, HumanRequest
from lockstitch.contracts import names
from lockstitch.contracts.delivery import DELIVERY_WORKFLOW, DeliveryInput, DeliveryKind, InstallerChanged
from lockstitch.conversations.models import Conversation
from lockstitch.db.outbox import WorkflowStart, add_signal
from lockstitch.db.rules import apply_rules
from lockstitch.hooks import features
from lockstitch.identity.models import Person, Token
from lockstitch.notifications.models import PushSubscription
from lockstitch.surfaces.web.models import ChatShare


def end_access(tx: Session, workspace_id: int, whose: ColumnElement[bool]) -> None:
    """Deletes these people's sessions, sign-in links, API tokens, push subscriptions and shared chats."""
    tx.flush()
    people = select(Person.id).where(Person.workspace_id == workspace_id, whose)
    for held in (Token, PushSubscription, ChatShare):
        tx.execute(delete(held).where(held.person_id.in_(people)))
    for feature in features():
        apply_rules(tx, feature.sign_out_rules, people)


def follow_installer(tx: Session, workspace_id: int) -> None:
    """Has the cards of waiting approvals brought up to date, if the installer's role has changed hands.

    It only signals, as the caller may hold the workspace's lock, after which no answer can be locked.
    """
    tx.flush()
    waiting = select(HumanRequest.conversation_id).where(
        HumanRequest.workspace_id == workspace_id, AWAITS_NEW_INSTALLER
    )
    for conversation in tx.scalars(select(Conversation).where(Conversation.id.in_(waiting))).all():
        workflow_id, cards = (
            names.cards_id(conversation.workflow_id),
            DeliveryInput(DeliveryKind.CARDS, conversation.id),
        )
        workflow = WorkflowStart(workspace_id, DELIVERY_WORKFLOW, workflow_id, cards, "Cards for a new admin")
        add_signal(tx, workflow, InstallerChanged())
