"""The live page of a background task, or of any other unattended run."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.responses import RedirectResponse

from api.console.events import Beat, event_stream, pause_after
from api.console.pages import page, render
from api.console.sources import is_shut_out
from api.console.visit import LARGEST_ID, SignedIn, Visit
from lockstitch.runs.models import Run
from lockstitch.services import Services
from lockstitch.surfaces.web.run_page import RunView, cancel_from_page, load_run_view

RunId = Annotated[int, Path(ge=0, le=LARGEST_ID)]


def routes(services: Services, stopping: asyncio.Event) -> APIRouter:
    router = APIRouter()

    @router.get("/runs/{run}")
    async def show(visit: SignedIn, run: RunId) -> Response:
        return await page(services, visit, "run.html", run=await load(visit, run))

    @router.get("/runs/{run}/events")
    async def events(request: Request, visit: SignedIn, run: RunId) -> Response:
        await load(visit, run)
        return event_stream(services, stopping, request, visit, follow(visit, run))

    @router.post("/runs/{run}/cancel")
    async def cancel(visit: SignedIn, run: RunId) -> Response:
        await load(visit, run)
        if refusal := await services.workflow_client.commit(cancel_from_page, visit.person, run):
            raise HTTPException(409, refusal)
        return RedirectResponse(f"/runs/{run}", 303)

    async def load(visit: Visit, run: int) -> RunView:
        is_closed = await is_shut_out(services, visit.person, Run, run)
        if not (view := await services.database.read(load_run_view, visit.person, run, is_closed)):
            raise HTTPException(404, "There is no such task, or you took no part in its conversation.")
        return view

    async def follow(visit: Visit, run: int) -> AsyncIterator[Beat]:
        shown, changed_at = None, time.monotonic()
        is_closed = await is_shut_out(services, visit.person, Run, run)
        while view := await services.database.read(load_run_view, visit.person, run, is_closed):
            news = ""
            if view != shown:
                html = await render("run_live.html", run=view, visit=visit)
                shown, changed_at, news = view, time.monotonic(), f"data: {json.dumps(html)}\n\n"
            yield news, pause_after(not view.has_ended, view.turn, time.monotonic() - changed_at)

    return router
