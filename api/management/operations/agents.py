"""Agents, their drafts and their versions."""

from collections.abc import Callable
from typing import Any

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session
from starlette.exceptions import HTTPException

from api.management import results
from api.management.operation import (
    Arguments,
    Caller,
    Id,
    PagedById,
    PagedByName,
    operation,
    page_by_name,
    page_of,
)
from lockstitch.config import store
from lockstitch.config.agents import find_agent
from lockstitch.config.models import Agent, AgentVersion
from lockstitch.config.schema import AgentEntry
from lockstitch.db.records import Record, time_record
from lockstitch.features.agents import deleting, service
from lockstitch.identity.token_models import Scope
from lockstitch.wiring import TOOLS

TOOL_NAMES = [tool.name for tool in TOOLS]
_KEYS = "As under [agents.HANDLE] in a config file: " + ", ".join(AgentEntry.model_fields) + "."


class OneAgent(Arguments):
    handle: str = Field(max_length=32, examples=["assistant"])


class NewAgent(Arguments):
    handle: str = Field(max_length=32, examples=["research"])
    values: dict[str, Any] = Field(default={}, description=_KEYS, examples=[{"instructions": "Be brief."}])


class Edit(OneAgent):
    values: dict[str, Any] = Field(default={}, description=f"{_KEYS} Objects are merged.")
    unset: list[str] = Field(
        default=[], max_length=100, description="Dotted keys to return to their defaults."
    )


class Versions(OneAgent, PagedById):
    pass


class Publication(OneAgent):
    version: Id | None = Field(default=None, description="An earlier version, in place of the draft.")


def named_agent(tx: Session, caller: Caller, handle: str) -> Agent:
    if not (agent := find_agent(tx, caller.person.workspace_id, handle)):
        raise HTTPException(404, "There is no agent with that handle.")
    return agent


async def change_agent(
    caller: Caller, handle: str, work: Callable[[Session, int], list[str]], *, is_new: bool = False
) -> Record:
    def change(tx: Session) -> Record:
        if not is_new:
            named_agent(tx, caller, handle)
        changes, agent = work(tx, caller.person.workspace_id), named_agent(tx, caller, handle)
        return {"changes": changes, "agent": service.agent_record(tx, agent)}

    return await caller.services.workflow_client.commit(change)


async def edit_draft(caller: Caller, handle: str, values: dict[str, Any], unset: list[str]) -> Record:
    return await change_agent(
        caller,
        handle,
        lambda tx, ours: service.edit_agent(tx, ours, handle, values, unset, TOOL_NAMES, caller.person),
    )


@operation("GET /agents", results.Page[results.AgentSummary], Scope.READ, Scope.MANAGE, Scope.CHAT)
async def list_agents(caller: Caller, given: PagedByName) -> Record:
    """List the agents. Only admins see unpublished ones."""
    records = [
        {"handle": agent.handle, "default": agent.is_default, "published": agent.published_id is not None}
        for agent in await caller.services.database.read(store.list_agents, caller.person.workspace_id)
        if agent.published_id or caller.person.is_admin
    ]
    return page_by_name(records, given, "handle")


@operation("POST /agents", results.AgentChanges, Scope.MANAGE, for_admins=True)
async def create_agent(caller: Caller, given: NewAgent) -> Record:
    """Make an agent, as a draft."""
    return await change_agent(
        caller,
        given.handle,
        lambda tx, ours: service.create_agent(
            tx, ours, given.handle, given.values, TOOL_NAMES, caller.person
        ),
        is_new=True,
    )


@operation("GET /agents/{handle}", results.Agent, Scope.READ, Scope.MANAGE, for_admins=True)
async def get_agent(caller: Caller, given: OneAgent) -> Record:
    """Read an agent's published version and its draft."""
    return await caller.services.database.read(
        lambda tx: service.agent_record(tx, named_agent(tx, caller, given.handle))
    )


@operation("PATCH /agents/{handle}", results.AgentChanges, Scope.MANAGE, for_admins=True)
async def edit_agent(caller: Caller, given: Edit) -> Record:
    """Change an agent's draft. Approvers, channels, default and slack apply at once."""
    return await edit_draft(caller, given.handle, given.values, given.unset)


@operation(
    "GET /agents/{handle}/versions", results.Page[results.Version], Scope.READ, Scope.MANAGE, for_admins=True
)
async def list_versions(caller: Caller, given: Versions) -> Record:
    """List an agent's published versions, the newest first."""

    def read(tx: Session) -> list[Record]:
        query = select(AgentVersion).filter_by(agent_id=named_agent(tx, caller, given.handle).id)
        query = query.where(AgentVersion.number < given.cursor if given.cursor else AgentVersion.number > 0)
        return [
            {
                "number": each.number,
                "published_at": time_record(each.created_at),
                "definition": each.definition,
            }
            for each in tx.scalars(query.order_by(AgentVersion.number.desc()).limit(given.limit + 1))
        ]

    return page_of(await caller.services.database.read(read), given.limit, "number")


@operation("POST /agents/{handle}/publish", results.AgentChanges, Scope.MANAGE, for_admins=True)
async def publish_agent(caller: Caller, given: Publication) -> Record:
    """Publish the draft, or an earlier version again. Running answers stop and waiting approvals expire."""
    return await change_agent(
        caller,
        given.handle,
        lambda tx, ours: service.publish_agent(tx, ours, given.handle, given.version, caller.person),
    )


@operation("DELETE /agents/{handle}", results.Changes, Scope.MANAGE, for_admins=True)
async def delete_agent(caller: Caller, given: OneAgent) -> Record:
    """Delete an agent for good, with its scheduled tasks. Its running answers stop."""

    def delete(tx: Session) -> list[str]:
        return deleting.delete_agent(tx, caller.person, named_agent(tx, caller, given.handle).handle)

    return {"changes": await caller.services.workflow_client.commit(delete)}
