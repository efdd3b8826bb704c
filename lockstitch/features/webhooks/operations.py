"""The operations on webhooks. No variable of the host can be named through them."""

from typing import Any

from pydantic import Field
from sqlalchemy.orm import Session

from lockstitch.config.agents import lock_workspace, stored_form
from lockstitch.config.applying import store_entries
from lockstitch.config.credentials import LONGEST_SECRET
from lockstitch.config.editing import BadValues, Seen, edited
from lockstitch.config.schema import WebhookEntry
from lockstitch.config.values import WebhookName
from lockstitch.features.webhooks import service
from lockstitch.features.webhooks.service import Webhook, WebhookSecret, known_webhook
from lockstitch.identity.token_models import Scope
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.definition import operation
from lockstitch.operations.models import AuditAction
from lockstitch.operations.runner import Context
from lockstitch.operations.schemas import Arguments, Changes, Page, PagedByName, page_by_name

KEYS = [key for key in WebhookEntry.model_fields if key not in service.OWN_SECRET]


class OneWebhook(Arguments):
    name: WebhookName = Field(examples=["new-ticket"])


class _Values(OneWebhook):
    values: dict[str, Any] = Field(
        description=f"As under [webhooks.NAME] in a config file: {', '.join(KEYS)}.",
        examples=[{"instructions": "Sum the ticket up."}],
    )

    @property
    def own_values(self) -> dict[str, Any]:
        if stray := self.values.keys() - set(KEYS):
            raise BadValues(dict.fromkeys(sorted(stray), f"the keys are {', '.join(KEYS)}"))
        return self.values


class Edit(_Values):
    seen: Seen = None


class Secret(OneWebhook):
    secret: str = Field(default="", max_length=LONGEST_SECRET, description="Left out, one is generated.")


class NewWebhook(_Values, Secret):
    pass


@operation("GET /webhooks", Scope.READ, Scope.MANAGE, for_agents=True)
def list_webhooks(tx: Session, context: Context, given: PagedByName) -> Page[Webhook]:
    """List the webhooks, without their secrets."""
    webhooks = service.describe_webhooks(tx, context.cipher, context.workspace_id)
    return page_by_name(webhooks.values(), given, lambda webhook: webhook.name)


@operation("POST /webhooks", Scope.MANAGE, for_agents=True)
def add_webhook(tx: Session, context: Context, given: NewWebhook) -> WebhookSecret:
    """Add a webhook. A generated secret is returned now, and never again."""
    workspace, name = lock_workspace(tx, context.workspace_id), given.name
    if name in workspace.webhooks:
        raise BadValues({"name": f"there is a webhook {name} already; remove it, or use another name"})
    log_activity(tx, context.person, AuditAction.WEBHOOK_ADDED, workspace.id, name)
    return service.store_with_secret(tx, context.cipher, workspace, name, given.own_values, given.secret)


@operation("PATCH /webhooks/{name}", Scope.MANAGE, for_agents=True, must_log=False)
def edit_webhook(tx: Session, context: Context, given: Edit) -> Changes:
    """Change these of a webhook's values. Null removes an optional one."""
    before = known_webhook(workspace := lock_workspace(tx, context.workspace_id), given.name)
    if (entry := edited(before, given.own_values, given.seen)) == before:
        return Changes(changes=[])
    service.store_webhook(tx, workspace, given.name, entry)
    log_activity(tx, context.person, AuditAction.WEBHOOK_EDITED, workspace.id, given.name)
    return Changes(changes=[f"Changed the webhook {given.name}."])


@operation("PUT /webhooks/{name}/secret", Scope.MANAGE, for_agents=True)
def replace_webhook_secret(tx: Session, context: Context, given: Secret) -> WebhookSecret:
    """Give a webhook a new secret. The old one stops working at once."""
    entry = known_webhook(workspace := lock_workspace(tx, context.workspace_id), given.name)
    if entry.secret_env:  # The next start with the config file would bring the old one back.
        raise BadValues({"secret": f"it is the host's variable {entry.secret_env}, so change it there"})
    log_activity(tx, context.person, AuditAction.WEBHOOK_SECRET_REPLACED, workspace.id, given.name)
    return service.store_with_secret(
        tx, context.cipher, workspace, given.name, stored_form(entry), given.secret
    )


@operation("DELETE /webhooks/{name}", Scope.MANAGE, for_agents=True)
def remove_webhook(tx: Session, context: Context, given: OneWebhook) -> Changes:
    """Remove a webhook. Deliveries that it has accepted still run."""
    known_webhook(workspace := lock_workspace(tx, context.workspace_id), name := given.name)
    store_entries(tx, workspace, "webhooks", {n: e for n, e in workspace.webhooks.items() if n != name})
    log_activity(tx, context.person, AuditAction.WEBHOOK_REMOVED, workspace.id, name)
    return Changes(changes=[f"Removed the webhook {name}."])
