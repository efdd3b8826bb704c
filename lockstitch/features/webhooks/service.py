"""Finds, describes and stores webhooks, and keeps their secrets."""

import os
import re
import secrets
from typing import Any

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.config.agents import stored_form
from lockstitch.config.applying import store_entries
from lockstitch.config.credentials import checked_secret, sealed_secret, store_secret
from lockstitch.config.editing import BadValues, Values, checked
from lockstitch.config.installation import home_workspace
from lockstitch.config.models import Agent
from lockstitch.config.schema import WebhookEntry
from lockstitch.config.store import list_agents, published_agents, webhook_of
from lockstitch.conversations.addressing.summons import choose_agent
from lockstitch.db.cipher import Cipher
from lockstitch.errors import NotFound
from lockstitch.features.webhooks.deliveries import Rejected
from lockstitch.identity.models import Workspace
from lockstitch.operations.schemas import Result, Time
from lockstitch.runs.models import Run

SHORTEST_SECRET = 16
OWN_SECRET = {"secret_env": None, "from_console": True}


class Webhook(Result):
    name: str
    path: str
    values: dict[str, Any]
    has_secret: bool
    last_run_at: Time | None


class WebhookSecret(Result):
    path: str
    secret: str | None = Field(description="Set only if it was generated.")


def secret_of(tx: Session, cipher: Cipher, workspace_id: int, name: str, entry: WebhookEntry) -> str:
    """Returns the webhook's secret, which is empty if it is not set."""
    if entry.secret_env:
        return os.environ.get(entry.secret_env, "").strip()
    sealed = sealed_secret(tx, workspace_id, name, entry)
    return cipher.unseal(sealed) if sealed else ""


def webhook_path(tx: Session, workspace_id: int, name: str) -> str:
    return f"/hooks/{name}" if workspace_id == home_workspace(tx).id else f"/hooks/{workspace_id}/{name}"


def describe_webhooks(tx: Session, cipher: Cipher, workspace_id: int) -> dict[str, Webhook]:
    workspace = tx.get_one(Workspace, workspace_id)
    ours = select(Run.webhook, func.max(Run.created_at)).filter_by(workspace_id=workspace_id)
    latest = dict(tx.execute(ours.where(Run.webhook.in_(workspace.webhooks)).group_by(Run.webhook)).all())
    return {
        name: Webhook(
            name=name,
            path=webhook_path(tx, workspace_id, name),
            values=stored_form(entry := known_webhook(workspace, name)),
            has_secret=bool(secret_of(tx, cipher, workspace_id, name, entry)),
            last_run_at=latest.get(name),
        )
        for name in workspace.webhooks
    }


def find_receiver(
    tx: Session, cipher: Cipher, number: str | None, name: str
) -> tuple[int, WebhookEntry, str]:
    """Finds the workspace, the entry and the secret of the webhook whose path has this number and name."""
    workspace = home_workspace(tx) if number is None else None
    if number and re.fullmatch(r"[0-9]{1,18}", number):
        workspace = tx.get(Workspace, int(number))
    if not (workspace and (entry := webhook_of(workspace, name))):
        raise Rejected(404, "There is no such webhook.")
    return workspace.id, entry, secret_of(tx, cipher, workspace.id, name, entry)


def known_webhook(workspace: Workspace, name: str) -> WebhookEntry:
    if not (entry := webhook_of(workspace, name)):
        raise NotFound("There is no webhook of that name.")
    return entry


def find_webhook_agent(tx: Session, workspace_id: int, entry: WebhookEntry) -> Agent | None:
    """Finds the agent that it names, or the default one if it names none. No other ever stands in."""
    agent = choose_agent(list_agents(tx, workspace_id), entry.agent, None, None)
    return None if isinstance(agent, str) or entry.agent not in (None, agent.handle) else agent


def store_with_secret(
    tx: Session, cipher: Cipher, workspace: Workspace, name: str, values: Values, pasted: str
) -> WebhookSecret:
    entry = checked(WebhookEntry, {**values, **OWN_SECRET})
    secret = checked_secret(pasted, SHORTEST_SECRET) if pasted else secrets.token_urlsafe(32)
    store_webhook(tx, workspace, name, entry)
    store_secret(tx, workspace.id, name, entry, cipher.seal(secret))
    return WebhookSecret(path=webhook_path(tx, workspace.id, name), secret=None if pasted else secret)


def store_webhook(tx: Session, workspace: Workspace, name: str, entry: WebhookEntry) -> None:
    if entry.agent and entry.agent not in published_agents(tx, workspace.id):
        raise BadValues({"agent": "no published agent has that handle"})
    if not find_webhook_agent(tx, workspace.id, entry):
        raise BadValues({"agent": "there is no default agent, so choose one"})
    store_entries(tx, workspace, "webhooks", workspace.webhooks | {name: stored_form(entry)})
