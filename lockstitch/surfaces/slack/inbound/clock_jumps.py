"""Repairs the times that were stored while this host's clock was ahead."""

import logging
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import func, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from lockstitch.approvals.models import Card, HumanRequest
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Conversation
from lockstitch.db.columns import now
from lockstitch.identity.models import Person, Workspace

log = logging.getLogger(__name__)

_LONG_AGO = datetime.fromtimestamp(0, UTC)


def forget_the_future(tx: Session, workspace: Workspace) -> None:
    """When they were really stored is not known, so each gets the value that is safest for its use."""
    log.warning(
        "The clock has gone back from %s. Looking through Slack again for missed messages.",
        f"{workspace.slack_heard_until:%Y-%m-%d %H:%M} UTC",
    )
    moment = now()

    def replace(column: InstrumentedAttribute[Any], value: datetime, when: Any = None) -> None:
        table, stored = column.class_, column if when is None else when
        tx.execute(
            update(table).where(table.workspace_id == workspace.id, stored > moment).values({column: value})
        )

    # Threads are compared with Slack again, and people are checked again.
    replace(
        Conversation.compared_at, _LONG_AGO, func.coalesce(Conversation.compared_at, Conversation.created_at)
    )
    replace(Person.checked_at, _LONG_AGO)
    # A stop or a typed verdict is held against these, by the time that Slack gave it.
    for column in (Answer.finished_at, HumanRequest.announced_at, HumanRequest.edited_at, Card.redrawn_at):
        replace(column, moment)
    # These lie ahead by right, and an early try does no harm.
    for column in (HumanRequest.cards_due_at, Card.retry_at):
        replace(column, moment)

    def is_ahead(time: datetime | None) -> bool:
        return time is not None and time > moment

    if is_ahead(workspace.restored_at):
        workspace.restored_at = moment
    if is_ahead(workspace.slack_connected_at):
        workspace.slack_connected_at = workspace.restored_at or _LONG_AGO
    if is_ahead(workspace.slack_token_since):
        workspace.slack_token_since = moment
    if workspace.slack_token_expires_at:  # A token that rotates is refreshed at once.
        workspace.slack_token_expires_at, workspace.slack_refresh_claimed_until = moment, None
    workspace.slack_heard_until, workspace.slack_catch_up_from = _LONG_AGO, None
