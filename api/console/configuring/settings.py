"""The workspace's settings and its pause."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from api.console.configuring.fields import Field, fields_of
from api.console.configuring.forms import Form, saved
from api.console.configuring.saving import change_settings, workspace_of
from api.console.configuring.setting_groups import GROUPS
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.config.schema import Settings
from lockstitch.config.store import settings_of
from lockstitch.conversations.pausing import set_paused
from lockstitch.services import Services


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    @router.get("/settings")
    async def overview(visit: Admin) -> Response:
        workspace = await database.read(workspace_of, visit.person)
        context = {"workspace": workspace, "groups": GROUPS}
        return await page(services, visit, "configuring/settings.html", 200, **context)

    @router.post("/settings/pause")
    async def pause(visit: Admin) -> Response:
        admin = visit.person
        await services.workflow_client.commit(
            set_paused, admin.workspace_id, bool(visit.field("paused")), admin
        )
        return RedirectResponse("/settings", 303)

    async def group_page(visit: Visit, name: str, form: Form, saved: bool = False) -> Response:
        defaults = Form.showing(form.fields, Settings()).typed
        context = {"group": GROUPS[name], "name": name, "defaults": defaults, "saved": saved}
        return await page(
            services, visit, "configuring/setting_group.html", form.status, form=form, **context
        )

    @router.get("/settings/{name}")
    async def show(visit: Admin, name: str, saved: bool = False) -> Response:
        settings = settings_of(await database.read(workspace_of, visit.person))
        return await group_page(visit, name, Form.showing(_fields(name), settings), saved)

    @router.post("/settings/{name}")
    async def save(visit: Admin, name: str) -> Response:
        form = Form.posted(_fields(name), visit.form)
        if await form.save(services, lambda tx, edit: change_settings(tx, visit.person, edit)):
            return saved(f"/settings/{name}")
        return await group_page(visit, name, form)

    return router


def _fields(name: str) -> list[Field]:
    if name not in GROUPS:
        raise HTTPException(404, "There is no such group of settings.")
    return fields_of(Settings, GROUPS[name].wording)
