"""Settings, models and agents in the database."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lockstitch.config.schema import (
    AgentDefinition,
    ApprovalRights,
    ConfigFile,
    ConnectorEntry,
    ModelEntry,
    Settings,
    WebhookEntry,
)
from lockstitch.db.workspace_tables import Agent, AgentVersion, Workspace
from lockstitch.errors import LockstitchError

_NAMED_ENTRIES = ("models", "connectors", "webhooks")


def settings_of(workspace: Workspace) -> Settings:
    return Settings.model_validate(workspace.settings)


def model_entry(workspace: Workspace, model_id: str) -> ModelEntry:
    return ModelEntry.model_validate(workspace.models.get(model_id, {}))


def connectors_of(workspace: Workspace) -> dict[str, ConnectorEntry]:
    return {name: ConnectorEntry.model_validate(entry) for name, entry in workspace.connectors.items()}


def webhook_of(workspace: Workspace, name: str) -> WebhookEntry | None:
    return WebhookEntry.model_validate(workspace.webhooks[name]) if name in workspace.webhooks else None


def approval_rights_of(agent: Agent) -> ApprovalRights:
    return ApprovalRights.model_validate(agent.approval_rights)


def definition_of(version: AgentVersion) -> AgentDefinition:
    return AgentDefinition.model_validate(version.definition)


def list_agents(tx: Session, workspace_id: int) -> list[Agent]:
    """The default agent comes first."""
    query = select(Agent).where(Agent.workspace_id == workspace_id)
    return list(tx.scalars(query.order_by(Agent.is_default.desc(), Agent.handle)))


def published_version(tx: Session, agent_id: int) -> AgentVersion:
    query = select(AgentVersion).where(AgentVersion.agent_id == agent_id)
    return tx.scalars(query.order_by(AgentVersion.number.desc()).limit(1)).one()


def published_agents(tx: Session, workspace_id: int) -> dict[str, AgentDefinition]:
    return {
        agent.handle: definition_of(published_version(tx, agent.id))
        for agent in list_agents(tx, workspace_id)
    }


def apply_config(tx: Session, workspace_id: int, config: ConfigFile) -> list[str]:
    """Store what differs, and say what changed. Sections and agents that the file omits are left alone."""
    workspace = tx.get_one(Workspace, workspace_id, with_for_update={"key_share": True})
    changes = []
    if config.settings is not None and config.settings != settings_of(workspace):
        workspace.settings = _stored(config.settings)
        changes.append("Stored the settings.")
    for section in _NAMED_ENTRIES:
        if (given := getattr(config, section)) is not None:
            entries = {name: _stored(entry) for name, entry in given.items()}
            if entries != getattr(workspace, section):
                setattr(workspace, section, entries)
                changes.append(f"Stored the {section}.")

    agents = {agent.handle: agent for agent in list_agents(tx, workspace_id)}
    for handle, entry in config.agents.items():
        definition = _stored(entry, AgentDefinition)
        agent = agents.get(handle)
        current = published_version(tx, agent.id) if agent else None
        if agent is None:
            tx.add(agent := Agent(workspace_id=workspace_id, handle=handle))
            tx.flush()
        if current is None or current.definition != definition:
            number = current.number + 1 if current else 1
            tx.add(
                AgentVersion(
                    workspace_id=workspace_id, agent_id=agent.id, number=number, definition=definition
                )
            )
            changes.append(f"Published version {number} of {handle}.")
        if (rights := _stored(entry, ApprovalRights)) != agent.approval_rights:
            agent.approval_rights = rights
            changes.append(f"Stored the approvers of {handle}.")
        if entry.default and not agent.is_default:
            siblings = update(Agent).where(Agent.workspace_id == workspace_id)
            tx.execute(siblings.values(is_default=Agent.id == agent.id))
            changes.append(f"Made {handle} the default agent.")
    _check_references(tx, workspace)
    return changes


def _check_references(tx: Session, workspace: Workspace) -> None:
    agents = published_agents(tx, workspace.id)
    for name, webhook in workspace.webhooks.items():
        if (handle := webhook.get("agent")) and handle not in agents:
            raise LockstitchError(
                f"Nothing was applied: webhooks.{name}.agent is {handle}, and there is none."
            )
    for handle, agent in agents.items():
        for name in agent.connectors:
            if name not in workspace.connectors:
                raise LockstitchError(
                    f"Nothing was applied: agents.{handle} uses the connector {name}, "
                    f"but there would be no [connectors.{name}]."
                )


def export_config(tx: Session, workspace_id: int) -> dict[str, Any]:
    workspace = tx.get_one(Workspace, workspace_id)
    agents = {
        agent.handle: ({"default": True} if agent.is_default else {})
        | agent.approval_rights
        | published_version(tx, agent.id).definition
        for agent in list_agents(tx, workspace_id)
    }
    return {
        "settings": workspace.settings,
        **{section: getattr(workspace, section) for section in _NAMED_ENTRIES},
        "agents": agents,
    }


def _stored(section: BaseModel, part: type[BaseModel] | None = None) -> dict[str, Any]:
    return section.model_dump(
        mode="json", exclude_defaults=True, include=set(part.model_fields) if part else None
    )
