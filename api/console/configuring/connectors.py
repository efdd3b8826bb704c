"""Adding, changing and removing connectors, and signing in to the shared ones."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from api.console import connections
from api.console.configuring import wording
from api.console.configuring.connector_states import ConnectorStates
from api.console.configuring.fields import Field, fields_of
from api.console.configuring.forms import Form, saved
from api.console.configuring.saving import workspace_of
from api.console.listing import ROWS, refused_as
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.config.editing import BadValues, Edit, checked, edited
from lockstitch.config.schema import ConnectorEntry, ConnectorName, Section
from lockstitch.features.connectors import service
from lockstitch.features.connectors.access import Access, current_access
from lockstitch.features.connectors.grants import grant_counts
from lockstitch.services import Services


class _Beside(Section):
    """What the forms ask for, and the entry does not hold."""

    name: ConnectorName
    secret: str = ""
    forget_secret: bool = False


_NAME, _SECRET, _FORGET = fields_of(_Beside, wording.BESIDE_A_CONNECTOR)
_ENTRY = fields_of(ConnectorEntry, wording.CONNECTOR)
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
        names = sorted(n for n in (await database.read(workspace_of, visit.person)).connectors if n > after)
        following = names[ROWS - 1] if names[ROWS:] else None
        return await show(request, visit, "connectors", names[:ROWS], form, after=following, saved=saved)

    async def may_point_there(visit: Visit, form: Form, known_url: str | None = None) -> bool:
        try:
            if (url := (form.typed["url"] or "").strip()) and url != known_url:
                await service.check_address(await database.read(workspace_of, visit.person), url)
        except BadValues as refusal:
            form.mark(refusal)
        return form.status == 200

    @router.get("")
    async def show_all(request: Request, visit: Admin, after: str = "", saved: bool = False) -> Response:
        return await list_page(request, visit, Form.posted(_NEW, {}), after, saved)

    @router.post("")
    async def add(request: Request, visit: Admin) -> Response:
        def work(tx: Session, edit: Edit) -> None:
            name = checked(_Beside, {"name": edit.values["name"]}).name
            values = _entry_part(edit).values
            if "url" not in values:
                raise BadValues({"url": "give the address of the server"})
            entry = checked(ConnectorEntry, values)
            service.add_http_connector(tx, database.cipher, visit.person, name, entry, edit.values["secret"])

        form = Form.posted(_NEW, visit.form)
        if await may_point_there(visit, form) and await form.save(services, work):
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
        def work(tx: Session, edit: Edit) -> None:
            secret = edit.values["secret"] or ("" if edit.values.get("forget_secret") else None)
            service.edit_http_connector(
                tx,
                database.cipher,
                visit.person,
                name,
                lambda entry: edited(entry, _entry_part(edit)),
                secret,
            )

        access = await known(visit, name)
        form = Form.posted(_fields(access), visit.form)
        if await may_point_there(visit, form, access.entry.url) and await form.save(services, work):
            return saved(f"/connectors/{name}")
        form.theirs.pop("url", None)
        return await show(request, visit, "connector", [name], form, access=access)

    @router.post("/{name}/remove")
    async def remove(visit: Admin, name: str) -> Response:
        await known(visit, name)
        with refused_as(409):
            await database.write(service.remove_http_connector, visit.person, name)
        return saved("/connectors")

    @router.post("/{name}/sign-in")
    async def sign_in(request: Request, visit: Admin, name: str) -> Response:
        if (access := await known(visit, name)).entry.oauth != "shared":
            raise HTTPException(409, "This connector has no shared sign-in.")
        return await connections.set_off(services, request, visit, access)

    @router.post("/{name}/sign-out")
    async def sign_out(visit: Admin, name: str) -> Response:
        with refused_as(404):
            await connections.sign_out_everyone(services, visit.person, name)
        return RedirectResponse(f"/connectors/{name}", 303)

    return router


def _fields(access: Access) -> list[Field]:
    has_a_secret = access.sealed_secret or access.entry.token_env or access.entry.client_secret_env
    return [*_ENTRY, _SECRET, *([_FORGET] if has_a_secret else [])]


def _entry_part(edit: Edit) -> Edit:
    """An empty address stays as it is. Without OAuth, its fields are hidden and count as empty."""
    values = {
        each.name: edit.values[each.name] for each in _ENTRY if each.name != "url" or edit.values["url"]
    }
    return Edit(
        values if values["oauth"] else values | {"client_id": None, "scopes": [], "issuer": None}, edit.seen
    )
