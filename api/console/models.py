"""The list of models with their settings, and a model's page."""

import asyncio
from collections.abc import Sequence
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Response
from sqlalchemy.orm import Session

from api.console.configuring import wording
from api.console.configuring.fields import fields_of
from api.console.configuring.forms import Form, saved
from api.console.configuring.saving import change_entry, change_settings, listed_model, workspace_of
from api.console.configuring.setting_groups import MODEL_SETTINGS
from api.console.model_choice import load_choice
from api.console.pages import page
from api.console.visit import Admin, SignedIn, Visit
from lockstitch.agent.llm.chat_models import Unusable, display_name
from lockstitch.agent.llm.tour import TOUR_ID
from lockstitch.agent.tools.odd_tools import tools_refused_by
from lockstitch.billing.pricing import Prices
from lockstitch.config.confinement import environment_for
from lockstitch.config.editing import Edit, checked, fingerprint
from lockstitch.config.model_list import meets_policy, model_list
from lockstitch.config.schema import AUTO, ModelEntry, ModelId, Section, Settings
from lockstitch.config.store import model_entry, settings_of
from lockstitch.identity.models import Workspace
from lockstitch.services import Services
from lockstitch.surfaces.web.answer_log import has_used_model


class _NewModel(Section):
    model: ModelId


_NEW = fields_of(_NewModel, wording.NEW_MODEL)
_ALLOW = Edit({"allowed": True}, seen={"allowed": fingerprint(False)})
_ENTRY = fields_of(ModelEntry, wording.MODEL)
_SETTINGS = fields_of(Settings, MODEL_SETTINGS)


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    async def list_page(
        visit: Visit, form: Form | None = None, adding: Form | None = None, saved: bool = False
    ) -> Response:
        workspace = await database.read(workspace_of, visit.person)
        form = form or Form.showing(_SETTINGS, settings_of(workspace))
        adding = adding or Form.posted(_NEW, {})
        return await page(
            services,
            visit,
            "configuring/models.html",
            max(form.status, adding.status),
            form=form,
            adding=adding,
            models=await asyncio.to_thread(_rows, services, workspace),
            host_model=environment_for(workspace, services.environment).model or workspace.host_model,
            saved=saved,
        )

    @router.get("/models")
    async def show_all(visit: Admin, saved: bool = False) -> Response:
        return await list_page(visit, saved=saved)

    @router.post("/models")
    async def save_settings(visit: Admin) -> Response:
        form = Form.posted(_SETTINGS, visit.form)
        if await form.save(services, lambda tx, edit: change_settings(tx, visit.person, edit)):
            return saved("/models")
        return await list_page(visit, form)

    # No model's id is a bare word.
    @router.post("/models/new")
    async def add(visit: Admin) -> Response:
        def work(tx: Session, edit: Edit) -> None:
            change_entry(tx, visit.person, "models", checked(_NewModel, edit.values).model, _ALLOW)

        if await (adding := Form.posted(_NEW, visit.form)).save(services, work):
            return saved(f"/models/{quote(visit.field('model').strip(), safe='')}")
        return await list_page(visit, adding=adding)

    async def model_page(visit: Visit, model_id: str, form: Form | None, saved: bool = False) -> Response:
        choice = await database.read(load_choice, services, visit.person)
        workspace = choice.workspace
        if model_id not in (TOUR_ID, choice.model_id, *_named(workspace)) and not (
            model_id.isprintable() and await database.read(has_used_model, workspace.id, model_id)
        ):
            raise HTTPException(404, "No model of that name is set up here, or has answered here.")
        entry = model_entry(workspace, model_id)
        form = form or Form.showing(_ENTRY, listed_model(workspace, model_id))
        try:
            model = await services.runtime.models.open(workspace, model_id)
        except Unusable:
            model = None
        return await page(
            services,
            visit,
            "model.html",
            form.status,
            model_id=model_id,
            name=await asyncio.to_thread(display_name, model_id, entry),
            entry=entry,
            prices=await asyncio.to_thread(
                _per_million_tokens, services.runtime.models.prices(workspace, model_id)
            ),
            window=(model or entry).context_window,
            longest_reply=(model or entry).max_output_tokens,
            refused_tools=visit.person.is_admin
            and await database.read(tools_refused_by, workspace.id, model_id),
            is_default=model_id == choice.model_id,
            is_stored=model_id in workspace.models,
            form=form,
            saved=saved,
        )

    @router.get("/models/{model_id:path}")
    async def show(visit: SignedIn, model_id: str, saved: bool = False) -> Response:
        return await model_page(visit, model_id, None, saved)

    @router.post("/models/{model_id:path}")
    async def save(visit: Admin, model_id: str) -> Response:
        def work(tx: Session, edit: Edit) -> None:
            change_entry(tx, visit.person, "models", model_id, None if visit.field("remove") else edit)

        form = Form.posted(_ENTRY, visit.form)
        if model_id.isprintable() and await form.save(services, work):
            return saved("/models")
        return await model_page(visit, model_id, form)

    return router


def _named(workspace: Workspace) -> list[str]:
    settings, models = settings_of(workspace), model_list(workspace)
    in_settings = [
        settings.default_model,
        settings.fast_model,
        settings.image_model,
        *settings.fallback_models,
    ]
    named = dict.fromkeys([*models.allowed, *models.barred, *in_settings])
    return [each for each in named if each and each != AUTO]


def _rows(services: Services, workspace: Workspace) -> list[dict[str, object]]:
    settings, models, allowed = settings_of(workspace), services.runtime.models, model_list(workspace).allowed
    roles: dict[str, Sequence[str | None]] = {
        "Default": [models.default_id(workspace)],
        "Fallback": settings.fallback_models,
        "Fast": [settings.fast_model],
        "Images": [settings.image_model],
    }
    return [
        {
            "id": each,
            "name": display_name(each, model_entry(workspace, each)),
            "prices": _per_million_tokens(models.prices(workspace, each)),
            "roles": [role for role, holders in roles.items() if each in holders],
            "is_allowed": each in allowed,
            "meets_policy": meets_policy(settings, each),
            "is_set_up": models.connection(workspace, each).is_set_up,
            "key_variable": models.connection(workspace, each).key_variable,
        }
        for each in _named(workspace)
    ]


def _per_million_tokens(prices: Prices) -> list[str] | None:
    """For input and for output."""
    amounts = prices.usd_per_million_tokens
    return [f"${usd:,.4f}".removesuffix("0").removesuffix("0") for usd in amounts] if amounts else None
