"""Tasks and runs for their page, with words only for those who can read where they were set up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from api.console.sources import Source
from lockstitch.contracts.names import task_id
from lockstitch.conversations.channel_models import WebChannel
from lockstitch.conversations.models import Origin
from lockstitch.conversations.web_channels import may_read_channel
from lockstitch.features.schedules.models import ScheduledTask, TaskState
from lockstitch.features.schedules.on_the_web import channel_for
from lockstitch.features.schedules.tasks import IS_LIVE, latest_runs, timing
from lockstitch.identity.models import Person
from lockstitch.runs.models import Outcome, Run, RunState
from lockstitch.runs.queries import status_word
from lockstitch.surfaces.web.answer_log import may_read

_RUNS_OF_A_TASK = 5


@dataclass(frozen=True)
class RunRow:
    id: int
    origin: Origin
    owner: str
    status: str
    outcome: Outcome | None
    has_ended: bool
    has_a_page: bool
    created_at: datetime
    # Empty for someone who may not read it.
    title: str
    reason: str


@dataclass(frozen=True)
class TaskRow:
    id: int
    workflow_id: str
    creator: str
    place: str
    web_channel: WebChannel | None
    timing: str
    is_a_wait: bool
    is_paused: bool
    due_at: datetime | None
    runs: list[RunRow]
    # Empty for someone who may not read it.
    title: str
    instruction: str
    pause_reason: str


def live_tasks(
    tx: Session, person: Person, is_everyones: bool, before: int, most: int
) -> Sequence[ScheduledTask]:
    whose = {"workspace_id": person.workspace_id} if is_everyones else {"creator_id": person.id}
    live = select(ScheduledTask).filter_by(**whose).where(IS_LIVE, ScheduledTask.id < before)
    return tx.scalars(live.order_by(ScheduledTask.id.desc()).limit(most)).all()


def unscheduled_runs(
    tx: Session, person: Person, is_everyones: bool, before: int, most: int
) -> Sequence[Run]:
    whose = {"workspace_id": person.workspace_id} if is_everyones else {"owner_id": person.id}
    runs = select(Run).filter_by(**whose, task_id=None).where(Run.id < before)
    return tx.scalars(runs.order_by(Run.id.desc()).limit(most)).all()


def task_rows(
    tx: Session, reader: Person, tasks: Sequence[ScheduledTask], sources: Mapping[int, Source]
) -> list[TaskRow]:
    return [_task_row(tx, reader, task, sources[task.conversation_id]) for task in tasks]


def run_rows(tx: Session, reader: Person, runs: Sequence[Run], sources: Mapping[int, Source]) -> list[RunRow]:
    def shows_text(run: Run) -> bool:
        if run.conversation_id is None:
            return run.owner_id == reader.id
        if sources[run.conversation_id].is_shut_out:
            return False
        return run.owner_id == reader.id or may_read(tx, reader, run.conversation_id, run.answer_id)

    return [_run_row(run, shows_text(run)) for run in runs]


def may_read_task(reader: Person, task: ScheduledTask, source: Source) -> bool:
    """Anyone in a channel can have its tasks listed there."""
    return source.is_open or (task.creator_id == reader.id and not source.is_shut_out)


def _task_row(tx: Session, reader: Person, task: ScheduledTask, source: Source) -> TaskRow:
    shows_text = may_read_task(reader, task, source)
    channel = channel_for(tx, task)
    return TaskRow(
        id=task.id,
        workflow_id=task_id(task.id),
        creator=task.creator.name,
        place=source.name,
        web_channel=channel if channel and may_read_channel(tx, channel, reader) else None,
        timing=timing(task),
        is_a_wait=task.recurrence is None,
        is_paused=task.state is TaskState.PAUSED,
        pause_reason=task.pause_reason if shows_text else "",
        due_at=task.due_at,
        runs=[_run_row(run, shows_text) for run in latest_runs(tx, task, _RUNS_OF_A_TASK)],
        title=task.title if shows_text else "",
        instruction=task.instruction if shows_text else "",
    )


def _run_row(run: Run, shows_text: bool) -> RunRow:
    return RunRow(
        id=run.id,
        origin=run.origin,
        owner=run.owner.name,
        status=status_word(run),
        outcome=run.outcome,
        has_ended=run.state is RunState.ENDED,
        has_a_page=run.conversation_id is not None,
        created_at=run.created_at,
        title=run.title if shows_text else "",
        reason=run.reason if shows_text else "",
    )
