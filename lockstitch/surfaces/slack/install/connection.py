"""Checks Slack's tokens, binds the workspace to them, and notes when they stop working."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.agents import lock_workspace
from lockstitch.config.environment import APP_TOKEN_HELP, BOT_TOKEN_HELP
from lockstitch.config.installation import home_workspace
from lockstitch.db.cipher import Cipher
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Outage, Person, Workspace
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import DeadToken, Refused, SlackClients
from lockstitch.surfaces.slack.install.connection_state import holds_token
from lockstitch.surfaces.slack.install.manifest import BOT_SCOPES, EMAIL_SCOPE, bot_scopes, has_agent_view
from lockstitch.surfaces.slack.install.rotation import keep_rotating, refreshed

EMAIL_SCOPE_ADVICE = (
    f"Invitations need the scope `{EMAIL_SCOPE}`. Add it to the Bot Token Scopes on the app's "
    "OAuth & Permissions page, and reinstall the app."
)
_SOCKET_MODE_OFF = "Socket Mode is off, so Slack would send nothing. Turn it on under the app's Socket Mode."
_ORG_WIDE = "The bot token is for a whole Enterprise organisation"
_FOR_ONE_WORKSPACE = "Create the app from `lockstitch manifest`, and install it in one workspace."
ORG_WIDE_REFUSAL = f"{_ORG_WIDE}, and Lockstitch works with single workspaces. {_FOR_ONE_WORKSPACE}"
# For data that an earlier release has bound to such a token, and which no other token would open.
ORG_WIDE_WARNING = (
    f"{_ORG_WIDE}, so Slack lists no channels or people, and missed messages may not be found. "
    f"{_FOR_ONE_WORKSPACE} It will need a new LOCKSTITCH_HOME or DATABASE_URL."
)


class BadToken(LockstitchError):
    """Slack has turned a token down."""


@dataclass(frozen=True)
class Identity:
    """Whose a bot token is, and what it may do."""

    team_id: str
    team_name: str
    bot_user_id: str
    bot_id: str | None
    bot_name: str
    scopes: list[str]
    is_org_wide: bool = False
    # How far this host's clock is ahead of Slack's.
    clock_error: timedelta = timedelta()


async def identify(clients: SlackClients, bot_token: str, called: str = "SLACK_BOT_TOKEN") -> Identity:
    """Asks Slack whose a bot token is. Raises BadToken, or TryLater if Slack cannot be reached."""
    try:
        found = await clients.for_token(bot_token).respond("auth.test")
    except (DeadToken, Refused) as refusal:
        raise BadToken(f"{called} does not work: {refusal}. {BOT_TOKEN_HELP}") from None
    headers = {name.lower(): value for name, value in found.headers.items()}
    granted = {scope.strip() for scope in headers.get("x-oauth-scopes", ",".join(BOT_SCOPES)).split(",")}
    return Identity(
        team_id=found["team_id"],
        team_name=found.get("team") or found["team_id"],
        bot_user_id=found["user_id"],
        bot_id=found.get("bot_id"),
        bot_name=found.get("user") or "agent",
        scopes=sorted(granted),
        is_org_wide=bool(found.get("is_enterprise_install")),
        clock_error=_ahead_of(headers.get("date", "")),
    )


def _ahead_of(http_date: str) -> timedelta:
    try:
        return now() - parsedate_to_datetime(http_date)
    except (ValueError, TypeError):
        return timedelta()


def clock_advice(identity: Identity) -> str | None:
    if (minutes := abs(identity.clock_error) // timedelta(minutes=1)) < 2:
        return None
    side = "ahead of" if identity.clock_error > timedelta() else "behind"
    return (
        f"This host's clock is {minutes:,} minutes {side} Slack's, which upsets scheduled tasks and the "
        "search for missed messages. Set it right."
    )


async def open_socket_url(clients: SlackClients, app_token: str, called: str = "SLACK_APP_TOKEN") -> str:
    """Asks for a Socket Mode address. Raises BadToken, or TryLater if Slack cannot be reached."""
    try:
        opened = await clients.for_token(app_token).call("apps.connections.open")
    except (DeadToken, Refused) as refusal:
        raise BadToken(f"{called} does not work: {refusal}. {APP_TOKEN_HELP}") from None
    # Slack gives an address all the same, and only warns.
    if "Socket Mode is not turned on" in str(opened.get("response_metadata")):
        raise BadToken(_SOCKET_MODE_OFF)
    return str(opened["url"])


def missing_scopes(granted: list[str]) -> list[str]:
    """Lists the scopes that the app lacks. One made without the agent view needs fewer."""
    return [scope for scope in bot_scopes(agent_view=has_agent_view(granted)) if scope not in granted]


def email_scope_advice(workspace: Workspace) -> str:
    if workspace.slack_is_by_oauth:
        return "Invitations need email addresses. In Set up, reinstall the app with leave to read them."
    return EMAIL_SCOPE_ADVICE


def missing_scopes_advice(granted: list[str], *, is_by_oauth: bool = False) -> str | None:
    if not (scopes := missing_scopes(granted)):
        return None
    lacking = "; ".join(f"{scope} (for {BOT_SCOPES[scope]})" for scope in scopes)
    command = "lockstitch manifest" + ("" if has_agent_view(granted) else " --no-agent-view")
    fix = f"Paste the output of `{command}` into the app's App Manifest page, and reinstall the app."
    return f"The Slack app lacks: {lacking}. {'Reinstall it in Set up.' if is_by_oauth else fix}"


def unreachable_advice(trouble: TryLater) -> str:
    return f"{trouble}. Check the network, and SLACK_API_URL if it is set."


async def connect(
    database: Database, clients: SlackClients, bot_token: str, app_token: str | None = None
) -> Identity | None:
    """Checks the tokens and stores them. Returns None if Slack is down but they have worked before."""
    try:
        identity = await identify(clients, bot_token)
    except TryLater as trouble:
        if holds_token(await database.read(home_workspace), database.cipher, bot_token):
            return None
        raise LockstitchError(unreachable_advice(trouble)) from None
    if app_token:
        with suppress(TryLater):  # Only a refusal is final; the listener tries again after anything else.
            await open_socket_url(clients, app_token)
    await database.write(bind, database.cipher, identity, bot_token)
    return identity


def check_same_workspace(workspace: Workspace, identity: Identity) -> None:
    if identity.is_org_wide and workspace.slack_team_id != identity.team_id:
        raise LockstitchError(ORG_WIDE_REFUSAL)
    if workspace.slack_team_id not in (None, identity.team_id):
        raise LockstitchError(
            f"SLACK_BOT_TOKEN is for the Slack workspace {identity.team_name}, but this data belongs to "
            f"{workspace.name}. Use that workspace's token, or another LOCKSTITCH_HOME or DATABASE_URL."
        )


def bind(tx: Session, cipher: Cipher, identity: Identity, bot_token: str) -> Workspace:
    workspace = lock_home_workspace(tx)
    check_same_workspace(workspace, identity)
    put_to_use(workspace, cipher, identity, bot_token)
    return workspace


def put_to_use(
    workspace: Workspace,
    cipher: Cipher,
    identity: Identity,
    bot_token: str,
    grant: dict[str, Any] | None = None,
) -> None:
    """Stores a bot token in a locked workspace. `grant` is what OAuth gave, if it came that way."""
    if not holds_token(workspace, cipher, bot_token):
        workspace.sealed_slack_bot_token, workspace.slack_token_since = cipher.seal(bot_token), now()
        workspace.sealed_slack_app_token = None  # It may be another app's.
    keep_rotating(workspace, cipher, grant or {})
    workspace.slack_is_by_oauth, workspace.slack_refresh_claimed_until = bool(grant), None
    _note_working(workspace, identity)
    workspace.slack_socket_problem = None
    workspace.slack_gap_ended_at = now()  # The worker may begin before the socket is open.


def disconnect(tx: Session, admin: Person) -> None:
    """Forgets the tokens and nothing else. Whatever needs Slack waits for new ones."""
    workspace = lock_workspace(tx, admin.workspace_id)
    if workspace.sealed_slack_bot_token is None:
        return
    workspace.sealed_slack_bot_token = workspace.sealed_slack_app_token = None
    workspace.sealed_slack_refresh_token = workspace.slack_refresh_claimed_until = None
    workspace.slack_socket_problem = workspace.slack_refresh_error = workspace.slack_token_expires_at = None
    if workspace.slack_outage is not Outage.UNINSTALLED:
        workspace.slack_outage = Outage.DISCONNECTED
    log_activity(tx, admin, AuditAction.SLACK_DISCONNECTED, workspace.id, workspace.name)


async def check_bot_token(database: Database, clients: SlackClients, workspace_id: int) -> Workspace:
    """Asks Slack about the stored token, and begins or ends an outage by its word. Raises TryLater."""
    workspace = await database.read(lambda tx: tx.get_one(Workspace, workspace_id))
    identity = await _stored_identity(database.cipher, clients, workspace)
    if not identity and workspace.sealed_slack_refresh_token:
        workspace = await refreshed(database, clients, workspace)
        identity = await _stored_identity(database.cipher, clients, workspace)
    if not workspace.sealed_slack_bot_token:
        return workspace
    return await database.write(_note_check, workspace, identity)


async def doubt_bot_token(database: Database, clients: SlackClients, workspace_id: int) -> str | None:
    """Checks the token after one call was turned down, and returns a working one if there is any."""
    with suppress(TryLater):
        workspace = await check_bot_token(database, clients, workspace_id)
        if workspace.sealed_slack_bot_token and not workspace.slack_outage:
            return database.cipher.unseal(workspace.sealed_slack_bot_token)
    return None


async def _stored_identity(cipher: Cipher, clients: SlackClients, workspace: Workspace) -> Identity | None:
    with suppress(BadToken):
        if sealed := workspace.sealed_slack_bot_token:
            return await identify(clients, cipher.unseal(sealed))
    return None


def with_dead_tokens(tx: Session) -> Sequence[int]:
    """Lists the workspaces whose token may work again. One from OAuth never does after an uninstall."""
    may_return = (Workspace.slack_outage == Outage.UNINSTALLED) & ~Workspace.slack_is_by_oauth
    return tx.scalars(
        select(Workspace.id).where((Workspace.slack_outage == Outage.DEAD_TOKEN) | may_return)
    ).all()


def installed_by_oauth(tx: Session) -> Sequence[int]:
    """Lists the workspaces that installed the app by OAuth, and whose token works."""
    return tx.scalars(select(Workspace.id).filter_by(slack_is_by_oauth=True, slack_outage=None)).all()


def note_socket_problem(tx: Session, sealed_app_token: str | None, problem: str | None) -> None:
    workspace = lock_home_workspace(tx)
    if workspace.sealed_slack_app_token == sealed_app_token:
        workspace.slack_socket_problem = problem


def lock_home_workspace(tx: Session) -> Workspace:
    tx.refresh(workspace := home_workspace(tx), with_for_update={"key_share": True})
    return workspace


def _note_check(tx: Session, asked_about: Workspace, identity: Identity | None) -> Workspace:
    workspace = lock_workspace(tx, asked_about.id)
    if workspace.sealed_slack_bot_token != asked_about.sealed_slack_bot_token:
        return workspace  # It was replaced while Slack was being asked.
    if identity:
        _note_working(workspace, identity)
    else:
        workspace.slack_outage = workspace.slack_outage or Outage.DEAD_TOKEN
    return workspace


def _note_working(workspace: Workspace, identity: Identity) -> None:
    workspace.name, workspace.slack_team_id = identity.team_name, identity.team_id
    workspace.slack_bot_user_id, workspace.slack_bot_id = identity.bot_user_id, identity.bot_id
    workspace.slack_bot_name, workspace.slack_scopes = identity.bot_name, identity.scopes
    if workspace.slack_connected_at is None or workspace.slack_outage is Outage.UNINSTALLED:
        workspace.slack_connected_at = now()  # Nothing from before is caught up on.
    if workspace.slack_outage:
        workspace.slack_outage, workspace.slack_token_since = None, now()
