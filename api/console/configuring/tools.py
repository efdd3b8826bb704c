"""The tab that lists an agent's tools, and sets how each is approved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Request, Response

from api.console.configuring.agents import NamedAgent, agent_page
from api.console.configuring.connector_states import ConnectorStates
from api.console.configuring.fields import fields_of
from api.console.configuring.forms import Form, form_route, saved_at
from api.console.visit import Admin, Visit
from lockstitch.config.schema import ToolSettings
from lockstitch.features.agents import operations
from lockstitch.features.agents.queries import AgentView, last_failures
from lockstitch.features.projects.service import projects_by_name
from lockstitch.features.skills.service import shared_skills
from lockstitch.services import Services
from lockstitch.storage.volumes.manifest import manifest_of, tool_name
from lockstitch.storage.volumes.models import Volume
from lockstitch.wiring import TOOLS

TOOL_FIELDS = fields_of(
    ToolSettings,
    *("enabled", "approval", "effect", "two_approvers", "not_requester", "approve_for_thread"),
    *("route.channel", "route.approvers"),
)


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
        projects = await database.read(projects_by_name, view.workspace.id)
        skills = await database.read(shared_skills, view.workspace.id)
        groups += _bundled("Project", projects, view.entry.projects)
        groups += _bundled("Skill", skills, view.entry.skills or [])
        groups.append(_Group("Built in", dict(sorted((tool.name, tool.description) for tool in TOOLS))))
        listed = {name for group in groups for name in group.tools}
        rest = {name: "" for name in view.entry.tools if name not in listed}
        return groups + ([_Group("Set, but not on offer just now", rest)] if rest else [])

    @router.get("/agents/{handle}/tools")
    async def show_all(visit: Admin, view: NamedAgent) -> Response:
        groups, failures = await groups_of(visit, view), await database.read(last_failures, view.agent)
        return await agent_page(services, visit, view, "/tools", "tools", groups=groups, failures=failures)

    @form_route(router, "/agents/{handle}/tools/{name}")
    async def edit(
        request: Request, visit: Admin, view: NamedAgent, name: str, saved: bool = False
    ) -> Response:
        form = Form.of(request, TOOL_FIELDS, view.entry.settings_for(name))
        is_a_name = re.fullmatch(r"[\w-]{1,64}", name, re.ASCII)
        if is_a_name and await form.save(operations.edit_tool, handle=view.agent.handle, tool=name):
            return saved_at(f"{view.path}/tools/{name}")
        known = {tool: about for group in await groups_of(visit, view) for tool, about in group.tools.items()}
        # A connector that is down does not list its tools, which can be set all the same.
        if name not in known and not (is_a_name and name.partition("__")[0] in view.entry.connectors):
            raise HTTPException(404, "This agent has no such tool.")
        failure = (await database.read(last_failures, view.agent)).get(name)
        context = {"name": name, "about": known.get(name, ""), "failure": failure, "saved": saved}
        return await agent_page(services, visit, view, "/tools", "tool", form=form, **context)

    return router


def _bundled(kind: str, volumes: Mapping[str, Volume | None], names: list[str]) -> list[_Group]:
    """Lists the tools that these projects or skills declare."""
    return [
        _Group(
            f"{kind} {bundle}", {tool_name(bundle, name): each.description for name, each in tools.items()}
        )
        for bundle, volume in volumes.items()
        if bundle in names and volume and (tools := manifest_of(volume).tools)
    ]
