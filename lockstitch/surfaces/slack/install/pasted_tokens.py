"""Connects Slack from two pasted tokens, or names what is wrong with each."""

import re

from sqlalchemy.orm import Session

from lockstitch.config.environment import APP_TOKEN_HELP, BOT_TOKEN_HELP
from lockstitch.config.installation import home_workspace
from lockstitch.db.cipher import Cipher
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.faults import fault_point
from lockstitch.identity.models import Person, Workspace
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClients
from lockstitch.surfaces.slack.install.connection import (
    EMAIL_SCOPE_ADVICE,
    ORG_WIDE_REFUSAL,
    BadToken,
    Identity,
    bind,
    identify,
    missing_scopes_advice,
    open_socket_url,
    unreachable_advice,
)
from lockstitch.surfaces.slack.install.manifest import EMAIL_SCOPE, VITAL_SCOPES

BOT, APP = "bot_token", "app_token"
_KINDS = {"xoxb-": "the bot token", "xapp-": "the app-level token", "xoxp-": "a user token"}


class TokenMistakes(LockstitchError):
    """What is wrong with the pasted tokens. No message quotes a token."""

    def __init__(self, by_field: dict[str, str]) -> None:
        super().__init__(" ".join(by_field.values()))
        self.by_field = by_field


async def connect_pasted(
    database: Database, clients: SlackClients, admin: Person, bot_token: str, app_token: str
) -> None:
    """Checks both tokens and stores them. If it raises TokenMistakes, nothing was changed."""
    bot_token, app_token = bot_token.strip(), app_token.strip()
    if bot_token.startswith("xapp-") and app_token.startswith("xoxb-"):
        raise TokenMistakes({APP: "The two tokens are swapped. The one that starts with `xapp-` goes here."})
    _raise_any(
        {
            APP: _misspelling(app_token, "xapp-", APP_TOKEN_HELP),
            BOT: _misspelling(bot_token, "xoxb-", BOT_TOKEN_HELP),
        }
    )
    try:
        identity = await _ask_slack(clients, await database.read(home_workspace), bot_token, app_token)
    except TryLater as trouble:
        raise TokenMistakes({APP: unreachable_advice(trouble)}) from None
    try:
        await database.write(_store, database.cipher, admin, identity, bot_token, app_token)
    except LockstitchError:  # Another admin was quicker.
        _raise_any({BOT: _unfitness(await database.read(home_workspace), identity)})
        raise
    fault_point("after_tokens_stored")


def _misspelling(token: str, prefix: str, where: str) -> str | None:
    if not token:
        return f"This token is missing. {where}"
    if re.search("[\"'`“”‘’]", token):
        return "Leave out the quotes, and paste only the token."
    if "=" in token:
        return "Leave out the name and the `=`, and paste only the token."
    if re.search(r"\s", token):
        return "There is a space inside this token. Copy it again."
    if token.startswith("xoxe"):
        return (
            "This token expires, as token rotation is on. Make the app from the link above, which has it off."
        )
    if not token.startswith(prefix):
        kind = _KINDS.get(token[:5])
        return f"This is {kind}. {where}" if kind else f"This does not start with `{prefix}`. {where}"
    if not re.fullmatch(r"[\w.-]{1,500}", token, re.ASCII):
        return "This has characters that no token has. Copy it again with Slack's Copy button."
    return None


async def _ask_slack(clients: SlackClients, workspace: Workspace, bot_token: str, app_token: str) -> Identity:
    app_mistake = None
    try:
        # The address is never opened: Slack would send that socket a share of the events.
        await open_socket_url(clients, app_token, "This token")
    except BadToken as refusal:
        app_mistake = str(refusal)
    try:
        identity = await identify(clients, bot_token, "This token")
    except BadToken as refusal:
        raise TokenMistakes(({APP: app_mistake} if app_mistake else {}) | {BOT: str(refusal)}) from None
    _raise_any({APP: app_mistake, BOT: _unfitness(workspace, identity)})
    _raise_any({APP: await _mismatch(clients, identity, bot_token, app_token)})
    return identity


def _unfitness(workspace: Workspace, identity: Identity) -> str | None:
    if identity.is_org_wide and workspace.slack_team_id != identity.team_id:
        return ORG_WIDE_REFUSAL
    if workspace.slack_team_id not in (None, identity.team_id):
        return (
            f"This token is for the Slack workspace {identity.team_name} ({identity.team_id}), but the data "
            f"here belongs to {workspace.name} ({workspace.slack_team_id}). Install the app there."
        )
    if any(scope not in identity.scopes for scope in VITAL_SCOPES):
        return missing_scopes_advice(identity.scopes)
    return EMAIL_SCOPE_ADVICE if workspace.is_by_invitation and EMAIL_SCOPE not in identity.scopes else None


async def _mismatch(clients: SlackClients, identity: Identity, bot_token: str, app_token: str) -> str | None:
    """Notices tokens of different apps. An app-level token holds its app's id, as does a bot's profile."""
    try:
        bot = await clients.for_token(bot_token).call("users.info", user=identity.bot_user_id)
    except Refused:
        return None
    bots_app = bot["user"].get("profile", {}).get("api_app_id")
    spelt = re.match(r"xapp-\d+-(A[A-Z0-9]+)-", app_token)
    if not (bots_app and spelt) or bots_app == spelt[1]:
        return None
    return (
        f"These tokens are of two different apps: this one of {spelt[1]}, and the bot token of {bots_app}. "
        "Copy both from the same app."
    )


def _raise_any(mistakes: dict[str, str | None]) -> None:
    if found := {field: mistake for field, mistake in mistakes.items() if mistake}:
        raise TokenMistakes(found)


def _store(
    tx: Session, cipher: Cipher, admin: Person, identity: Identity, bot_token: str, app_token: str
) -> None:
    workspace = bind(tx, cipher, identity, bot_token)
    workspace.sealed_slack_app_token = cipher.seal(app_token)
    # So that what is said before the first socket opens is caught up on.
    workspace.slack_heard_until = workspace.slack_heard_until or now()
    log_activity(tx, admin, AuditAction.SLACK_CONNECTED, workspace.id, workspace.name)
