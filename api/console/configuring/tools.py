"""An agent's tools, and how each is approved."""

import re
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from api.console.configuring import wording
from api.console.configuring.agents import AgentView, agent_page, load_agent
from api.console.configuring.connector_states import ConnectorStates
from api.console.configuring.fields import fields_of
from api.console.configuring.forms import Form, saved
from api.console.configuring.saving import change_agent
from api.console.visit import Admin, Visit
from lockstitch.approvals.models import Card, CardState, HumanRequest
from lockstitch.config.editing import Edit, edited
from lockstitch.config.models import Agent
from lockstitch.config.schema import AgentEntry, ToolSettings
from lockstitch.conversations.models import Conversation
from lockstitch.features.skills.models import Skill
from lockstitch.services import Services
from lockstitch.storage.volumes.manifest import manifest_of, tool_name
from lockstitch.storage.volumes.models import Volume
from lockstitch.wiring import TOOLS

_FIELDS = fields_of(ToolSettings, wording.TOOL)


@dataclass(frozen=True)
class _Group:
    title: str
    # Descriptions by name.
    tools: dict[str, str]
    problem: str = ""


def routes(services: Services, states: ConnectorStates) -> APIRouter:
    router, database = APIRouter(), services.database

    async def groups_of(visit: Visit, view: AgentView) -> list[_Group]:
        groups = []
        for state in await states.of(visit.person, view.entry.connectors):
            problem = f"It cannot be used: {state.problem}." if state.problem else ""
            starting = "" if state.checked_at else "It is still starting. Reload in a moment."
            if state.access.lacks_a_grant:
                starting = "Sign in to it, under Connectors, to see its tools."
            groups.append(_Group(f"Connector {state.name}", state.tools, problem or starting))
        groups += await database.read(_bundled, view)
        groups.append(_Group("Built in", dict(sorted((tool.name, tool.description) for tool in TOOLS))))
        listed = {name for group in groups for name in group.tools}
        rest = {name: "" for name in view.entry.tools if name not in listed}
        return groups + ([_Group("Set, but not on offer just now", rest)] if rest else [])

    async def tool_page(
        visit: Visit, view: AgentView, name: str, form: Form, saved: bool = False
    ) -> Response:
        known = {tool: about for group in await groups_of(visit, view) for tool, about in group.tools.items()}
        # A connector that is down does not list its tools, which can be set all the same.
        is_a_connectors = name.partition("__")[0] in view.entry.connectors
        if name not in known and not (is_a_connectors and _is_a_name(name)):
            raise HTTPException(404, "This agent has no such tool.")
        failure = (await database.read(_last_failures, view.agent)).get(name)
        context = {"name": name, "about": known.get(name, ""), "failure": failure, "saved": saved}
        return await agent_page(services, visit, view, "/tools", "tool", form=form, **context)

    @router.get("/agents/{handle}/tools")
    async def show_all(visit: Admin, handle: str) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        groups, failures = await groups_of(visit, view), await database.read(_last_failures, view.agent)
        return await agent_page(services, visit, view, "/tools", "tools", groups=groups, failures=failures)

    @router.get("/agents/{handle}/tools/{name}")
    async def show(visit: Admin, handle: str, name: str, saved: bool = False) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        return await tool_page(visit, view, name, Form.showing(_FIELDS, view.entry.settings_for(name)), saved)

    @router.post("/agents/{handle}/tools/{name}")
    async def save(visit: Admin, handle: str, name: str) -> Response:
        def work(tx: Session, edit: Edit) -> None:
            change_agent(tx, visit.person, handle, lambda entry: _with_tool(entry, name, edit))

        view = await database.read(load_agent, visit.person, handle)
        form = Form.posted(_FIELDS, visit.form)
        if _is_a_name(name) and await form.save(services, work):
            return saved(f"{view.path}/tools/{name}")
        return await tool_page(visit, view, name, form)

    return router


def _is_a_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII))


def _with_tool(entry: AgentEntry, name: str, edit: Edit) -> AgentEntry:
    tools = entry.tools | {name: edited(entry.settings_for(name), edit)}
    if tools[name] == ToolSettings():
        del tools[name]
    return entry.model_copy(update={"tools": tools})


def _bundled(tx: Session, view: AgentView) -> list[_Group]:
    ours = Volume.workspace_id == view.workspace.id
    projects = select(Volume.project, Volume).where(ours, Volume.project.in_(view.entry.projects))
    skills = select(Skill.name, Volume).join(Volume, Volume.skill_id == Skill.id)
    skills = skills.where(ours, Skill.is_shared, Skill.name.in_(view.entry.skills or []))
    return [
        _Group(
            f"{kind} {bundle}",
            {tool_name(bundle or "", name): each.description for name, each in tools.items()},
        )
        for kind, rows in (("Project", tx.execute(projects).all()), ("Skill", tx.execute(skills).all()))
        for bundle, volume in rows
        if (tools := manifest_of(volume).tools)
    ]


def _last_failures(tx: Session, agent: Agent) -> dict[str, Card]:
    """Each tool's newest card that could not be delivered."""
    rank = func.row_number().over(partition_by=HumanRequest.tool, order_by=Card.failed_at.desc())
    failed = (
        select(HumanRequest.tool, Card.id, rank.label("rank"))
        .join_from(Card, HumanRequest)
        .join(Conversation, Conversation.id == HumanRequest.conversation_id)
        .where(Card.state == CardState.FAILED, Conversation.agent_id == agent.id)
        .subquery()
    )
    newest = select(failed.c.tool, Card).join(failed, failed.c.id == Card.id).where(failed.c.rank == 1)
    return dict(tx.execute(newest).all())
