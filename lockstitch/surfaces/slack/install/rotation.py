"""Refreshes bot tokens that expire.

A refresh token works once, and then for a short grace. So one process at a time claims it, and the claim is
brief: if that process dies with the new tokens in hand, the next uses the old one again within the grace.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from lockstitch.config.agents import lock_workspace
from lockstitch.config.environment import SlackApp
from lockstitch.db.cipher import Cipher
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.db.retry import through_a_restart
from lockstitch.faults import fault_point
from lockstitch.identity.models import Workspace
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import DeadToken, Refused, SlackClients
from lockstitch.surfaces.slack.install.connection_state import holds_token

log = logging.getLogger(__name__)

# Slack's tokens last twelve hours.
REFRESH_AHEAD = timedelta(hours=2)
_CLAIM = timedelta(seconds=10)
_CALL_SECONDS = 8
_REST_AFTER_REFUSAL = timedelta(minutes=1)
_LOOK_EVERY_SECONDS = 2
_WAITS_FOR_ANOTHER = [0.1, 0.2, 0.4, 0.8, 1.6]
_SPENT = ("invalid_refresh_token", "invalid_grant")


async def keep_tokens_fresh(database: Database, clients: SlackClients) -> None:
    """Refreshes tokens that are about to expire, until cancelled. Many processes may run it."""
    while True:
        with suppress(SQLAlchemyError):
            due = await database.read(_due)
            await asyncio.gather(
                *(refreshed(database, clients, each) for each in due), return_exceptions=True
            )
        await asyncio.sleep(_LOOK_EVERY_SECONDS)


async def refreshed(database: Database, clients: SlackClients, seen: Workspace) -> Workspace:
    """Returns the workspace with a newer token than `seen` has, if one can be had. Raises TryLater."""
    if not (clients.app and seen.sealed_slack_bot_token and seen.sealed_slack_refresh_token):
        return seen
    old_token = database.cipher.unseal(seen.sealed_slack_bot_token)
    for seconds in _WAITS_FOR_ANOTHER:
        task = asyncio.create_task(_try_to_refresh(database, clients, clients.app, seen.id, old_token))
        clients.refreshes.add(task)
        task.add_done_callback(clients.refreshes.discard)
        workspace = await asyncio.shield(task)
        if workspace.slack_refresh_error or not holds_token(workspace, database.cipher, old_token):
            return workspace
        await asyncio.sleep(seconds)
    raise TryLater("Slack's token has not been refreshed yet")


def keep_rotating(workspace: Workspace, cipher: Cipher, grant: dict[str, Any]) -> None:
    """Stores the refresh token in `grant`, which is empty for a token that did not come by OAuth."""
    refresh_token, lifetime = grant.get("refresh_token"), grant.get("expires_in")
    workspace.sealed_slack_refresh_token = cipher.seal(refresh_token) if refresh_token else None
    workspace.slack_token_expires_at = now() + timedelta(seconds=lifetime) if lifetime else None
    workspace.slack_refresh_error = None


async def _try_to_refresh(
    database: Database, clients: SlackClients, app: SlackApp, workspace_id: int, old_token: str
) -> Workspace:
    cipher = database.cipher
    claimed, refresh_token = await database.write(_claim, cipher, workspace_id, old_token)
    if not refresh_token:
        return claimed
    client = clients.for_token("")
    request = client.sdk.oauth_v2_access(
        client_id=app.client_id,
        client_secret=app.client_secret,
        grant_type="refresh_token",
        refresh_token=refresh_token,
    )
    try:
        async with asyncio.timeout(_CALL_SECONDS):
            reply = await client.outcome("oauth.v2.access", request)
    except (Refused, DeadToken) as refusal:
        code = refusal.code if isinstance(refusal, Refused) else "invalid_auth"
        log.warning("Slack refused to refresh the token of %s: %s.", claimed.slack_team_id, code)
        return await database.write(_note_refusal, claimed, code)
    except (TryLater, TimeoutError):
        log.warning("Slack did not answer a refresh of the token of %s.", claimed.slack_team_id)
        return claimed  # The claim runs out, and that is the wait.
    fault_point("after_token_refresh")
    grant = reply.data
    assert isinstance(grant, dict)
    return await through_a_restart(lambda: database.write(_store, cipher, claimed, old_token, grant))


def _due(tx: Session) -> Sequence[Workspace]:
    claimed_until = Workspace.slack_refresh_claimed_until
    due = select(Workspace).where(
        Workspace.sealed_slack_refresh_token.is_not(None),
        Workspace.slack_token_expires_at < now() + REFRESH_AHEAD,
        claimed_until.is_(None) | (claimed_until <= now()),
    )
    return tx.scalars(due).all()


def _claim(tx: Session, cipher: Cipher, workspace_id: int, old_token: str) -> tuple[Workspace, str | None]:
    """Claims the refresh. Returns the workspace, and the refresh token if it is this caller's to use."""
    workspace = lock_workspace(tx, workspace_id)
    sealed, until = workspace.sealed_slack_refresh_token, workspace.slack_refresh_claimed_until
    if not sealed or not holds_token(workspace, cipher, old_token) or (until and until > now()):
        return workspace, None
    workspace.slack_refresh_claimed_until = now() + _CLAIM
    return workspace, cipher.unseal(sealed)


def _store(
    tx: Session, cipher: Cipher, claimed: Workspace, old_token: str, grant: dict[str, Any]
) -> Workspace:
    """Stores new tokens. The last to claim has the newest, but a late one is still better than none."""
    workspace = lock_workspace(tx, claimed.id)
    is_ours = workspace.slack_refresh_claimed_until == claimed.slack_refresh_claimed_until
    if is_ours or holds_token(workspace, cipher, old_token):
        workspace.sealed_slack_bot_token = cipher.seal(grant["access_token"])
        keep_rotating(workspace, cipher, grant)
    if is_ours:
        workspace.slack_refresh_claimed_until = None
    return workspace


def _note_refusal(tx: Session, claimed: Workspace, code: str) -> Workspace:
    workspace = lock_workspace(tx, claimed.id)
    is_ours = workspace.slack_refresh_claimed_until == claimed.slack_refresh_claimed_until
    if is_ours and workspace.slack_token_expires_at == claimed.slack_token_expires_at:
        workspace.slack_refresh_error = code
        workspace.slack_refresh_claimed_until = now() + _REST_AFTER_REFUSAL
        if code in _SPENT:
            workspace.sealed_slack_refresh_token = None
    return workspace
