"""What can be done with webhooks from afar. No variable of the host can be named from there."""

import os
import secrets
from collections.abc import Callable, Mapping
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.config.agents import lock_workspace, stored_form
from lockstitch.config.applying import store_entries
from lockstitch.config.credentials import checked_secret, sealed_secret, store_secret
from lockstitch.config.editing import BadValues, NoSuchEntry, checked
from lockstitch.config.installation import home_workspace
from lockstitch.config.models import Agent
from lockstitch.config.schema import WebhookEntry
from lockstitch.config.store import list_agents, published_agents, webhook_of
from lockstitch.conversations.addressing.choosing import choose_agent
from lockstitch.db.cipher import Cipher
from lockstitch.db.records import Record, time_record
from lockstitch.identity.models import Person, Workspace
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.runs.models import Run

SHORTEST_SECRET = 16
_OWN_SECRET = {"secret_env": None, "from_console": True}


def secret_of(tx: Session, cipher: Cipher, workspace_id: int, name: str, entry: WebhookEntry) -> str:
    """Empty if it is not set."""
    if entry.secret_env:
        return os.environ.get(entry.secret_env, "").strip()
    sealed = sealed_secret(tx, workspace_id, name, entry)
    return cipher.unseal(sealed) if sealed else ""


def webhook_path(tx: Session, workspace_id: int, name: str) -> str:
    return f"/hooks/{name}" if workspace_id == home_workspace(tx).id else f"/hooks/{workspace_id}/{name}"


def webhook_records(tx: Session, cipher: Cipher, workspace_id: int) -> list[Record]:
    workspace = tx.get_one(Workspace, workspace_id)
    ours = select(Run.webhook, func.max(Run.created_at)).filter_by(workspace_id=workspace_id)
    latest = dict(tx.execute(ours.where(Run.webhook.in_(workspace.webhooks)).group_by(Run.webhook)).all())
    return [
        {
            "name": name,
            "path": webhook_path(tx, workspace_id, name),
            "values": stored_form(entry := known_webhook(workspace, name)),
            "has_secret": bool(secret_of(tx, cipher, workspace_id, name, entry)),
            "last_run_at": time_record(latest.get(name)),
        }
        for name in sorted(workspace.webhooks)
    ]


def known_webhook(workspace: Workspace, name: str) -> WebhookEntry:
    if not (entry := webhook_of(workspace, name)):
        raise NoSuchEntry("There is no webhook of that name.")
    return entry


def find_webhook_agent(tx: Session, workspace_id: int, entry: WebhookEntry) -> Agent | None:
    """The agent that it names, or the default one if it names none. No other ever stands in."""
    agent = choose_agent(list_agents(tx, workspace_id), entry.agent, None, None)
    return None if isinstance(agent, str) or entry.agent not in (None, agent.handle) else agent


def add_webhook(
    tx: Session, cipher: Cipher, admin: Person, name: str, values: Mapping[str, Any], pasted: str
) -> str | None:
    """Returns the secret if it had to be generated. It is never given out again."""
    workspace = lock_workspace(tx, admin.workspace_id)
    if name in workspace.webhooks:
        raise BadValues({"name": f"there is a webhook {name} already; remove it, or use another name"})
    log_activity(tx, admin, AuditAction.WEBHOOK_ADDED, workspace.id, name)
    return _store_with_secret(tx, cipher, workspace, name, values, pasted)


def edit_webhook(
    tx: Session, admin: Person, name: str, change: Callable[[WebhookEntry], WebhookEntry]
) -> list[str]:
    workspace = lock_workspace(tx, admin.workspace_id)
    before = known_webhook(workspace, name)
    entry = change(before).model_copy(update=before.model_dump(include=set(_OWN_SECRET)))
    if entry == before:
        return []
    _store(tx, workspace, name, entry)
    log_activity(tx, admin, AuditAction.WEBHOOK_EDITED, workspace.id, name)
    return [f"Changed the webhook {name}."]


def replace_secret(tx: Session, cipher: Cipher, admin: Person, name: str, pasted: str) -> str | None:
    """As when it is added. The old one stops working at once."""
    workspace = lock_workspace(tx, admin.workspace_id)
    if (entry := known_webhook(workspace, name)).secret_env:
        # The next start with the config file would bring the old one back.
        raise BadValues({"secret": f"it is the host's variable {entry.secret_env}, so change it there"})
    log_activity(tx, admin, AuditAction.WEBHOOK_SECRET_REPLACED, workspace.id, name)
    return _store_with_secret(tx, cipher, workspace, name, stored_form(entry), pasted)


def remove_webhook(tx: Session, admin: Person, name: str) -> list[str]:
    """Deliveries that it has accepted still run."""
    workspace = lock_workspace(tx, admin.workspace_id)
    known_webhook(workspace, name)
    store_entries(tx, workspace, "webhooks", {n: e for n, e in workspace.webhooks.items() if n != name})
    log_activity(tx, admin, AuditAction.WEBHOOK_REMOVED, workspace.id, name)
    return [f"Removed the webhook {name}."]


def _store_with_secret(
    tx: Session, cipher: Cipher, workspace: Workspace, name: str, values: Mapping[str, Any], pasted: str
) -> str | None:
    entry = checked(WebhookEntry, {**values, **_OWN_SECRET})
    secret = checked_secret(pasted, SHORTEST_SECRET) if pasted else secrets.token_urlsafe(32)
    _store(tx, workspace, name, entry)
    store_secret(tx, workspace.id, name, entry, cipher.seal(secret))
    return None if pasted else secret


def _store(tx: Session, workspace: Workspace, name: str, entry: WebhookEntry) -> None:
    if entry.agent and entry.agent not in published_agents(tx, workspace.id):
        raise BadValues({"agent": "no published agent has that handle"})
    if not find_webhook_agent(tx, workspace.id, entry):
        raise BadValues({"agent": "there is no default agent, so choose one"})
    store_entries(tx, workspace, "webhooks", workspace.webhooks | {name: stored_form(entry)})
