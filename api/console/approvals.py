"""The requests that concern a person, and what they post about them."""

import json
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import JSONResponse, StreamingResponse

from api.console.downloads import attachment
from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin, SignedIn
from lockstitch.approvals.forms import BadValues
from lockstitch.conversations.models import Choice
from lockstitch.features.approvals.audit import CSV_HEADING, audit_pages, csv_lines, failed_deliveries
from lockstitch.services import Services
from lockstitch.surfaces.web.cards import NO_SUCH_REQUEST, decide_on_the_web, list_cards

_CARDS_A_PAGE = 25
_RECENT = 10


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/approvals"), services.database

    @router.get("")
    async def show(visit: SignedIn, skip: Annotated[int, Query(ge=0, le=10**9)] = 0) -> Response:
        person = visit.person
        waiting = await database.read(list_cards, person, pending=True, limit=_CARDS_A_PAGE + 1, offset=skip)
        return await page(
            services,
            visit,
            "approvals.html",
            waiting=waiting[:_CARDS_A_PAGE],
            older=skip + _CARDS_A_PAGE if len(waiting) > _CARDS_A_PAGE else 0,
            settled=await database.read(list_cards, person, pending=False, limit=_RECENT),
            failures=await database.read(failed_deliveries, person.workspace_id, _RECENT)
            if person.is_admin
            else [],
        )

    @router.get("/audit.csv")
    async def export_csv(visit: Admin) -> Response:
        async def lines() -> AsyncIterator[bytes]:
            yield CSV_HEADING.encode("utf-8-sig")
            async for records in audit_pages(database, visit.person.workspace_id):
                # Arguments are JSON, which can spell a lone surrogate.
                yield "".join(map(csv_lines, records)).encode(errors="backslashreplace")

        return StreamingResponse(lines(), headers=attachment("audit.csv"), media_type="text/csv")

    @router.get("/audit.json")
    async def export_json(visit: Admin) -> Response:
        async def array() -> AsyncIterator[str]:
            yield "["
            separator = "\n"
            async for records in audit_pages(database, visit.person.workspace_id):
                yield separator + ",\n".join(map(json.dumps, records))
                separator = ",\n"
            yield "\n]\n"

        return StreamingResponse(array(), headers=attachment("audit.json"), media_type="application/json")

    @router.post("/{request_id}/{revision}/{choice}")
    async def decide(
        visit: SignedIn,
        request_id: Annotated[int, Path(gt=0, le=LARGEST_ID)],
        revision: Annotated[int, Path(gt=0, le=LARGEST_ID)],
        choice: Choice,
    ) -> Response:
        try:
            refusal = await services.workflow_client.commit(
                decide_on_the_web, visit.person, request_id, choice, revision, visit.form
            )
        except BadValues as bad:
            return JSONResponse({"detail": str(bad), "fields": bad.problems}, 422)
        if refusal:
            raise HTTPException(404 if refusal == NO_SUCH_REQUEST else 409, refusal)
        return Response(status_code=204)

    return router
