"""Prints and changes tasks and runs."""

from itertools import chain

from sqlalchemy.orm import Session

from cli.admin import as_admin, show
from lockstitch.db.records import Record
from lockstitch.errors import LockstitchError
from lockstitch.features.schedules import tasks
from lockstitch.features.schedules.queries import run_record, run_records, task_record
from lockstitch.features.schedules.service import TaskChange, change_task
from lockstitch.identity.models import Person
from lockstitch.runs.cancelling import cancel_run
from lockstitch.runs.models import Run


async def print_tasks(*, everything: bool, as_json: bool) -> None:
    def read(tx: Session, admin: Person) -> list[Record]:
        found = tasks.list_tasks(tx, admin.workspace_id, *([] if everything else [tasks.IS_LIVE]))
        return [task_record(tx, task) for task in found]

    records = await as_admin(read)
    show(records, chain(*map(_task_lines, records)), as_json, "Nothing is scheduled.")


async def print_runs(task_id: int | None, most: int, *, as_json: bool) -> None:
    def read(tx: Session, admin: Person) -> list[Record]:
        if task_id:
            tasks.own_task(tx, admin, task_id)
        return run_records(tx, admin.workspace_id, task_id, most)

    records = await as_admin(read)
    show(records, chain(*map(_run_lines, records)), as_json, "Nothing has run yet.")


async def change(task_id: int, how: TaskChange, *, as_json: bool) -> None:
    record = await as_admin(lambda tx, admin: task_record(tx, change_task(tx, admin, task_id, how)))
    show(record, _task_lines(record), as_json)


async def cancel(run_id: int, *, as_json: bool) -> None:
    def apply(tx: Session, admin: Person) -> list[Record]:
        run = tx.get(Run, run_id)
        if run is None or run.workspace_id != admin.workspace_id:
            raise LockstitchError(f"There is no run {run_id}. `lockstitch tasks runs` lists them.")
        if refusal := cancel_run(tx, run, admin):
            raise LockstitchError(refusal)
        return [run_record(tx, run)]

    [record] = await as_admin(apply)
    show(record, [f"Run {run_id} is being cancelled."], as_json)


def _task_lines(task: Record) -> list[str]:
    return [
        f"{task['id']:<5} {task['title']}",
        f"      By {task['creator']['name']} in {task['channel']}: {task['timing']}",
        f"      {task['status']}",
    ]


def _run_lines(run: Record) -> list[str]:
    return [
        f"{run['id']:<5} {run['created_at']}  {run['origin']}: {run['title']}, for {run['owner']['name']}",
        f"      {run['status']}",
    ]
