"""Checks that each webhook has its secret and its agent, and can post where it is meant to."""

from contextlib import suppress

from cli.doctor.findings import Finding, Installation, fail, note, ok
from lockstitch.config.schema import WebhookEntry
from lockstitch.config.store import webhook_of
from lockstitch.errors import LockstitchError
from lockstitch.features.webhooks.runs import no_agent
from lockstitch.features.webhooks.service import find_webhook_agent, secret_of
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClients
from lockstitch.surfaces.slack.install.connection_state import tokens_in_use


async def check_webhooks(installation: Installation) -> list[Finding]:
    workspace, findings = installation.stored.workspace, []
    for name in workspace.webhooks:
        entry = webhook_of(workspace, name)
        assert entry
        console = installation.environment.console_url
        if await _has_its_secret(installation, name, entry):
            findings.append(ok(f"{name} listens at {console}/hooks/{name}."))
        elif not entry.secret_env:
            findings.append(
                fail(f"{name} refuses everything. Give it a secret at {console}/webhooks/{name}.")
            )
        else:
            findings.append(fail(f"{name} refuses everything. Set {entry.secret_env} to a long random text."))
        with installation.stored.reopened() as database:
            if not await database.read(find_webhook_agent, workspace.id, entry):
                findings.append(fail(f"{name} refuses everything. {no_agent(entry)}"))
        if entry.channel:
            findings += installation.blocked_by("SLACK_API_URL") or [
                await _check_channel(installation, name, entry.channel)
            ]
    return findings


async def _has_its_secret(installation: Installation, name: str, entry: WebhookEntry) -> bool:
    with (
        installation.stored.reopened() as database,
        suppress(LockstitchError),
    ):  # A wrong key has its own finding.
        return bool(
            await database.read(secret_of, database.cipher, installation.stored.workspace.id, name, entry)
        )
    return False


async def _check_channel(installation: Installation, name: str, channel: str) -> Finding:
    environment = installation.environment
    bot_token, _ = tokens_in_use(environment, installation.stored.workspace, installation.stored.cipher)
    if not bot_token:
        return fail(f"{name} posts to {channel}, but Slack is not connected.")
    clients = SlackClients(environment.slack_api_url, installation.stored.cipher)
    try:
        found = await clients.for_token(bot_token).call("conversations.info", channel=channel)
    except TryLater as trouble:
        return note(f"The channel of {name} could not be checked. {trouble}.")
    except Refused:
        found = {"channel": {}}
    finally:
        await clients.close()
    if found["channel"].get("is_member") and not found["channel"].get("is_archived"):
        return ok(f"{name} posts to #{found['channel'].get('name')}.")
    return fail(f"{name} cannot post to {channel}. Check that id, and invite the app to the channel.")
