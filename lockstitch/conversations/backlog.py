"""What the whole installation has yet to do, for its metrics."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from lockstitch.approvals.models import Card, CardState, HumanRequest, RequestState
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Message, MessageState
from lockstitch.db.columns import now
from lockstitch.db.outbox import OutboxEntry
from lockstitch.features.schedules.models import ScheduledTask, TaskState
from lockstitch.identity.models import Outage, Workspace


def gauges(tx: Session) -> Iterator[tuple[str, str, float]]:
    """The name, meaning and value of each."""

    def count(*conditions: ColumnElement[bool]) -> int:
        return tx.scalars(select(func.count()).where(*conditions)).one()

    def age(moment: InstrumentedAttribute[Any]) -> float:
        oldest: datetime | None = tx.scalar(select(func.min(moment)))
        return max(0, (now() - oldest).total_seconds()) if oldest else 0

    working = Answer.finished_at.is_(None), ~Answer.waits_for_person
    queued = Message.state.in_([MessageState.NEW, MessageState.WAITING])
    failed = Card.state == CardState.FAILED, Card.failed_at > now() - timedelta(hours=1)
    yield "answers_working", "Answers that wait for nobody.", count(*working)
    yield "messages_queued", "Messages that wait for their turn.", count(queued)
    yield (
        "requests_pending",
        "Open approvals and questions.",
        count(HumanRequest.state == RequestState.PENDING),
    )
    yield "cards_failed", "Cards that were given up in the last hour.", count(*failed)
    yield "tasks_paused", "Scheduled tasks that are paused.", count(ScheduledTask.state == TaskState.PAUSED)
    yield (
        "dead_slack_tokens",
        "Workspaces that Slack refuses.",
        count(Workspace.slack_outage == Outage.DEAD_TOKEN),
    )
    yield (
        "wake_lag_seconds",
        "The age of the oldest work that no workflow has taken.",
        age(OutboxEntry.created_at),
    )
    yield "task_lag_seconds", "How late the latest scheduled task is.", age(ScheduledTask.due_at)
