"""Prints and changes agents."""

import json
import tomllib
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from sqlalchemy.orm import Session

from cli.admin import as_admin, show
from lockstitch.config.environment import load_environment
from lockstitch.config.installation import open_database
from lockstitch.config.store import list_agents
from lockstitch.conversations.feedback import feedback_records
from lockstitch.db.records import Record
from lockstitch.errors import LockstitchError
from lockstitch.features.agents import service
from lockstitch.features.agents.deleting import delete_agent
from lockstitch.identity.models import Person
from lockstitch.text import one_line

T = TypeVar("T")

_LARGEST_SAMPLE = 1_000_000


async def print_list(as_json: bool) -> None:
    records = await _in_workspace(
        lambda tx, ours: [service.agent_record(tx, a) for a in list_agents(tx, ours)]
    )
    show(records, map(_summary, records), as_json)


async def print_one(handle: str, as_json: bool) -> None:
    record = await _in_workspace(lambda tx, ours: _record(tx, ours, handle))
    versions = {name: record[name] for name in ("published", "draft") if record[name] is not None}
    history = (
        f"Version {each['number']} was published at {each['published_at']}." for each in record["versions"]
    )
    show(record, [_summary(record), *history, "", *tomli_w.dumps(versions).splitlines()], as_json)


async def create(handle: str, lines: list[str], as_json: bool) -> None:
    values = _values(lines)
    names = _tool_names(values) or []
    await _change(handle, as_json, lambda tx, ours: service.create_agent(tx, ours, handle, values, names))


async def edit(handle: str, lines: list[str], unset: list[str], as_json: bool) -> None:
    values = _values(lines)
    names = _tool_names([*values, *unset])
    await _change(
        handle, as_json, lambda tx, ours: service.edit_agent(tx, ours, handle, values, unset, names)
    )


async def route(handle: str, tool: str, channel: str, approvers: list[str], as_json: bool) -> None:
    values = {"tools": {tool: {"route": {"channel": channel, "approvers": approvers}}}}
    names = _tool_names(values)
    await _change(handle, as_json, lambda tx, ours: service.edit_agent(tx, ours, handle, values, [], names))


async def publish(handle: str, number: int | None, as_json: bool) -> None:
    await _change(handle, as_json, lambda tx, ours: service.publish_agent(tx, ours, handle, number))


async def rename(handle: str, new_handle: str, as_json: bool) -> None:
    await _change(new_handle, as_json, lambda tx, ours: service.rename_agent(tx, ours, handle, new_handle))


async def delete(handle: str, as_json: bool) -> None:
    changes = await as_admin(lambda tx, admin: delete_agent(tx, admin, handle))
    show({"changes": changes}, changes, as_json)


async def print_tools(handle: str, as_json: bool) -> None:
    from lockstitch.features.connectors.listing import draft_tools
    from lockstitch.wiring import TOOLS

    agent, admin = await as_admin(
        lambda tx, admin: (service.known_agent(tx, admin.workspace_id, handle), admin)
    )
    with closing(await open_database(environment := load_environment())) as database:
        tools, unreachable = await draft_tools(database, environment.console_url, TOOLS, agent, admin.id)
    lines = [f"{each['name']:<28} {one_line(each['description'], 80)}" for each in tools]
    lines += [f"The connector {name} could not be asked for its tools." for name in unreachable]
    show({"items": tools, "unreachable": unreachable}, lines, as_json)


async def print_test_address(handle: str, as_json: bool) -> None:
    await _in_workspace(lambda tx, ours: service.known_agent(tx, ours, handle))
    address = f"{load_environment().console_url}/agents/{handle}/test"
    show({"url": address}, [address], as_json)


async def try_triggers(handle: str, path: Path, as_json: bool) -> None:
    try:
        with path.open("rb") as file:
            if len(data := file.read(_LARGEST_SAMPLE + 1)) > _LARGEST_SAMPLE:
                raise LockstitchError(f"{path} is larger than 1 MB.")
        sample = json.loads(data)
    except OSError as error:
        raise LockstitchError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise LockstitchError(f"{path} is not JSON: {error}.") from None
    tried = await _in_workspace(lambda tx, ours: service.try_triggers(tx, ours, handle, sample))
    lines = [f"triggers.{each['trigger']}: {'wakes' if each['wakes'] else 'does not wake'}" for each in tried]
    show(tried, lines or [f"{handle} has no trigger."], as_json)


async def print_feedback(most: int, as_json: bool) -> None:
    admin, records = await as_admin(lambda tx, admin: (admin, feedback_records(tx, admin.workspace_id, most)))
    if as_json:
        records = await _with_words(admin, records)
    lines = [
        f"{each['at']}  {each['rating']:<4}  answer {each['answer']} of {each['agent']}"
        + f", by {each['by']['name']}"
        + (f": {one_line(each['reason'], 200)}" if each["reason"] else "")
        for each in records
    ]
    show(records, lines or ["No answer has been rated yet."], as_json)


async def _with_words(admin: Person, ratings: list[Record]) -> list[Record]:
    """Slack is asked which channels the admin can read."""
    from api.console.ratings import with_readable_words
    from lockstitch.surfaces.slack.client import SlackClients
    from lockstitch.surfaces.slack.directory import Directory

    with closing(await open_database(environment := load_environment())) as database:
        clients = SlackClients(environment.slack_api_url, database.cipher, environment.slack_app)
        try:
            return await with_readable_words(database, Directory(clients), admin, ratings)
        finally:
            await clients.close()


async def _change(handle: str, as_json: bool, work: Callable[[Session, int], list[str]]) -> None:
    changes, record = await _in_workspace(lambda tx, ours: (work(tx, ours), _record(tx, ours, handle)))
    show({"changes": changes, "agent": record}, changes or ["Nothing to change."], as_json)


async def _in_workspace(work: Callable[[Session, int], T]) -> T:
    return await as_admin(lambda tx, admin: work(tx, admin.workspace_id))


def _record(tx: Session, workspace_id: int, handle: str) -> Record:
    return service.agent_record(tx, service.known_agent(tx, workspace_id, handle))


def _values(lines: list[str]) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise LockstitchError(
            f"Nothing was changed, as that is not TOML: {error}. Write each as 'instructions=\"Be brief.\"'."
        ) from None


def _tool_names(keys: Iterable[str]) -> list[str] | None:
    if {"tools", "connectors"}.isdisjoint(keys):  # They take seconds to import.
        return None
    from lockstitch.wiring import TOOLS

    return [tool.name for tool in TOOLS]


def _summary(agent: Record) -> str:
    facts = [
        f"version {agent['version']}" if agent["version"] else "not published",
        "has a draft" if agent["version"] and agent["draft"] is not None else "",
        "default" if agent["default"] else "",
        "" if agent["slack"] else "off in Slack",
        f"only in {', '.join(agent['channels'])}" if agent["channels"] else "",
    ]
    return f"{agent['handle']:<20} {', '.join(filter(None, facts))}"
