"""The pages on which an admin adds, changes and removes webhooks."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from api.console.configuring.fields import Field, fields_of, offering
from api.console.configuring.forms import Form, saved
from api.console.listing import ROWS
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.config.declaring import Section, setting
from lockstitch.config.schema import WebhookEntry
from lockstitch.config.store import load_workspace, published_agents
from lockstitch.features.webhooks import operations
from lockstitch.features.webhooks.service import WebhookSecret, describe_webhooks, known_webhook
from lockstitch.services import Services


class _Beside(Section):
    """What the forms ask for, and the entry does not hold."""

    name: str = setting(..., "Name", unset="such as new-ticket")
    """The name is the last part of its address."""
    secret: str = setting("", "Secret", widget="secret")
    """Paste the sender's, or leave this empty to have one generated and shown once."""


_NAME, _SECRET = fields_of(_Beside)
_ENTRY = fields_of(WebhookEntry)
_NEW = [_NAME, *fields_of(WebhookEntry, "instructions", "agent", "channel"), _SECRET]


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/webhooks"), services.database

    async def with_agents(visit: Visit, fields: list[Field]) -> list[Field]:
        return offering(fields, "agent", await database.read(published_agents, visit.person.workspace_id))

    async def list_page(visit: Visit, form: Form, after: str = "", saved: bool = False) -> Response:
        found = await visit.run(operations.list_webhooks, cursor=after, limit=ROWS)
        context = {"form": form, "hooks": found.items, "after": found.next, "saved": saved}
        return await page(services, visit, "configuring/webhooks.html", form.status, **context)

    async def known(visit: Visit, name: str) -> WebhookEntry:
        return known_webhook(await database.read(load_workspace, visit.person.workspace_id), name)

    async def hook_page(
        visit: Visit, name: str, form: Form | None = None, secret_form: Form | None = None, **more: object
    ) -> Response:
        entry = await known(visit, name)
        hook = (await database.read(describe_webhooks, database.cipher, visit.person.workspace_id))[name]
        form = form or Form.showing(await with_agents(visit, _ENTRY), entry)
        secret_form = secret_form or Form.posted([_SECRET], {})
        return await page(
            services,
            visit,
            "configuring/webhook.html",
            max(form.status, secret_form.status),
            hook=hook,
            address=services.environment.console_url + hook.path,
            form=form,
            secret_form=secret_form,
            **more,
        )

    async def with_its_secret(visit: Visit, name: str, made: WebhookSecret) -> Response:
        """Shows a secret that was generated, in this response and in no other."""
        return (
            await hook_page(visit, name, generated=made.secret) if made.secret else saved(f"/webhooks/{name}")
        )

    @router.get("")
    async def show_all(
        visit: Admin, after: Annotated[str, Query(max_length=200)] = "", saved: bool = False
    ) -> Response:
        return await list_page(visit, Form.posted(await with_agents(visit, _NEW), {}), after, saved)

    @router.post("")
    async def add(visit: Admin) -> Response:
        async def run(values: dict[str, Any]) -> WebhookSecret:
            beside = {key: values.pop(key) for key in _Beside.model_fields}
            return await visit.run(operations.add_webhook, values=values, **beside)

        if made := await (form := Form.posted(await with_agents(visit, _NEW), visit.form)).submit(run):
            return await with_its_secret(visit, visit.field("name").strip(), made)
        return await list_page(visit, form)

    @router.get("/{name}")
    async def show(visit: Admin, name: str, saved: bool = False) -> Response:
        return await hook_page(visit, name, saved=saved)

    @router.post("/{name}")
    async def save(visit: Admin, name: str) -> Response:
        form = Form.posted(await with_agents(visit, _ENTRY), visit.form)
        if await form.save(visit, operations.edit_webhook, name=name):
            return saved(f"/webhooks/{name}")
        return await hook_page(visit, name, form)

    @router.post("/{name}/secret")
    async def replace_secret(visit: Admin, name: str) -> Response:
        form = Form.posted([_SECRET], visit.form)
        if made := await form.submit(
            lambda values: visit.run(operations.replace_webhook_secret, name=name, **values)
        ):
            return await with_its_secret(visit, name, made)
        return await hook_page(visit, name, secret_form=form)

    @router.post("/{name}/remove")
    async def remove(visit: Admin, name: str) -> Response:
        await known(visit, name)
        await visit.run(operations.remove_webhook, name=name)
        return saved("/webhooks")

    return router
