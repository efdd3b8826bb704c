"""Finds in SQL what the whole installation has yet to do: for the reconciler, and for the metrics."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, SelectBase, func, select, union
from sqlalchemy.orm import InstrumentedAttribute, Session

from lockstitch.approvals.models import Card, CardState, HumanRequest, RequestState
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Conversation, Message, MessageState, Notice
from lockstitch.conversations.queries import AT_WORK
from lockstitch.conversations.workflow_outbox import (
    catch_up_wake,
    conversation_workflow,
    erasure_workflow,
    task_wake,
)
from lockstitch.db.columns import now
from lockstitch.db.outbox import OutboxEntry, WorkflowStart
from lockstitch.delivery.workflows import unfinished_deliveries, waiting_deliveries
from lockstitch.features.schedules.models import ScheduledTask, TaskState
from lockstitch.identity.models import Erasure, Outage, Person, Workspace
from lockstitch.runs.models import Run, RunState

# Tasks that are due together fire in turn, so one that is a little late has not lost its workflow.
_LATE = timedelta(minutes=5)
_PENDING = Message.state.in_([MessageState.NEW, MessageState.WAITING])


def unfinished_work(tx: Session) -> list[WorkflowStart]:
    """The workflows that have something to do now, and so must be running."""
    overdue = (HumanRequest.state == RequestState.PENDING) & (HumanRequest.expires_at <= now())
    busy: SelectBase = union(
        AT_WORK,
        select(HumanRequest.conversation_id).where(overdue),
        select(Message.conversation_id).where(_PENDING),
        select(Run.conversation_id).where(
            Run.state.in_([RunState.WAITING, RunState.STARTING, RunState.RUNNING])
        ),
        select(Message.conversation_id).where(Message.is_gathered),
        select(Notice.conversation_id).where(~Notice.sent),
    )
    behind = tx.scalars(select(Workspace).where(Workspace.slack_catch_up_from.is_not(None))).all()
    late = tx.scalars(select(ScheduledTask).where(ScheduledTask.due_at < now() - _LATE)).all()
    erasing = tx.scalars(select(Person.workspace_id).filter_by(erasure=Erasure.DUE).limit(1))
    return [
        *map(erasure_workflow, erasing),
        *(conversation_workflow(tx, each) for each in _conversations(tx, busy)),
        *(task_wake(tx, task) for task in late),
        *unfinished_deliveries(tx),
        *(catch_up_wake(each).workflow for each in behind),
    ]


def answering_workflows(tx: Session) -> Sequence[str]:
    """The ids of the workflows whose answer is neither finished nor waiting for a person."""
    return tx.scalars(select(Conversation.workflow_id).where(Conversation.id.in_(AT_WORK))).all()


def waiting_work(tx: Session) -> list[WorkflowStart]:
    """The workflows that wait for a person or for their time, the most pressing last.

    Their work would go on without them, but no operator would see it, and a task would be late.
    """
    resting = select(Answer.conversation_id).where(Answer.finished_at.is_(None), Answer.waits_for_person)
    tasks = (
        select(ScheduledTask).where(ScheduledTask.due_at.is_not(None)).order_by(ScheduledTask.due_at.desc())
    )
    return [
        *(conversation_workflow(tx, each) for each in _conversations(tx, resting)),
        *waiting_deliveries(tx),
        *(task_wake(tx, task) for task in tx.scalars(tasks).all()),
    ]


def _conversations(tx: Session, ids: SelectBase) -> Sequence[Conversation]:
    return tx.scalars(select(Conversation).where(Conversation.id.in_(ids))).all()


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
