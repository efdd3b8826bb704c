"""The last step of an erasure: the row that costs and decisions point to stops saying who it was."""

import re
from typing import Any

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from lockstitch.approvals.models import Decision, HumanRequest
from lockstitch.billing.models import UsageTotal
from lockstitch.conversations.answer_models import ToolCall
from lockstitch.conversations.audience import WEB_CHANNEL
from lockstitch.conversations.models import Message, MessageState, Notice
from lockstitch.delivery.models import Post
from lockstitch.identity.models import Erasure, Invitation, MembershipStatus, Person
from lockstitch.identity.token_models import ApiToken
from lockstitch.maintenance.rules import ERASED
from lockstitch.notifications.models import Notification
from lockstitch.operations.models import AuditEntry
from lockstitch.runs.models import Run

NOBODY = "Erased person"


def forget_identity(tx: Session, person: Person) -> None:
    """Makes a person's row anonymous. If they write to the agent again, they are a new person."""
    _forget_name(tx, person)
    _forget_token_names(tx, person)
    theirs = update(Message).filter_by(author_id=person.id)
    if user_id := person.slack_user_id:  # A click is known by who made it, and when.
        unnamed = func.replace(Message.external_id, user_id, f"person{person.id}")
        tx.execute(theirs.where(Message.external_id.contains(user_id)).values(external_id=unnamed))
    # A closed message would be read from Slack again, and a closed chat leaves every list.
    tx.execute(theirs.filter_by(state=MessageState.CLOSED).values(state=MessageState.DELETED))
    tx.execute(theirs.filter_by(channel=WEB_CHANNEL).values(state=MessageState.CLOSED))
    tx.execute(delete(Invitation).filter_by(workspace_id=person.workspace_id, email=person.email))
    if person.email:
        invited = update(AuditEntry).filter_by(workspace_id=person.workspace_id, name=person.email)
        tx.execute(invited.values(name="", owner_id=person.id))
    person.slack_user_id = person.slack_team_id = person.email = person.checked_at = None
    person.name, person.zone, person.is_admin = NOBODY, "UTC", False
    person.standing, person.erasure = MembershipStatus.DEACTIVATED, Erasure.DONE


def _forget_name(tx: Session, person: Person) -> None:
    """Takes their name out of the sentences that Lockstitch wrote, such as who rejected a call."""
    decided = select(HumanRequest.call_id).join(Decision).where(Decision.person_id == person.id)
    _replace(tx, person, ToolCall.result, ToolCall.id.in_(decided))
    for column in (Notice.text, Post.text, Notification.text, Run.reason):
        forget_name_in(tx, person, column)


def forget_name_in(tx: Session, person: Person, column: InstrumentedAttribute[Any]) -> None:
    """Replaces a person's name wherever this column holds it in their workspace."""
    _replace(tx, person, column, column.class_.workspace_id == person.workspace_id)


def _replace(
    tx: Session, person: Person, column: InstrumentedAttribute[Any], among: ColumnElement[bool]
) -> None:
    if not person.name.strip():
        return
    name, table = re.compile(rf"(?<!\w){re.escape(person.name)}(?!\w)"), column.class_
    naming = select(table.id, column).where(among, column.contains(person.name, autoescape=True))
    for row_id, text in tx.execute(naming).all():
        tx.execute(update(table).filter_by(id=row_id).values({column: name.sub(NOBODY, text)}))


def _forget_token_names(tx: Session, person: Person) -> None:
    totals = update(UsageTotal).filter_by(workspace_id=person.workspace_id, split="token")
    for token_id in tx.scalars(select(ApiToken.id).filter_by(person_id=person.id)).all():
        tx.execute(
            totals.where(UsageTotal.name.endswith(f" ({token_id})")).values(name=f"{ERASED} ({token_id})")
        )
