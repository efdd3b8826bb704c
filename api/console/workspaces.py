"""The operator's page of other workspaces, and of the links that let one in."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import RedirectResponse

from api.console.listing import ROWS, RowId, next_key, refused_as
from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin, Visit
from lockstitch.config.installation import home_workspace
from lockstitch.errors import LockstitchError
from lockstitch.features.workspaces import service
from lockstitch.services import Services

After = Annotated[int, Query(ge=0, le=LARGEST_ID)]


def routes(services: Services) -> APIRouter:
    database, environment = services.database, services.environment

    async def check_is_operator(visit: Admin) -> None:
        if visit.person.workspace_id != (await database.read(home_workspace)).id:
            raise HTTPException(403, "This page is for whoever runs Lockstitch.")

    router = APIRouter(prefix="/workspaces", dependencies=[Depends(check_is_operator)])

    @router.get("")
    async def show(visit: Admin, after: After = 0) -> Response:
        return await workspaces_page(visit, after=after)

    @router.post("/links")
    async def make_link(visit: Admin) -> Response:
        label, is_trusting = visit.field("label"), bool(visit.field("trusted"))
        try:
            made = await database.write(service.make_link, environment, visit.person, label, is_trusting)
        except LockstitchError as error:
            return await workspaces_page(visit, problem=str(error))
        return await workspaces_page(visit, made=made)

    @router.post("/links/{link}/withdraw")
    async def withdraw_link(visit: Admin, link: RowId) -> Response:
        with refused_as(404):
            await database.write(service.withdraw_link, visit.person, link)
        return RedirectResponse("/workspaces", 303)

    @router.post("/{workspace}/trust")
    async def set_trust(visit: Admin, workspace: RowId, after: After = 0) -> Response:
        with refused_as(404):
            await database.write(
                service.set_trusted, visit.person, workspace, visit.field("trusted") == "yes"
            )
        return RedirectResponse(f"/workspaces?after={after}", 303)

    async def workspaces_page(visit: Visit, *, after: int = 0, made: str = "", problem: str = "") -> Response:
        found = await database.read(service.workspace_records, after=after, most=ROWS + 1)
        return await page(
            services,
            visit,
            "workspaces.html",
            422 if problem else 200,
            workspaces=found[:ROWS],
            after=after,
            more=next_key([each["id"] for each in found]),
            links=await database.read(service.link_records),
            hindrance=service.why_no_links(environment, await database.read(home_workspace)),
            longest_label=service.LONGEST_LABEL,
            made=made,
            problem=problem,
        )

    return router
