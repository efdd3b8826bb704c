"""Prints and changes people and invitations."""

from collections.abc import Iterator
from contextlib import closing

from sqlalchemy.orm import Session

from cli.admin import as_admin, show
from cli.chosen import chosen_workspace
from lockstitch.config.environment import load_environment
from lockstitch.config.installation import open_database
from lockstitch.db.records import Record
from lockstitch.features.members.access import choose_access
from lockstitch.features.members.service import (
    invitation_records,
    invite,
    member_records,
    set_admin,
    withdraw_invitation,
)
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.sign_in import installer
from lockstitch.surfaces.slack.client import SlackClients


async def print_members(search: str, *, as_json: bool) -> None:
    def read(tx: Session, admin: Person) -> Record:
        workspace = tx.get_one(Workspace, admin.workspace_id)
        return {
            "access": "invited" if workspace.is_by_invitation else "workspace",
            "people": member_records(tx, workspace.id, search=search),
            "invitations": invitation_records(tx, workspace.id, search=search),
        }

    found = await as_admin(read)
    show(found, _lines(found), as_json)


async def change_admin(person_id: int, *, is_admin: bool, as_json: bool) -> None:
    await as_admin(lambda tx, admin: set_admin(tx, admin, person_id, is_admin))
    said = f"Person {person_id} is {'an' if is_admin else 'no'} admin."
    show({"id": person_id, "admin": is_admin}, [said], as_json)


async def add_invitation(address: str, *, makes_admin: bool, as_json: bool) -> None:
    await as_admin(lambda tx, admin: invite(tx, admin, address, makes_admin))
    show({"email": address, "invited": True}, [f"{address} is invited."], as_json)


async def withdraw(address: str, *, as_json: bool) -> None:
    await as_admin(lambda tx, admin: withdraw_invitation(tx, admin, address))
    show({"email": address, "invited": False}, [f"{address} is no longer invited."], as_json)


async def set_access(access: str, *, as_json: bool) -> None:
    environment = load_environment()
    with closing(await open_database(environment)) as database:
        admin = await database.write(lambda tx: installer(tx, chosen_workspace(tx).id))
        clients = SlackClients(environment.slack_api_url, database.cipher, environment.slack_app)
        try:
            await choose_access(database, clients, admin, access)
        finally:
            await clients.close()
    show({"access": access}, [f"Who may use the agent: {access}."], as_json)


def _lines(found: Record) -> Iterator[str]:
    yield f"Who may use the agent: {found['access']}."
    for person in found["people"]:
        is_uninvited = person["standing"] == "member" and not person["may_use"]
        facts = [
            person["standing"],
            person["admin"] and "admin",
            is_uninvited and "not invited",
            person["being_erased"] and "being erased",
            person["email"],
        ]
        yield f"{person['id']:<5} {person['name']} ({', '.join(str(fact) for fact in facts if fact)})"
    for invitation in found["invitations"]:
        yield f"Invited: {invitation['email']}{', to be an admin' if invitation['makes_admin'] else ''}"
