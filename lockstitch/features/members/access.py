"""Switches between the whole workspace and invited people, for which Slack must show addresses."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.features.members.service import set_by_invitation
from lockstitch.identity.models import Person
from lockstitch.identity.people import Profile, record_profile
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.directory import Directory
from lockstitch.surfaces.slack.install.connection import (
    check_bot_token,
    email_scope_advice,
    unreachable_advice,
)
from lockstitch.surfaces.slack.install.manifest import EMAIL_SCOPE


async def choose_access(database: Database, clients: SlackClients, admin: Person, access: str) -> None:
    if access not in ("workspace", "invited"):
        raise LockstitchError("Choose `workspace` or `invited`.")
    if access == "invited":
        try:
            await _learn_addresses(database, clients, admin.workspace_id)
        except TryLater as trouble:
            raise LockstitchError(unreachable_advice(trouble)) from None
    await database.write(set_by_invitation, admin, access == "invited")


async def _learn_addresses(database: Database, clients: SlackClients, workspace_id: int) -> None:
    """First, or those who are invited would be turned away until each had been looked up again."""
    workspace = await check_bot_token(database, clients, workspace_id)
    if workspace.slack_outage or not workspace.sealed_slack_bot_token:
        raise LockstitchError("Connect Slack first: it is Slack that says whose an address is.")
    if EMAIL_SCOPE not in (workspace.slack_scopes or []):
        raise LockstitchError(email_scope_advice(workspace))
    await database.write(_record_known, workspace.id, await Directory(clients).people(workspace))


def _record_known(tx: Session, workspace_id: int, profiles: dict[str, Profile]) -> None:
    for user_id in tx.scalars(select(Person.slack_user_id).filter_by(workspace_id=workspace_id)).all():
        if user_id and user_id in profiles:
            record_profile(tx, workspace_id, user_id, profiles[user_id])
