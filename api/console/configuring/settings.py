"""The workspace's settings and its pause."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from api.console.configuring.fields import Field, fields_of
from api.console.configuring.forms import Form, form_route, saved_at
from api.console.pages import page
from api.console.visit import Admin
from lockstitch.config.declaring import Topic
from lockstitch.config.settings import (
    MODELS,
    declared_settings,
    keys_by_topic,
    refused_settings,
    settings_type,
)
from lockstitch.config.store import load_settings, load_workspace
from lockstitch.features.configuration import operations
from lockstitch.services import Services


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database
    # The settings of models are on the page that lists those.
    topics = {topic.name: topic for topic in keys_by_topic() if topic != MODELS}

    @router.get("/settings")
    async def overview(visit: Admin) -> Response:
        workspace = await database.read(load_workspace, visit.person.workspace_id)
        return await page(
            services, visit, "configuring/settings.html", 200, workspace=workspace, topics=topics
        )

    @router.post("/settings/pause")
    async def pause(visit: Admin) -> Response:
        await visit.run(operations.set_pause, paused=bool(visit.field("paused")))
        return RedirectResponse("/settings", 303)

    @form_route(router, "/settings/{name}")
    async def edit(request: Request, visit: Admin, name: str, saved: bool = False) -> Response:
        if not (topic := topics.get(name)):
            raise HTTPException(404, "There is no such group of settings.")
        stored = await database.read(load_settings, visit.person.workspace_id)
        form = Form.of(request, settings_fields(topic), declared_settings(stored))
        if await form.save(operations.edit_settings):
            return saved_at(f"/settings/{name}")
        for key, why in refused_settings(stored).items():
            form.errors.setdefault(key, f"The stored value is no longer valid ({why}). Save to replace it.")
        defaults = Form.showing(form.fields, settings_type()()).typed
        context = {"topic": topic, "defaults": defaults, "saved": saved, "form": form}
        return await page(services, visit, "configuring/setting_group.html", form.status, **context)

    return router


def settings_fields(topic: Topic) -> list[Field]:
    return fields_of(settings_type(), *keys_by_topic()[topic])
