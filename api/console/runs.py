"""The live page of a background task, or of any other unattended run."""

import time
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

# Slack is asked who is in a private channel, and a pane is woken for every few words.
_SLACK_TRUSTED_SECONDS = 60


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/runs/{run}")
    async def show(visit: SignedIn, run: RowId) -> Response:
        return await page(services, visit, "run.html", run=await load(visit.person, run))

    @router.get("/runs/{run}/events")
    async def events(request: Request, visit: SignedIn, run: RowId) -> Response:
        is_closed, ask_again_at = True, time.monotonic()

        async def pane(reader: Person, _: Collection[str]) -> View:
            nonlocal is_closed, ask_again_at
            if time.monotonic() >= ask_again_at:
                is_closed = await is_shut_out(services, reader, Run, run)
                ask_again_at = time.monotonic() + _SLACK_TRUSTED_SECONDS
            view = await services.database.read(load_run_view, reader, run, is_closed)
            contents = {"run": Fragment("run_live.html", {"run": view, "visit": visit})}
            return View([*map(conversation_topic, view.drawn_from)], {"busy": not view.has_ended}, contents)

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
