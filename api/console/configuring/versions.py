"""What publishing an agent's draft, or an earlier version, would change; and doing it."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from api.console.configuring.agents import agent_page, load_agent
from api.console.configuring.differences import differences
from api.console.configuring.forms import saved
from api.console.configuring.saving import agent_called
from api.console.visit import Admin, Visit
from lockstitch.config.agents import lock_workspace
from lockstitch.config.models import Agent, AgentVersion
from lockstitch.config.store import version_in_use
from lockstitch.errors import LockstitchError
from lockstitch.features.agents.service import publish_agent
from lockstitch.identity.models import Person
from lockstitch.services import Services

_A_PAGE = 20
Number = Annotated[int | None, Query(ge=1, lt=2**31)]


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    async def versions_page(
        visit: Visit, handle: str, number: int | None, before: int | None, **context: object
    ) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        chosen, versions = await database.read(_load, view.agent, number, before)
        live = view.published.definition if view.published else {}
        return await agent_page(
            services,
            visit,
            view,
            "/versions",
            "versions",
            chosen=chosen,
            changes=await asyncio.to_thread(differences, live, chosen.definition),
            seen=_state(view.agent, chosen),
            versions=versions[:_A_PAGE],
            older=versions[_A_PAGE - 1].number if versions[_A_PAGE:] else None,
            **context,
        )

    @router.get("/agents/{handle}/versions")
    async def show(
        visit: Admin, handle: str, number: Number = None, before: Number = None, saved: bool = False
    ) -> Response:
        return await versions_page(visit, handle, number, before, saved=saved)

    @router.post("/agents/{handle}/versions")
    async def publish(visit: Admin, handle: str, number: Number = None) -> Response:
        try:
            await services.workflow_client.commit(_publish, visit.person, handle, number, visit.field("seen"))
        except LockstitchError as refusal:
            return await versions_page(visit, handle, number, None, status=409, problem=str(refusal))
        return saved(f"/agents/{handle}/versions")

    return router


def _state(agent: Agent, chosen: AgentVersion) -> str:
    """A version never changes, and each save of a draft makes a new one."""
    return f"{agent.published_id}-{chosen.id}"


def _chosen(tx: Session, agent: Agent, number: int | None) -> AgentVersion:
    if number is None:
        return version_in_use(tx, agent.id, is_test=True)
    if not (version := tx.scalar(select(AgentVersion).filter_by(agent_id=agent.id, number=number))):
        raise HTTPException(404, f"{agent.handle} has no version {number}.")
    return version


def _load(
    tx: Session, agent: Agent, number: int | None, before: int | None
) -> tuple[AgentVersion, list[AgentVersion]]:
    earlier = (
        select(AgentVersion).filter_by(agent_id=agent.id).where(AgentVersion.number < (before or 2**31 - 1))
    )
    newest = earlier.order_by(AgentVersion.number.desc()).limit(_A_PAGE + 1)
    return _chosen(tx, agent, number), list(tx.scalars(newest))


def _publish(tx: Session, admin: Person, handle: str, number: int | None, seen: str) -> None:
    lock_workspace(tx, admin.workspace_id)
    agent = agent_called(tx, admin, handle)
    if seen != _state(agent, _chosen(tx, agent, number)):
        raise LockstitchError(
            "Nothing was published, as the agent has changed since you looked. This is how it stands now."
        )
    publish_agent(tx, admin.workspace_id, handle, number, admin)
