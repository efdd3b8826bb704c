"""Webhooks."""

from typing import Any

from pydantic import Field

from api.management import results
from api.management.operation import Arguments, Caller, PagedByName, operation, page_by_name
from lockstitch.config.credentials import LONGEST_SECRET
from lockstitch.config.editing import BadValues, checked
from lockstitch.config.schema import WebhookEntry, WebhookName
from lockstitch.db.records import Record
from lockstitch.features.webhooks import service
from lockstitch.identity.token_models import Scope

_KEYS = [key for key in WebhookEntry.model_fields if key not in ("secret_env", "from_console")]


class OneWebhook(Arguments):
    name: WebhookName = Field(examples=["new-ticket"])


class Values(OneWebhook):
    values: dict[str, Any] = Field(
        description=f"As under [webhooks.NAME] in a config file: {', '.join(_KEYS)}.",
        examples=[{"instructions": "Sum the ticket up."}],
    )

    @property
    def own_values(self) -> dict[str, Any]:
        if stray := self.values.keys() - set(_KEYS):
            raise BadValues(dict.fromkeys(sorted(stray), f"the keys are {', '.join(_KEYS)}"))
        return self.values


class Secret(OneWebhook):
    secret: str = Field(default="", max_length=LONGEST_SECRET, description="Left out, one is generated.")


class NewWebhook(Values, Secret):
    pass


@operation("GET /webhooks", results.Page[results.Webhook], Scope.READ, Scope.MANAGE, for_admins=True)
async def list_webhooks(caller: Caller, given: PagedByName) -> Record:
    """List the webhooks, without their secrets."""
    database = caller.services.database
    records = await database.read(service.webhook_records, database.cipher, caller.person.workspace_id)
    return page_by_name(records, given, "name")


@operation("POST /webhooks", results.WebhookSecret, Scope.MANAGE, for_admins=True)
async def add_webhook(caller: Caller, given: NewWebhook) -> Record:
    """Add a webhook. A generated secret is returned now, and never again."""
    database = caller.services.database
    secret = await database.write(
        service.add_webhook, database.cipher, caller.person, given.name, given.own_values, given.secret
    )
    return await _with_path(caller, given.name, secret)


@operation("PATCH /webhooks/{name}", results.Changes, Scope.MANAGE, for_admins=True)
async def edit_webhook(caller: Caller, given: Values) -> Record:
    """Change these of a webhook's values. Null removes an optional one."""

    def change(entry: WebhookEntry) -> WebhookEntry:
        return checked(WebhookEntry, entry.model_dump() | given.own_values)

    return {
        "changes": await caller.services.database.write(
            service.edit_webhook, caller.person, given.name, change
        )
    }


@operation("PUT /webhooks/{name}/secret", results.WebhookSecret, Scope.MANAGE, for_admins=True)
async def replace_webhook_secret(caller: Caller, given: Secret) -> Record:
    """Give a webhook a new secret. The old one stops working at once."""
    database = caller.services.database
    secret = await database.write(
        service.replace_secret, database.cipher, caller.person, given.name, given.secret
    )
    return await _with_path(caller, given.name, secret)


@operation("DELETE /webhooks/{name}", results.Changes, Scope.MANAGE, for_admins=True)
async def remove_webhook(caller: Caller, given: OneWebhook) -> Record:
    """Remove a webhook. Deliveries that it has accepted still run."""
    return {
        "changes": await caller.services.database.write(service.remove_webhook, caller.person, given.name)
    }


async def _with_path(caller: Caller, name: str, secret: str | None) -> Record:
    path = await caller.services.database.read(service.webhook_path, caller.person.workspace_id, name)
    return {"path": path, "secret": secret}
