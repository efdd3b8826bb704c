"""The list of agents, and an agent's tabs for its behaviour, its access, and renaming or deleting it."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from api.console.configuring.fields import Field, fields_of, offering
from api.console.configuring.forms import Form, saved
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.config.declaring import Section, setting
from lockstitch.config.schema import AgentDefinition, AgentEntry
from lockstitch.features.agents import operations
from lockstitch.features.agents.deleting import why_it_stays
from lockstitch.features.agents.queries import AgentView, agent_view, agent_views
from lockstitch.features.schedules.upkeep import tasks_of_agent
from lockstitch.services import Services


class _New(Section):
    handle: str = setting(..., "Handle", unset="such as support")
    """People summon the agent by this word, after the app's name. It begins as a draft."""


class _Renamed(Section):
    handle: str = setting(..., "Handle")
    """Its threads, tasks, channels and webhooks stay its own."""


_NEW, _RENAME, _BEHAVIOUR = fields_of(_New), fields_of(_Renamed), fields_of(AgentDefinition)
_ACCESS = fields_of(AgentEntry, "slack", "default", "channels", "approvers", "backup_approvers")


async def load_agent(services: Services, visit: Visit, handle: str) -> AgentView:
    return await services.database.read(agent_view, visit.person.workspace_id, handle)


async def agent_page(
    services: Services, visit: Visit, view: AgentView, tab: str, template: str, **context: Any
) -> Response:
    status = context["form"].status if "form" in context else context.pop("status", 200)
    return await page(services, visit, f"configuring/{template}.html", status, view=view, tab=tab, **context)


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    async def list_page(visit: Visit, form: Form) -> Response:
        views = await database.read(agent_views, visit.person.workspace_id)
        return await page(services, visit, "configuring/agents.html", form.status, views=views, form=form)

    @router.get("/agents")
    async def show_all(visit: Admin) -> Response:
        return await list_page(visit, Form.posted(_NEW, {}))

    @router.post("/agents")
    async def create(visit: Admin) -> Response:
        form = Form.posted(_NEW, visit.form)
        if made := await form.submit(lambda values: visit.run(operations.create_agent, **values)):
            return saved(f"/agents/{made.agent.handle}")
        return await list_page(visit, form)

    async def show(visit: Visit, handle: str, tab: str, saved: bool) -> Response:
        view = await load_agent(services, visit, handle)
        form = Form.showing(_fields(view, tab), view.entry)
        return await agent_page(services, visit, view, tab, "agent", form=form, saved=saved)

    async def save(visit: Visit, handle: str, tab: str) -> Response:
        view = await load_agent(services, visit, handle)
        form = Form.posted(_fields(view, tab), visit.form)
        if await form.save(visit, operations.edit_agent, handle=handle):
            return saved(view.path + tab)
        return await agent_page(services, visit, view, tab, "agent", form=form)

    @router.get("/agents/{handle}")
    async def show_behaviour(visit: Admin, handle: str, saved: bool = False) -> Response:
        return await show(visit, handle, "", saved)

    @router.post("/agents/{handle}")
    async def save_behaviour(visit: Admin, handle: str) -> Response:
        return await save(visit, handle, "")

    @router.get("/agents/{handle}/slack")
    async def show_access(visit: Admin, handle: str, saved: bool = False) -> Response:
        return await show(visit, handle, "/slack", saved)

    @router.post("/agents/{handle}/slack")
    async def save_access(visit: Admin, handle: str) -> Response:
        return await save(visit, handle, "/slack")

    async def manage_page(visit: Visit, view: AgentView, form: Form, saved: bool = False) -> Response:
        obstacle = await database.read(why_it_stays, view.workspace, view.agent)
        context = {"obstacle": obstacle, "tasks": len(await database.read(tasks_of_agent, view.agent.id))}
        return await agent_page(services, visit, view, "/manage", "manage", form=form, saved=saved, **context)

    @router.get("/agents/{handle}/manage")
    async def show_manage(visit: Admin, handle: str, saved: bool = False) -> Response:
        view = await load_agent(services, visit, handle)
        return await manage_page(visit, view, Form.posted(_RENAME, {"handle": handle}), saved)

    @router.post("/agents/{handle}/delete")
    async def delete(visit: Admin, handle: str) -> Response:
        await load_agent(services, visit, handle)
        await visit.run(operations.delete_agent, handle=handle)
        return RedirectResponse("/agents", 303)

    @router.post("/agents/{handle}/rename")
    async def rename(visit: Admin, handle: str) -> Response:
        view, form = await load_agent(services, visit, handle), Form.posted(_RENAME, visit.form)
        if (new_handle := visit.field("handle").strip()) == handle or await form.submit(
            lambda values: visit.run(operations.rename_agent, handle=handle, new_handle=values["handle"])
        ):
            return saved(f"/agents/{new_handle}/manage")
        return await manage_page(visit, view, form)

    return router


def _fields(view: AgentView, tab: str) -> list[Field]:
    # The stored order is kept, so that an untouched list does not count as changed.
    connectors = [*view.entry.connectors, *sorted(view.workspace.connectors)]
    return _ACCESS if tab else offering(_BEHAVIOUR, "connectors", connectors)
