"""A person's own connections, and the way to an authorization server and back."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from api.console.pages import page
from api.console.visit import SignedIn, Visit
from lockstitch.errors import LockstitchError
from lockstitch.features.connectors import operations
from lockstitch.features.connectors.access import Access, current_access, load_oauth
from lockstitch.operations.schemas import LARGEST_PAGE
from lockstitch.services import Services

CALLBACK_PATH = "/oauth/callback"
_SOMEBODY_ELSES = (
    "This link was made for somebody else, and works only for them. Yours are under `Connections`."
)
_DEAD_FLOW = (
    "This sign-in has expired or was used already, or somebody else began it. Nothing was connected. "
    "Begin again under `Connections`."
)


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    async def personal(visit: Visit, name: str) -> Access:
        access = await database.read(current_access, visit.person.workspace_id, name, visit.person.id)
        if not (access and access.person_id):
            raise HTTPException(404, "There is no personal connector of that name.")
        return access

    @router.get("/connections")
    async def show_all(visit: SignedIn) -> Response:
        found = (await visit.run(operations.list_my_connections, limit=LARGEST_PAGE)).items
        return await page(services, visit, "records/connections.html", connections=found)

    @router.get("/connections/{name}")
    async def offer(visit: SignedIn, name: str, person: int = 0) -> Response:
        if person not in (0, visit.person.id):
            raise HTTPException(403, _SOMEBODY_ELSES)
        return await _sign_in_page(services, visit, await personal(visit, name))

    @router.post("/connections/{name}")
    async def connect(request: Request, visit: SignedIn, name: str) -> Response:
        return await set_off(services, request, visit, await personal(visit, name))

    @router.post("/connections/{name}/remove")
    async def remove(visit: SignedIn, name: str) -> Response:
        if (await personal(visit, name)).grant_id:
            await visit.run(operations.remove_my_connection, name=name)
        return RedirectResponse("/connections?done=removed", 303)

    @router.get(CALLBACK_PATH)
    async def come_back(request: Request, visit: SignedIn, state: str = "") -> Response:
        await load_oauth()
        from lockstitch.features.connectors.signing_in import finish, take_flow

        if not (taken := await database.write(take_flow, database.cipher, visit.person, state)):
            raise HTTPException(409, _DEAD_FLOW)
        access, flow = taken
        try:
            await finish(database, access, visit.person, flow, request.query_params)
        except LockstitchError as why:
            return await _sign_in_page(services, visit, access, problem=str(why))
        onward = "/connections?done=connected" if access.person_id else f"/connectors/{access.name}"
        return RedirectResponse(onward, 303)

    return router


def redirect_uri(services: Services, request: Request) -> str:
    """Says where a sign-in returns to: the name that holds the session, which the guard has checked."""
    return (services.environment.public_url or str(request.base_url).rstrip("/")) + CALLBACK_PATH


async def set_off(services: Services, request: Request, visit: Visit, access: Access) -> Response:
    await load_oauth()
    from lockstitch.features.connectors.signing_in import begin

    try:
        onward = await begin(services.database, access, visit.person, redirect_uri(services, request))
    except LockstitchError as why:
        return await _sign_in_page(services, visit, access, problem=str(why))
    # By a page, as the content policy lets no form lead to another site.
    return await _sign_in_page(services, visit, access, onward=onward)


async def _sign_in_page(
    services: Services, visit: Visit, access: Access, *, problem: str = "", onward: str = ""
) -> Response:
    status = 422 if problem else 200
    return await page(
        services, visit, "records/connecting.html", status, access=access, problem=problem, onward=onward
    )
