"""The transactions behind the forms. Each merges an edit, and stores it as a config file would."""

from collections.abc import Callable
from typing import Literal

from fastapi import HTTPException
from sqlalchemy.orm import Session

from lockstitch.config.agents import find_agent, lock_workspace, stored_form
from lockstitch.config.editing import Edit, edited
from lockstitch.config.file import checked_config
from lockstitch.config.model_list import model_list
from lockstitch.config.models import Agent
from lockstitch.config.schema import AgentEntry, ConfigFile, ModelEntry
from lockstitch.config.store import channel_of, model_entry, settings_of
from lockstitch.conversations.publishing import publish
from lockstitch.features.agents.service import draft_entry, replace_agent
from lockstitch.identity.models import Person, Workspace
from lockstitch.wiring import TOOLS


def workspace_of(tx: Session, person: Person) -> Workspace:
    return tx.get_one(Workspace, person.workspace_id)


def agent_called(tx: Session, admin: Person, handle: str) -> Agent:
    if not (handle.isprintable() and (agent := find_agent(tx, admin.workspace_id, handle))):
        raise HTTPException(404, "There is no such agent. It may have been renamed.")
    return agent


def change_agent(tx: Session, admin: Person, handle: str, change: Callable[[AgentEntry], AgentEntry]) -> None:
    lock_workspace(tx, admin.workspace_id)
    agent = agent_called(tx, admin, handle)
    replace_agent(tx, agent, change(draft_entry(tx, agent)), [tool.name for tool in TOOLS], admin)


def change_settings(tx: Session, admin: Person, edit: Edit) -> None:
    settings = edited(settings_of(lock_workspace(tx, admin.workspace_id)), edit)
    publish(tx, admin.workspace_id, ConfigFile(settings=settings), admin)


def listed_model(workspace: Workspace, model_id: str) -> ModelEntry:
    """One that only a setting names cannot be chosen, and giving it a price must not change that."""
    models = model_list(workspace)
    is_listed = model_id in models.allowed or model_id in models.barred
    return model_entry(workspace, model_id) if is_listed else ModelEntry(allowed=False)


def change_entry(
    tx: Session, admin: Person, section: Literal["models", "channels"], name: str, edit: Edit | None
) -> None:
    """With no edit, the entry is removed."""
    workspace = lock_workspace(tx, admin.workspace_id)
    entries = dict(getattr(workspace, section))
    if edit:
        stored = listed_model(workspace, name) if section == "models" else channel_of(workspace, name)
        entries[name] = stored_form(edited(stored, edit))
    else:
        entries.pop(name, None)
    publish(tx, admin.workspace_id, checked_config("The change", {section: entries}), admin)
