"""The pages on which an admin adds, changes and removes connectors, and signs in to the shared ones."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from api.console import connections
from api.console.configuring.connector_states import ConnectorStates
from api.console.configuring.fields import Field, fields_of
from api.console.configuring.forms import Form, saved
from api.console.listing import ROWS
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.config.declaring import Section, setting
from lockstitch.config.editing import BadValues
from lockstitch.config.schema import ConnectorEntry
from lockstitch.config.store import load_workspace
from lockstitch.features.connectors import operations, service
from lockstitch.features.connectors.access import Access, current_access
from lockstitch.features.connectors.grants import grant_counts
from lockstitch.operations.schemas import Changes
from lockstitch.services import Services


class _Beside(Section):
    """What the forms ask for, and the entry does not hold."""

    name: str = setting(..., "Name", unset="such as wiki")
    """Its tools are called `NAME__TOOL`."""
    secret: str = setting("", "Token or client secret", widget="secret")
    """Give the bearer token, if it needs one, or with OAuth the secret of that client. It is stored
    encrypted, and never shown again."""
    forget_secret: bool = setting(False, "Stop using its present secret")


_NAME, _SECRET, _FORGET = fields_of(_Beside)
_ENTRY = fields_of(ConnectorEntry, "url", "description", "oauth", "client_id", "scopes", "issuer")
_NEW = [_NAME, *_ENTRY, _SECRET]


def routes(services: Services, states: ConnectorStates) -> APIRouter:
    router, database = APIRouter(prefix="/connectors"), services.database

    async def known(visit: Visit, name: str) -> Access:
        if not (access := await database.read(current_access, visit.person.workspace_id, name, None)):
            raise HTTPException(404, "There is no connector of that name.")
        return access

    async def show(
        request: Request, visit: Visit, template: str, names: list[str], form: Form, **more: object
    ) -> Response:
        workspace_id = visit.person.workspace_id
        return await page(
            services,
            visit,
            f"configuring/{template}.html",
            form.status,
            form=form,
            states=await states.of(visit.person, names),
            signed_in=await database.read(grant_counts, workspace_id),
            users=await database.read(service.agents_using, workspace_id),
            redirect_uri=connections.redirect_uri(services, request),
            **more,
        )

    async def list_page(
        request: Request, visit: Visit, form: Form, after: str = "", saved: bool = False
    ) -> Response:
        workspace = await database.read(load_workspace, visit.person.workspace_id)
        names = sorted(name for name in workspace.connectors if name > after)
        following = names[ROWS - 1] if names[ROWS:] else None
        return await show(request, visit, "connectors", names[:ROWS], form, after=following, saved=saved)

    @router.get("")
    async def show_all(request: Request, visit: Admin, after: str = "", saved: bool = False) -> Response:
        return await list_page(request, visit, Form.posted(_NEW, {}), after, saved)

    @router.post("")
    async def add(request: Request, visit: Admin) -> Response:
        async def run(values: dict[str, Any]) -> Changes:
            if not values["url"]:
                raise BadValues({"url": "give the address of the server"})
            return await visit.run(operations.add_connector, **_arguments(values))

        if await (form := Form.posted(_NEW, visit.form)).submit(run):
            return saved(f"/connectors/{visit.field('name').strip()}")
        return await list_page(request, visit, form)

    @router.get("/{name}")
    async def show_one(request: Request, visit: Admin, name: str, saved: bool = False) -> Response:
        access = await known(visit, name)
        form = Form.showing(_fields(access), access.entry)
        if not access.entry.from_console:  # The host's address may hold a secret of the host's.
            form.typed["url"] = ""
        return await show(request, visit, "connector", [name], form, access=access, saved=saved)

    @router.post("/{name}")
    async def save(request: Request, visit: Admin, name: str) -> Response:
        access = await known(visit, name)
        form = Form.posted(_fields(access), visit.form)
        if await form.submit(
            lambda values: visit.run(
                operations.edit_connector, name=name, seen=form.seen, **_arguments(values)
            )
        ):
            return saved(f"/connectors/{name}")
        form.theirs.pop("url", None)
        return await show(request, visit, "connector", [name], form, access=access)

    @router.post("/{name}/remove")
    async def remove(visit: Admin, name: str) -> Response:
        await known(visit, name)
        await visit.run(operations.remove_connector, name=name)
        return saved("/connectors")

    @router.post("/{name}/sign-in")
    async def sign_in(request: Request, visit: Admin, name: str) -> Response:
        if (access := await known(visit, name)).entry.oauth != "shared":
            raise HTTPException(409, "This connector has no shared sign-in.")
        return await connections.set_off(services, request, visit, access)

    @router.post("/{name}/sign-out")
    async def sign_out(visit: Admin, name: str) -> Response:
        await visit.run(operations.sign_everyone_out, name=name)
        return RedirectResponse(f"/connectors/{name}", 303)

    return router


def _fields(access: Access) -> list[Field]:
    has_a_secret = access.sealed_secret or access.entry.token_env or access.entry.client_secret_env
    return [*_ENTRY, _SECRET, *([_FORGET] if has_a_secret else [])]


def _arguments(values: dict[str, Any]) -> dict[str, Any]:
    """Turns a form into an operation's arguments. An empty address or secret stays as it is."""
    given = values | {"secret": values["secret"] or ("" if values.get("forget_secret") else None)}
    if not values["oauth"]:  # Its fields are hidden, and count as empty.
        given |= {"client_id": None, "scopes": [], "issuer": None}
    return {key: each for key, each in given.items() if key != "forget_secret" and (key != "url" or each)}
