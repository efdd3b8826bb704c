"""The live page of a background task, or of any other unattended run."""

from collections.abc import Collection

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from api.console.listing import RowId
from api.console.live import Fragment, View, stream
from api.console.pages import page
from api.console.sources import is_shut_out
from api.console.visit import SignedIn
from lockstitch.db.changes import conversation_topic
from lockstitch.features.schedules.operations import cancel_run
from lockstitch.identity.models import Person
from lockstitch.runs.models import Run
from lockstitch.services import Services
from lockstitch.surfaces.web.run_page import RunView, load_run_view


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/runs/{run}")
    async def show(visit: SignedIn, run: RowId) -> Response:
        return await page(services, visit, "run.html", run=await load(visit.person, run))

    @router.get("/runs/{run}/events")
    async def events(request: Request, visit: SignedIn, run: RowId) -> Response:
        async def pane(reader: Person, _: Collection[str]) -> View:
            view = await load(reader, run)
            contents = {"run": Fragment("run_live.html", {"run": view, "visit": visit})}
            return View([conversation_topic(view.conversation_id)], {"busy": not view.has_ended}, contents)

        return await stream(request, visit, pane)

    @router.post("/runs/{run}/cancel")
    async def cancel(visit: SignedIn, run: RowId) -> Response:
        await load(visit.person, run)
        await visit.run(cancel_run, id=run)
        return RedirectResponse(f"/runs/{run}", 303)

    async def load(reader: Person, run: int) -> RunView:
        is_closed = await is_shut_out(services, reader, Run, run)
        return await services.database.read(load_run_view, reader, run, is_closed)

    return router
