"""The list of agents, and an agent's behaviour and Slack settings."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from api.console.configuring import wording
from api.console.configuring.fields import Field, fields_of
from api.console.configuring.forms import Form, saved
from api.console.configuring.saving import agent_called, change_agent, workspace_of
from api.console.listing import refused_as
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.config.agents import find_agent, lock_workspace
from lockstitch.config.editing import BadValues, Edit, checked, edited
from lockstitch.config.models import Agent, AgentVersion
from lockstitch.config.schema import AgentEntry, Handle, Section
from lockstitch.config.store import list_agents
from lockstitch.features.agents.deleting import delete_agent, live_tasks, why_it_stays
from lockstitch.features.agents.service import create_agent, draft_entry, rename_agent
from lockstitch.identity.models import Person, Workspace
from lockstitch.services import Services


class _NewAgent(Section):
    handle: Handle


_NEW = fields_of(_NewAgent, wording.NEW_AGENT)
_RENAME = fields_of(_NewAgent, wording.RENAME)
_BEHAVIOUR = fields_of(AgentEntry, wording.BEHAVIOUR)
_AT_ONCE = fields_of(AgentEntry, wording.AT_ONCE)


@dataclass(frozen=True)
class AgentView:
    workspace: Workspace
    agent: Agent
    entry: AgentEntry
    published: AgentVersion | None

    @property
    def path(self) -> str:
        return f"/agents/{self.agent.handle}"


def load_agent(tx: Session, admin: Person, handle: str) -> AgentView:
    return _view(tx, admin, agent_called(tx, admin, handle))


async def agent_page(
    services: Services, visit: Visit, view: AgentView, tab: str, template: str, **context: Any
) -> Response:
    status = context["form"].status if "form" in context else context.pop("status", 200)
    return await page(services, visit, f"configuring/{template}.html", status, view=view, tab=tab, **context)


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    async def list_page(visit: Visit, form: Form) -> Response:
        views = await database.read(_all_views, visit.person)
        return await page(services, visit, "configuring/agents.html", form.status, views=views, form=form)

    @router.get("/agents")
    async def show_all(visit: Admin) -> Response:
        return await list_page(visit, Form.posted(_NEW, {}))

    @router.post("/agents")
    async def create(visit: Admin) -> Response:
        form = Form.posted(_NEW, visit.form)
        if await form.save(services, lambda tx, edit: _create(tx, visit.person, edit)):
            return saved(f"/agents/{visit.field('handle').strip()}")
        return await list_page(visit, form)

    async def save(visit: Visit, view: AgentView, fields: list[Field], tab: str) -> Response:
        def work(tx: Session, edit: Edit) -> None:
            change_agent(tx, visit.person, view.agent.handle, lambda entry: edited(entry, edit))

        if await (form := Form.posted(fields, visit.form)).save(services, work):
            return saved(view.path + tab)
        return await agent_page(services, visit, view, tab, "agent", form=form)

    @router.get("/agents/{handle}")
    async def show_behaviour(visit: Admin, handle: str, saved: bool = False) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        form = Form.showing(_behaviour(view), view.entry)
        return await agent_page(services, visit, view, "", "agent", form=form, saved=saved)

    @router.post("/agents/{handle}")
    async def save_behaviour(visit: Admin, handle: str) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        return await save(visit, view, _behaviour(view), "")

    @router.get("/agents/{handle}/slack")
    async def show_slack(visit: Admin, handle: str, saved: bool = False) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        form = Form.showing(_AT_ONCE, view.entry)
        return await agent_page(services, visit, view, "/slack", "agent", form=form, saved=saved)

    @router.post("/agents/{handle}/slack")
    async def save_slack(visit: Admin, handle: str) -> Response:
        return await save(visit, await database.read(load_agent, visit.person, handle), _AT_ONCE, "/slack")

    async def manage_page(visit: Visit, view: AgentView, form: Form, saved: bool = False) -> Response:
        obstacle = await database.read(why_it_stays, view.workspace, view.agent)
        context = {"obstacle": obstacle, "tasks": len(await database.read(live_tasks, view.agent))}
        return await agent_page(services, visit, view, "/manage", "manage", form=form, saved=saved, **context)

    @router.get("/agents/{handle}/manage")
    async def show_manage(visit: Admin, handle: str, saved: bool = False) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        return await manage_page(visit, view, Form.posted(_RENAME, {"handle": handle}), saved)

    @router.post("/agents/{handle}/delete")
    async def delete(visit: Admin, handle: str) -> Response:
        await database.read(agent_called, visit.person, handle)
        with refused_as(409):
            await services.workflow_client.commit(delete_agent, visit.person, handle)
        return RedirectResponse("/agents", 303)

    @router.post("/agents/{handle}/rename")
    async def rename(visit: Admin, handle: str) -> Response:
        view, form = await database.read(load_agent, visit.person, handle), Form.posted(_RENAME, visit.form)
        if await form.save(services, lambda tx, edit: _rename(tx, visit.person, handle, edit)):
            return saved(f"/agents/{visit.field('handle').strip()}/manage")
        return await manage_page(visit, view, form)

    return router


def _behaviour(view: AgentView) -> list[Field]:
    # The stored order is kept, so that an untouched list does not count as changed.
    names = [*view.entry.connectors, *sorted(view.workspace.connectors)]
    return [each.offering(names) if each.name == "connectors" else each for each in _BEHAVIOUR]


def _view(tx: Session, admin: Person, agent: Agent) -> AgentView:
    published = tx.get_one(AgentVersion, agent.published_id) if agent.published_id else None
    return AgentView(workspace_of(tx, admin), agent, draft_entry(tx, agent), published)


def _all_views(tx: Session, admin: Person) -> list[AgentView]:
    return [_view(tx, admin, agent) for agent in list_agents(tx, admin.workspace_id)]


def _create(tx: Session, admin: Person, edit: Edit) -> None:
    create_agent(tx, admin.workspace_id, _free_handle(tx, admin, edit), {}, (), admin)


def _rename(tx: Session, admin: Person, handle: str, edit: Edit) -> None:
    if edit.values["handle"] != handle:
        rename_agent(tx, admin.workspace_id, handle, _free_handle(tx, admin, edit), admin)


def _free_handle(tx: Session, admin: Person, edit: Edit) -> str:
    handle = checked(_NewAgent, edit.values).handle
    lock_workspace(tx, admin.workspace_id)
    if find_agent(tx, admin.workspace_id, handle):
        raise BadValues({"handle": "another agent has that handle"})
    return handle
