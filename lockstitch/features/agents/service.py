"""What an admin can do with one agent. Each is a transaction that says what changed, or changes nothing.

Each is logged as done `by` that admin, or without one, by whoever runs commands on the host.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.agents import as_entry, find_agent, lock_workspace, publish_definition, stored_form
from lockstitch.config.applying import check_references
from lockstitch.config.file import check_tool_names, checked_config
from lockstitch.config.models import Agent, AgentVersion
from lockstitch.config.schema import AgentEntry, Trigger
from lockstitch.config.store import definition_of, list_agents, version_in_use
from lockstitch.conversations.publishing import follow_changes, publish
from lockstitch.db.records import Record, time_record
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Person
from lockstitch.operations.config_log import logging_changes
from lockstitch.surfaces.slack.inbound.triggers import trigger_passes

_SOURCE = "The change"


def known_agent(tx: Session, workspace_id: int, handle: str) -> Agent:
    if not (agent := find_agent(tx, workspace_id, handle)):
        handles = ", ".join(each.handle for each in list_agents(tx, workspace_id))
        raise LockstitchError(f"There is no agent {handle}. The agents are: {handles}.")
    return agent


def create_agent(
    tx: Session,
    workspace_id: int,
    handle: str,
    values: Mapping[str, Any],
    tool_names: Collection[str],
    by: Person | None = None,
) -> list[str]:
    """As a draft."""
    _check_is_free(tx, workspace_id, handle)
    return _save(tx, workspace_id, handle, values, tool_names, by)


def edit_agent(
    tx: Session,
    workspace_id: int,
    handle: str,
    values: Mapping[str, Any],
    unset: Sequence[str],
    tool_names: Collection[str] | None,
    by: Person | None = None,
) -> list[str]:
    """What is part of a version goes to the draft, and the rest applies at once."""
    lock_workspace(tx, workspace_id)
    entry = as_entry(tx, known_agent(tx, workspace_id, handle), draft=True)
    for key in unset:
        entry = _without(entry, key.split("."), key)
    # Left out of an entry, these two would stay as they are.
    entry |= {key: default for key, default in (("slack", True), ("default", False)) if key in unset}
    return _save(tx, workspace_id, handle, _merged(entry, values), tool_names, by)


def draft_entry(tx: Session, agent: Agent) -> AgentEntry:
    """All that can be edited, with both switches stated."""
    switches = {"default": agent.is_default, "slack": agent.slack_is_on}
    return AgentEntry.model_validate(as_entry(tx, agent, draft=True) | switches)


def replace_agent(
    tx: Session, agent: Agent, entry: AgentEntry, tool_names: Collection[str], by: Person
) -> list[str]:
    """As `edit_agent`, for a whole entry. A connector that is dropped takes its tools' settings along."""
    dropped = tuple(f"{name}__" for name in draft_entry(tx, agent).connectors if name not in entry.connectors)
    tools = {name: each for name, each in entry.tools.items() if not name.startswith(dropped)}
    kept = stored_form(entry.model_copy(update={"tools": tools}))
    return _save(tx, agent.workspace_id, agent.handle, kept, tool_names, by)


def rename_agent(
    tx: Session, workspace_id: int, handle: str, new_handle: str, by: Person | None = None
) -> list[str]:
    """Its threads and tasks stay its own."""
    checked_config(_SOURCE, {"agents": {new_handle: {}}})
    _check_is_free(tx, workspace_id, new_handle)
    with logging_changes(tx, workspace_id, by):
        known_agent(tx, workspace_id, handle).handle = new_handle
    workspace = lock_workspace(tx, workspace_id)
    for section in ("channels", "webhooks"):
        entries = getattr(workspace, section).items()
        renamed = {
            name: each | {"agent": new_handle} if each.get("agent") == handle else each
            for name, each in entries
        }
        setattr(workspace, section, renamed)
    return [f"Renamed {handle} to {new_handle}."]


def publish_agent(
    tx: Session, workspace_id: int, handle: str, number: int | None, by: Person | None = None
) -> list[str]:
    """Its draft, or an earlier version again, under a new number."""
    workspace = lock_workspace(tx, workspace_id)
    agent = known_agent(tx, workspace_id, handle)
    version: AgentVersion | None = version_in_use(tx, agent.id, is_test=True)
    if number is not None:
        version = tx.scalar(select(AgentVersion).filter_by(agent_id=agent.id, number=number))
    if version is None:
        raise LockstitchError(f"{handle} has no version {number}.")
    with logging_changes(tx, workspace_id, by):
        changes = publish_definition(tx, agent, version.definition)
    check_references(tx, workspace)
    return follow_changes(tx, workspace_id, changes)


def try_triggers(tx: Session, workspace_id: int, handle: str, sample: Any) -> list[Record]:
    """Whether each trigger of the draft would wake on this event, with or without its envelope."""
    payload = _as_payload(sample)
    draft = definition_of(version_in_use(tx, known_agent(tx, workspace_id, handle).id, is_test=True))
    return [
        {"trigger": index, "event": each.event, "wakes": would_wake(each, payload)}
        for index, each in enumerate(draft.triggers)
    ]


def would_wake(trigger: Trigger, sample: Any) -> bool:
    """Likewise for one trigger, which need not be saved."""
    payload = _as_payload(sample)
    return trigger.event == payload["event"]["type"] and trigger_passes(trigger, payload)


def agent_record(tx: Session, agent: Agent) -> Record:
    numbered = select(AgentVersion).where(AgentVersion.agent_id == agent.id, AgentVersion.number.is_not(None))
    versions = tx.scalars(numbered.order_by(AgentVersion.number)).all()
    return {
        "handle": agent.handle,
        "default": agent.is_default,
        "slack": agent.slack_is_on,
        "channels": agent.slack_channels,
        **agent.approval_rights,
        "version": versions[-1].number if versions else None,
        "published": versions[-1].definition if versions else None,
        "draft": tx.get_one(AgentVersion, agent.draft_id).definition if agent.draft_id else None,
        "versions": [
            {"number": each.number, "published_at": time_record(each.created_at)} for each in versions
        ],
    }


def _as_payload(sample: Any) -> dict[str, Any]:
    payload = sample if isinstance(sample, dict) and "event" in sample else {"event": sample}
    if not (isinstance(payload["event"], dict) and isinstance(kind := payload["event"].get("type"), str)):
        raise LockstitchError('The sample must be a Slack event, such as {"type": "message", "text": "Hi"}.')
    if kind not in (kinds := get_args(Trigger.model_fields["event"].annotation)):
        raise LockstitchError(f"The sample's type is {kind!r}, and a trigger hears only {', '.join(kinds)}.")
    return payload


def _check_is_free(tx: Session, workspace_id: int, handle: str) -> None:
    lock_workspace(tx, workspace_id)
    if find_agent(tx, workspace_id, handle):
        raise LockstitchError(f"{_SOURCE} was not applied: agents.{handle}: another agent has that handle")


def _save(
    tx: Session,
    workspace_id: int,
    handle: str,
    entry: Mapping[str, Any],
    tool_names: Collection[str] | None,
    by: Person | None,
) -> list[str]:
    config = checked_config(_SOURCE, {"agents": {handle: {"publish": False, **entry}}})
    if tool_names is not None:
        check_tool_names(_SOURCE, config, tool_names)
    return publish(tx, workspace_id, config, by)


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    tables = {key for key, value in new.items() if isinstance(value, dict) and isinstance(old.get(key), dict)}
    return {**old, **new, **{key: _merged(old[key], new[key]) for key in tables}}


def _without(table: Any, path: list[str], key: str) -> dict[str, Any]:
    if not (isinstance(table, dict) and path[0] in table):
        raise LockstitchError(f"{key} is not set, so nothing was changed.")
    rest = {name: value for name, value in table.items() if name != path[0]}
    return rest | {path[0]: _without(table[path[0]], path[1:], key)} if path[1:] else rest
