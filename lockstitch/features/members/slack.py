"""Reads people's email addresses from Slack, which invitations are matched against."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.db.database import Database
from lockstitch.errors import Conflict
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


async def learn_addresses(database: Database, clients: SlackClients, workspace_id: int) -> None:
    """Stores the address of each known person, or says why Slack will not give them.

    It comes before invitations count, or the invited would be turned away until each was looked up again.
    """
    try:
        workspace = await check_bot_token(database, clients, workspace_id)
        if workspace.slack_outage or not workspace.sealed_slack_bot_token:
            raise Conflict("Connect Slack first: it is Slack that says whose an address is.")
        if EMAIL_SCOPE not in (workspace.slack_scopes or []):
            raise Conflict(email_scope_advice(workspace))
        await database.write(_record_known, workspace.id, await Directory(clients).people(workspace))
    except TryLater as trouble:
        raise Conflict(unreachable_advice(trouble)) from None


def _record_known(tx: Session, workspace_id: int, profiles: dict[str, Profile]) -> None:
    for user_id in tx.scalars(select(Person.slack_user_id).filter_by(workspace_id=workspace_id)).all():
        if user_id and user_id in profiles:
            record_profile(tx, workspace_id, user_id, profiles[user_id])
