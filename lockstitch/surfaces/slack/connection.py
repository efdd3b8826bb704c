"""Checks the Slack tokens in the environment, and binds the workspace to them."""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy.orm import Session

from lockstitch.config.environment import APP_TOKEN_HELP, BOT_TOKEN_HELP
from lockstitch.config.installation import home_workspace
from lockstitch.db.cipher import Cipher
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.db.workspace_tables import Workspace
from lockstitch.errors import LockstitchError
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import DeadToken, Refused, SlackClients
from lockstitch.surfaces.slack.manifest import BOT_SCOPES


@dataclass(frozen=True)
class Identity:
    team_id: str
    team_name: str
    bot_user_id: str
    bot_id: str | None
    bot_name: str
    missing_scopes: list[str]


async def identify(clients: SlackClients, bot_token: str) -> Identity:
    """Raises TryLater if Slack cannot be reached."""
    try:
        found = await clients.for_token(bot_token).respond("auth.test")
    except (DeadToken, Refused) as refusal:
        raise LockstitchError(f"SLACK_BOT_TOKEN does not work: {refusal}. {BOT_TOKEN_HELP}") from None
    headers = {name.lower(): value for name, value in found.headers.items()}
    granted = {scope.strip() for scope in headers.get("x-oauth-scopes", ",".join(BOT_SCOPES)).split(",")}
    return Identity(
        team_id=found["team_id"],
        team_name=found.get("team") or found["team_id"],
        bot_user_id=found["user_id"],
        bot_id=found.get("bot_id"),
        bot_name=found.get("user") or "agent",
        missing_scopes=[scope for scope in BOT_SCOPES if scope not in granted],
    )


async def open_socket_url(clients: SlackClients, app_token: str) -> str:
    """Raises TryLater if Slack cannot be reached."""
    try:
        return str((await clients.for_token(app_token).call("apps.connections.open"))["url"])
    except (DeadToken, Refused) as refusal:
        raise LockstitchError(f"SLACK_APP_TOKEN does not work: {refusal}. {APP_TOKEN_HELP}") from None


def missing_scopes_advice(scopes: list[str]) -> str:
    lacking = "; ".join(f"{scope} (for {BOT_SCOPES[scope]})" for scope in scopes)
    fix = "Paste the output of `lockstitch manifest` into the app's App Manifest page, and reinstall the app."
    return f"The Slack app lacks: {lacking}. {fix}"


def unreachable_advice(trouble: TryLater) -> str:
    return f"{trouble}. Check the network, and SLACK_API_URL if it is set."


async def connect(
    database: Database, clients: SlackClients, bot_token: str, app_token: str | None = None
) -> Identity | None:
    """None if Slack is out of reach but this token has worked before, so that work can go on."""
    try:
        identity = await identify(clients, bot_token)
    except TryLater as trouble:
        if _holds_token(await database.read(home_workspace), database.cipher, bot_token):
            return None
        raise LockstitchError(unreachable_advice(trouble)) from None
    if app_token:
        with suppress(TryLater):  # Only a refusal is final; the listener tries again after anything else.
            await open_socket_url(clients, app_token)
    await database.write(_bind, database.cipher, identity, bot_token)
    return identity


def check_same_workspace(workspace: Workspace, identity: Identity) -> None:
    if workspace.slack_team_id not in (None, identity.team_id):
        raise LockstitchError(
            f"SLACK_BOT_TOKEN is for the Slack workspace {identity.team_name}, but this data belongs to "
            f"{workspace.name}. Use that workspace's token, or another LOCKSTITCH_HOME or DATABASE_URL."
        )


def _bind(tx: Session, cipher: Cipher, identity: Identity, bot_token: str) -> None:
    workspace = home_workspace(tx)
    check_same_workspace(workspace, identity)
    workspace.name, workspace.slack_team_id = identity.team_name, identity.team_id
    workspace.slack_bot_user_id, workspace.slack_bot_id = identity.bot_user_id, identity.bot_id
    workspace.slack_bot_name = identity.bot_name
    workspace.slack_gap_ended_at = now()  # The worker may begin before the socket is open.
    workspace.slack_connected_at = workspace.slack_connected_at or now()
    if not _holds_token(workspace, cipher, bot_token):
        workspace.sealed_slack_bot_token = cipher.seal(bot_token)


def _holds_token(workspace: Workspace, cipher: Cipher, bot_token: str) -> bool:
    sealed = workspace.sealed_slack_bot_token
    return sealed is not None and cipher.unseal(sealed) == bot_token
