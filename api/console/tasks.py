"""The page of scheduled tasks, waits and background runs."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from api.console.listing import ROWS, Before, RowId, Whose, next_key, wants_everyones
from api.console.pages import page
from api.console.visit import LARGEST_ID, SignedIn
from lockstitch.features.schedules import operations, queries
from lockstitch.features.schedules.service import TaskChange
from lockstitch.services import Services

_CHANGES = {
    "pause": operations.pause_task,
    "resume": operations.resume_task,
    "run": operations.run_task,
    "delete": operations.delete_task,
}


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/tasks"), services.database

    @router.get("")
    async def show(
        visit: SignedIn, whose: Whose = "mine", before: Before = LARGEST_ID, runs_before: Before = LARGEST_ID
    ) -> Response:
        person, is_everyones = visit.person, wants_everyones(visit, whose)
        tasks = await database.read(queries.live_tasks, person, is_everyones, before, ROWS + 1)
        runs = await database.read(queries.unscheduled_runs, person, is_everyones, runs_before, ROWS + 1)
        reader = await queries.reader_of(database, visit.actor, visit.runner.slack_directory, [*tasks, *runs])
        return await page(
            services,
            visit,
            "records/tasks.html",
            chosen={"whose": whose},
            cards=await database.read(lambda tx: [queries.task_card(tx, reader, t) for t in tasks[:ROWS]]),
            runs=await database.read(lambda tx: [queries.describe_run(tx, reader, r) for r in runs[:ROWS]]),
            older=next_key([task.id for task in tasks]),
            older_runs=next_key([run.id for run in runs]),
        )

    @router.post("/runs/{run}/cancel")
    async def cancel(visit: SignedIn, run: RowId, whose: Whose = "mine") -> Response:
        await visit.run(operations.cancel_run, id=run)
        return RedirectResponse(f"/tasks?whose={whose}&done=cancel", 303)

    @router.post("/{task}/{change}")
    async def change(visit: SignedIn, task: RowId, change: TaskChange, whose: Whose = "mine") -> Response:
        await visit.run(_CHANGES[change], id=task)
        return RedirectResponse(f"/tasks?whose={whose}&done={change}", 303)

    return router
