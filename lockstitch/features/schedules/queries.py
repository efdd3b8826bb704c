"""Tasks and runs as plain records, for admins and their scripts."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.models import Agent
from lockstitch.contracts.names import task_id
from lockstitch.conversations.models import Conversation
from lockstitch.db.records import Record, person_record, time_record
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.schedules.tasks import (
    latest_runs,
    standing,
    timing,
)
from lockstitch.runs.models import Run
from lockstitch.runs.queries import status_line, status_word


def task_record(tx: Session, task: ScheduledTask) -> Record:
    home = tx.get_one(Conversation, task.conversation_id)
    return {
        "id": task.id,
        "title": task.title,
        "instruction": task.instruction,
        "creator": person_record(task.creator),
        "agent": tx.get_one(Agent, home.agent_id).handle,
        "channel": home.channel,
        "recurrence": task.recurrence,
        "zone": task.zone,
        "timing": timing(task),
        "only_if_news": task.only_if_news,
        "state": task.state,
        "pause_reason": task.pause_reason,
        "status": standing(tx, task),
        "due_at": time_record(task.due_at),
        "failures_in_a_row": task.failures_in_a_row,
        "last_run": next((run_record(tx, run) for run in latest_runs(tx, task, 1)), None),
        "workflow_id": task_id(task.id),
    }


def wordless_task_record(tx: Session, task: ScheduledTask) -> Record:
    """For someone who cannot read where it was set up."""
    runs = (
        run_record(tx, run) | {"title": None, "reason": None, "status": status_word(run)}
        for run in latest_runs(tx, task, 1)
    )
    return task_record(tx, task) | {
        "title": None,
        "instruction": None,
        "pause_reason": None,
        "status": f"{task.state.capitalize()}.",
        "last_run": next(runs, None),
    }


def run_records(tx: Session, workspace_id: int, of_task: int | None, most: int) -> list[Record]:
    """The newest first."""
    runs = select(Run).filter_by(workspace_id=workspace_id, **({"task_id": of_task} if of_task else {}))
    return [run_record(tx, run) for run in tx.scalars(runs.order_by(Run.id.desc()).limit(most)).all()]


def run_record(tx: Session, run: Run) -> Record:
    return {
        "id": run.id,
        "origin": run.origin,
        "task": run.task_id,
        "title": run.title,
        "owner": person_record(run.owner),
        "state": run.state,
        "outcome": run.outcome,
        "reason": run.reason,
        "status": status_line(run),
        "created_at": time_record(run.created_at),
        "ended_at": time_record(run.ended_at),
        "workflow_id": tx.get_one(Conversation, run.conversation_id).workflow_id
        if run.conversation_id
        else None,
    }
