"""Scheduled tasks, waits and background runs."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from api.console.listing import ROWS, Before, RowId, Whose, next_key, refused_as, wants_everyones
from api.console.pages import page
from api.console.sources import sources_of
from api.console.task_list import live_tasks, run_rows, task_rows, unscheduled_runs
from api.console.visit import LARGEST_ID, SignedIn
from lockstitch.features.schedules.service import TaskChange, change_task
from lockstitch.identity.models import Person
from lockstitch.runs.cancelling import cancel_run
from lockstitch.runs.models import Run
from lockstitch.services import Services


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/tasks"), services.database

    @router.get("")
    async def show(
        visit: SignedIn,
        whose: Whose = "mine",
        before: Before = LARGEST_ID,
        runs_before: Before = LARGEST_ID,
        done: str = "",
    ) -> Response:
        person, is_everyones = visit.person, wants_everyones(visit, whose)
        tasks = await database.read(live_tasks, person, is_everyones, before, ROWS + 1)
        runs = await database.read(unscheduled_runs, person, is_everyones, runs_before, ROWS + 1)
        places = {task.conversation_id for task in tasks} | {run.conversation_id or 0 for run in runs}
        sources = await sources_of(services, person, places)
        return await page(
            services,
            visit,
            "records/tasks.html",
            section="tasks",
            chosen={"whose": whose},
            done=done,
            tasks=await database.read(task_rows, person, tasks[:ROWS], sources),
            runs=await database.read(run_rows, person, runs[:ROWS], sources),
            older=next_key([task.id for task in tasks]),
            older_runs=next_key([run.id for run in runs]),
        )

    @router.post("/runs/{run}/cancel")
    async def cancel(visit: SignedIn, run: RowId, whose: Whose = "mine") -> Response:
        if refusal := await services.workflow_client.commit(_cancel, visit.person, run):
            raise HTTPException(409, refusal)
        return RedirectResponse(f"/tasks?whose={whose}&done=cancel", 303)

    @router.post("/{task}/{change}")
    async def change(visit: SignedIn, task: RowId, change: TaskChange, whose: Whose = "mine") -> Response:
        with refused_as(409):
            await services.workflow_client.commit(change_task, visit.person, task, change)
        return RedirectResponse(f"/tasks?whose={whose}&done={change}", 303)

    return router


def _cancel(tx: Session, person: Person, run_id: int) -> str | None:
    run = tx.get(Run, run_id)
    if not (
        run and run.workspace_id == person.workspace_id and (person.is_admin or run.owner_id == person.id)
    ):
        raise HTTPException(404, "There is no such run, or it is somebody else's.")
    return cancel_run(tx, run, person)
