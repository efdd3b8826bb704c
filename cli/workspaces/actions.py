"""Prints and changes workspaces and install links."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from sqlalchemy.orm import Session

from cli.admin import as_admin, show
from cli.chosen import workspace_called
from lockstitch.config.environment import load_environment
from lockstitch.config.installation import home_workspace
from lockstitch.db.records import Record
from lockstitch.features.workspaces import service
from lockstitch.identity.models import Person
from lockstitch.identity.sign_in import installer

T = TypeVar("T")


async def print_list(as_json: bool) -> None:
    found = await _as_operator(
        lambda tx, _: {"workspaces": service.workspace_records(tx), "links": service.link_records(tx)}
    )
    show(found, _lines(found), as_json)


async def make_link(label: str, is_trusting: bool, as_json: bool) -> None:
    environment = load_environment()
    url = await _as_operator(lambda tx, admin: service.make_link(tx, environment, admin, label, is_trusting))
    show({"url": url}, [url], as_json)


async def withdraw(link_id: int, as_json: bool) -> None:
    await _as_operator(lambda tx, admin: service.withdraw_link(tx, admin, link_id))
    show({"id": link_id, "withdrawn": True}, [f"Link {link_id} is withdrawn."], as_json)


async def set_trust(name: str, is_trusted: bool, as_json: bool) -> None:
    await _as_operator(
        lambda tx, admin: service.set_trusted(tx, admin, workspace_called(tx, name).id, is_trusted)
    )
    show({"workspace": name, "trusted": is_trusted}, [f"{name} is {_trust(is_trusted)}."], as_json)


async def _as_operator(work: Callable[[Session, Person], T]) -> T:
    """Whichever workspace `--workspace` names."""
    return await as_admin(lambda tx, _: work(tx, installer(tx, home_workspace(tx).id)))


def _lines(found: Record) -> Iterator[str]:
    for each in found["workspaces"]:
        standing = "yours" if each["own"] else _trust(each["trusted"])
        yield f"{each['team_id'] or '-':<12} {each['name']} ({standing}, {each['slack'].replace('_', ' ')})"
    for link in found["links"]:
        yield f"Link {link['id']} for {link['label']} ({_trust(link['trusted'])}), until {link['expires_at']}"


def _trust(is_trusted: bool) -> str:
    return "trusted" if is_trusted else "confined"
