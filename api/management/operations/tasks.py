"""Scheduled tasks."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session
from starlette.exceptions import HTTPException

from api.console.sources import sources_of
from api.console.task_list import may_read_task
from api.management import results
from api.management.operation import Arguments, Caller, Id, PagedById, operation, page_of
from lockstitch.db.records import Record
from lockstitch.errors import LockstitchError
from lockstitch.features.schedules import tasks
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.schedules.queries import task_record, wordless_task_record
from lockstitch.features.schedules.service import TaskChange, change_task
from lockstitch.identity.token_models import Scope


class OneTask(Arguments):
    id: Id


@operation("GET /tasks", results.Page[results.Task], Scope.READ, Scope.MANAGE)
async def list_tasks(caller: Caller, given: PagedById) -> Record:
    """List your active and paused tasks. An admin sees everyone's. Private ones may lack their words."""
    query = select(ScheduledTask).filter_by(workspace_id=caller.person.workspace_id)
    if not caller.person.is_admin:
        query = query.filter_by(creator_id=caller.person.id)
    query = query.where(tasks.IS_LIVE, ScheduledTask.id > (given.cursor or 0))
    page = query.order_by(ScheduledTask.id).limit(given.limit + 1)
    found = await caller.services.database.read(lambda tx: tx.scalars(page).all())
    return page_of(await _records(caller, found), given.limit, "id")


@operation("POST /tasks/{id}/pause", results.Task, Scope.MANAGE)
async def pause_task(caller: Caller, given: OneTask) -> Record:
    """Pause a task."""
    return await _change(caller, given, "pause")


@operation("POST /tasks/{id}/resume", results.Task, Scope.MANAGE)
async def resume_task(caller: Caller, given: OneTask) -> Record:
    """Resume a paused task."""
    return await _change(caller, given, "resume")


@operation("POST /tasks/{id}/run", results.Task, Scope.MANAGE)
async def run_task(caller: Caller, given: OneTask) -> Record:
    """Run a task now, beside its schedule."""
    return await _change(caller, given, "run")


@operation("DELETE /tasks/{id}", results.Task, Scope.MANAGE)
async def delete_task(caller: Caller, given: OneTask) -> Record:
    """Delete a task, and cancel its run."""
    return await _change(caller, given, "delete")


async def _change(caller: Caller, given: OneTask, how: TaskChange) -> Record:
    def change(tx: Session) -> ScheduledTask:
        try:
            tasks.own_task(tx, caller.person, given.id)
        except LockstitchError:
            raise HTTPException(404, "There is no such task, or it is somebody else's.") from None
        try:
            return change_task(tx, caller.person, given.id, how)
        except LockstitchError as why:
            raise HTTPException(409, str(why)) from None

    [record] = await _records(caller, [await caller.services.workflow_client.commit(change)])
    return record


async def _records(caller: Caller, found: Sequence[ScheduledTask]) -> list[Record]:
    sources = await sources_of(caller.services, caller.person, {task.conversation_id for task in found})

    def record(tx: Session, task: ScheduledTask) -> Record:
        source = sources[task.conversation_id]
        # An outside agent reaches nothing private of its person's.
        shows_text = source.is_public if caller.is_an_agent else may_read_task(caller.person, task, source)
        return task_record(tx, task) if shows_text else wordless_task_record(tx, task)

    return await caller.services.database.read(lambda tx: [record(tx, task) for task in found])
