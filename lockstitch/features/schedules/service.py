"""Changes a task or a run by its number, for the operations and the agent's tool alike."""

from typing import Literal

from sqlalchemy.orm import Session

from lockstitch.errors import Conflict, NotFound
from lockstitch.features.schedules.firing import run_now
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.schedules.tasks import delete_task, own_task, pause_task, resume_task
from lockstitch.identity.models import Person
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.runs.cancelling import cancel_run
from lockstitch.runs.models import Run

TaskChange = Literal["pause", "resume", "run", "delete"]

_ACTS = {
    "pause": AuditAction.TASK_PAUSED,
    "resume": AuditAction.TASK_RESUMED,
    "run": AuditAction.TASK_RUN,
    "delete": AuditAction.TASK_DELETED,
}


def change_task(tx: Session, person: Person, number: int, change: TaskChange) -> ScheduledTask:
    """Changes a task for its creator or an admin. What an admin does is logged."""
    task = own_task(tx, person, number)
    match change:
        case "pause":
            pause_task(tx, task, f"{person.name} paused it.")
        case "resume":
            resume_task(tx, task)
        case "run":
            run_now(tx, task)
        case "delete":
            delete_task(tx, task, person)
    if person.is_admin:
        log_change(tx, person, _ACTS[change], task)
    return task


def log_change(tx: Session, admin: Person, act: AuditAction, task: ScheduledTask) -> None:
    log_activity(tx, admin, act, task.id, f"task {task.id}", task.creator_id)


def stop_run(tx: Session, person: Person, run_id: int) -> Run:
    """Cancels a run, for its owner or an admin."""
    run = tx.get(Run, run_id)
    if not (
        run and run.workspace_id == person.workspace_id and (person.is_admin or run.owner_id == person.id)
    ):
        raise NotFound(f"There is no run {run_id}, or it is somebody else's.")
    if why_not := cancel_run(tx, run, person):
        raise Conflict(why_not)
    return run
