"""Says which tokens are in use and what is wrong with them, for the console, `/readyz` and the terminal."""

from dataclasses import dataclass

from lockstitch.config.environment import Environment
from lockstitch.db.cipher import Cipher
from lockstitch.identity.models import Outage, Workspace

_OUTAGES = {
    Outage.DISCONNECTED: "Slack is disconnected. Work that needs it is paused, and all data is kept.",
    Outage.DEAD_TOKEN: "Slack no longer accepts the bot token. Work is paused, and all data is kept.",
    Outage.UNINSTALLED: "The Slack app was uninstalled, so waiting work, notes and skills are gone.",
}
_UNSIGNED = "`SLACK_SIGNING_SECRET` is not set, so nothing that Slack sends is believed."


@dataclass(frozen=True)
class ConnectionState:
    has_tokens: bool
    is_from_environment: bool
    transport: str
    trouble: str | None

    @property
    def works(self) -> bool:
        return self.has_tokens and not self.trouble


def connection_state(environment: Environment, workspace: Workspace) -> ConnectionState:
    is_from_environment = has_environments_token(environment, workspace)
    if workspace.slack_is_by_oauth and not is_from_environment:
        return ConnectionState(
            has_tokens=bool(workspace.sealed_slack_bot_token),
            is_from_environment=False,
            transport="HTTP",
            trouble=slack_trouble(workspace) or (None if environment.slack_signing_secret else _UNSIGNED),
        )
    return ConnectionState(
        has_tokens=is_from_environment or bool(workspace.sealed_slack_app_token),
        is_from_environment=is_from_environment,
        transport="HTTP" if is_from_environment and not environment.slack_app_token else "Socket Mode",
        trouble=slack_trouble(workspace),
    )


def has_environments_token(environment: Environment, workspace: Workspace) -> bool:
    return bool(environment.slack_bot_token) and not workspace.is_tenant


def holds_token(workspace: Workspace, cipher: Cipher, bot_token: str) -> bool:
    sealed = workspace.sealed_slack_bot_token
    return sealed is not None and cipher.unseal(sealed) == bot_token


def refresh_trouble(workspace: Workspace) -> str | None:
    """Warns that a token cannot be refreshed. The one in hand works until it expires."""
    if not (workspace.slack_refresh_error and (expires_at := workspace.slack_token_expires_at)):
        return None
    fix = "Check `SLACK_CLIENT_ID` and `SLACK_CLIENT_SECRET`."
    if not workspace.sealed_slack_refresh_token:
        fix = "Reinstall the app."
    until = "" if workspace.slack_outage else f", so work pauses on {expires_at:%d %b at %H:%M} UTC"
    return f"Slack will not refresh the bot token ({workspace.slack_refresh_error}){until}. {fix}"


def slack_trouble(workspace: Workspace) -> str | None:
    return _OUTAGES[workspace.slack_outage] if workspace.slack_outage else workspace.slack_socket_problem


def tokens_in_use(
    environment: Environment, workspace: Workspace, cipher: Cipher
) -> tuple[str | None, str | None]:
    """Returns the bot token and the app-level token. Those in the environment come first."""
    bot, app = workspace.sealed_slack_bot_token, workspace.sealed_slack_app_token
    if workspace.slack_is_by_oauth and not has_environments_token(environment, workspace):
        return bot and cipher.unseal(bot), None
    if environment.slack_bot_token or not (bot and app):
        return environment.slack_bot_token, environment.slack_app_token
    return cipher.unseal(bot), cipher.unseal(app)
