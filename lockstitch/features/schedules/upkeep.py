"""What becomes of scheduled tasks at retention, erasure, a restore, a wrong clock and an uninstall."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Text, cast, exists, func, select, update
from sqlalchemy.orm import Session

from lockstitch.approvals.queries import ERASED
from lockstitch.contracts import names
from lockstitch.conversations.channel_models import WebChannel
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.workflow_outbox import store_wake, task_wake
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.db.rules import Rule, count
from lockstitch.features.schedules.firing import fire_task
from lockstitch.features.schedules.models import ScheduledTask, TaskState
from lockstitch.features.schedules.recurrence import Recurrence
from lockstitch.features.schedules.tasks import IS_LIVE, next_due
from lockstitch.identity.models import Person
from lockstitch.maintenance.after_restore import RESTORED
from lockstitch.maintenance.anonymising import forget_name_in
from lockstitch.runs.cancelling import discard_task
from lockstitch.runs.models import Run
from lockstitch.runs.queries import lock_task

_HOUR = timedelta(hours=1)
_SKIPPED = f"{RESTORED} that was made before its time, so it may have run already."
_WAIT_NOTE = f"[{RESTORED}, so this may have been done already. Check the thread first.]"

HAS_A_TASK = exists().where(ScheduledTask.conversation_id == Conversation.id, IS_LIVE)
# A schedule needs nothing from where it was set up. Work that was put down goes on there.
HAS_WORK_PUT_DOWN = HAS_A_TASK.where(func.coalesce(cast(ScheduledTask.recurrence, Text), "null") == "null")
BLANK_OLD = Rule(
    ScheduledTask.created_at,
    {"title": ERASED, "instruction": ""},
    ScheduledTask.state.in_([TaskState.DONE, TaskState.DELETED])
    & (ScheduledTask.title != ERASED)
    & ~exists().where(Run.task_id == ScheduledTask.id, Run.title != ERASED),
)
BLANK_THEIRS = Rule(
    ScheduledTask.creator_id, {"title": ERASED, "instruction": "", "pause_reason": "", "zone": "UTC"}
)


def holdings(tx: Session, person_id: int) -> dict[str, int]:
    return {"Tasks": count(tx, ScheduledTask.creator_id == person_id, IS_LIVE)}


async def discard_tasks_of(database: Database, person_id: int) -> None:
    """Discards each in its own transaction, as each locks another conversation."""
    for task_id in await database.read(_live_tasks, person_id):
        await database.write(_discard, task_id)


def _live_tasks(tx: Session, person_id: int) -> Sequence[int]:
    return tx.scalars(select(ScheduledTask.id).filter_by(creator_id=person_id).where(IS_LIVE)).all()


def _discard(tx: Session, task_id: int) -> None:
    if task := lock_task(tx, task_id):
        discard_task(tx, task)


def erase_names(tx: Session, person_id: int) -> None:
    """Renames the web channels of a person's tasks, and takes their name out of others' tasks."""
    for task_id in _live_tasks(tx, person_id):  # An answer of theirs made it while it was being stopped.
        _discard(tx, task_id)
    for channel in tx.scalars(select(WebChannel).join(ScheduledTask).filter_by(creator_id=person_id)).all():
        channel.name, channel.description = f"erased-{channel.id}", ""
    forget_name_in(tx, tx.get_one(Person, person_id), ScheduledTask.pause_reason)


def discard_all(tx: Session, workspace_id: int) -> None:
    live = select(ScheduledTask).filter_by(workspace_id=workspace_id).where(IS_LIVE)
    for task in tx.scalars(live.with_for_update(key_share=True)).all():
        discard_task(tx, task)


def pass_over_due_tasks(tx: Session, _revoked: Collection[str]) -> dict[str, int]:
    """Skips each schedule's run that fell due. A wait goes on, as work that was asked for earlier."""
    tasks = tx.scalars(select(ScheduledTask).where(ScheduledTask.due_at <= now())).all()
    for task in tasks:
        if task.recurrence is None:
            task.instruction = f"{task.instruction}\n\n{_WAIT_NOTE}"
            tx.flush()
        fire_task(tx, names.task_id(task.id), skip_because=_SKIPPED)
    return {"tasks": len(tasks)}


def repair_times(tx: Session) -> None:
    """Wakes tasks whose timers were set by a slow clock, and brings back those planned by a fast one."""
    for task in tx.scalars(select(ScheduledTask).where(ScheduledTask.due_at < now() - _HOUR)).all():
        store_wake(tx, task_wake(tx, task))
    # The hour allows for a run that has just been made, by a clock a little ahead of ours.
    soon = now() + _HOUR
    for task in tx.scalars(select(ScheduledTask).where(ScheduledTask.due_at > soon)).all():
        if not (task.recurrence and (due := task.due_at)):
            continue
        latest = Recurrence.model_validate(task.recurrence).next_after(soon, ZoneInfo(task.zone))
        if latest and due > latest:
            unchanged = update(ScheduledTask).filter_by(id=task.id, due_at=due)
            tx.execute(unchanged.values(due_at=next_due(task)))
            store_wake(tx, task_wake(tx, task))
