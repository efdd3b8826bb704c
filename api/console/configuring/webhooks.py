"""Adding, changing and removing webhooks."""

from fastapi import APIRouter, HTTPException, Response
from sqlalchemy.orm import Session

from api.console.configuring import wording
from api.console.configuring.fields import Field, fields_of
from api.console.configuring.forms import Form, saved
from api.console.configuring.saving import workspace_of
from api.console.listing import ROWS, refused_as
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.config.editing import Edit, checked, edited
from lockstitch.config.schema import Section, WebhookEntry, WebhookName
from lockstitch.config.store import published_agents, webhook_of
from lockstitch.features.webhooks import service
from lockstitch.services import Services


class _Beside(Section):
    """What the forms ask for, and the entry does not hold."""

    name: WebhookName
    secret: str = ""


_NAME, _SECRET = fields_of(_Beside, wording.BESIDE_A_WEBHOOK)
_ENTRY = fields_of(WebhookEntry, wording.WEBHOOK)
_AT_FIRST = ("instructions", "agent", "channel")


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/webhooks"), services.database

    async def entry_fields(visit: Visit) -> list[Field]:
        handles = list(await database.read(published_agents, visit.person.workspace_id))
        return [each.offering(handles) if each.name == "agent" else each for each in _ENTRY]

    async def new_fields(visit: Visit) -> list[Field]:
        return [_NAME, *(each for each in await entry_fields(visit) if each.name in _AT_FIRST), _SECRET]

    async def list_page(visit: Visit, form: Form, after: str = "", saved: bool = False) -> Response:
        found = await database.read(service.webhook_records, database.cipher, visit.person.workspace_id)
        hooks = [each for each in found if each["name"] > after]
        following = hooks[ROWS - 1]["name"] if hooks[ROWS:] else None
        context = {"form": form, "hooks": hooks[:ROWS], "after": following, "saved": saved}
        return await page(services, visit, "configuring/webhooks.html", form.status, **context)

    async def hook_page(
        visit: Visit, name: str, form: Form | None = None, secret_form: Form | None = None, **more: object
    ) -> Response:
        found = await database.read(service.webhook_records, database.cipher, visit.person.workspace_id)
        hook = next((each for each in found if each["name"] == name), None)
        if not (hook and (entry := webhook_of(await database.read(workspace_of, visit.person), name))):
            raise HTTPException(404, "There is no webhook of that name.")
        form = form or Form.showing(await entry_fields(visit), entry)
        secret_form = secret_form or Form.posted([_SECRET], {})
        return await page(
            services,
            visit,
            "configuring/webhook.html",
            max(form.status, secret_form.status),
            hook=hook,
            address=services.environment.console_url + hook["path"],
            form=form,
            secret_form=secret_form,
            **more,
        )

    @router.get("")
    async def show_all(visit: Admin, after: str = "", saved: bool = False) -> Response:
        return await list_page(visit, Form.posted(await new_fields(visit), {}), after, saved)

    @router.post("")
    async def add(visit: Admin) -> Response:
        def work(tx: Session, edit: Edit) -> str | None:
            name = checked(_Beside, {"name": edit.values["name"]}).name
            values = {key: edit.values[key] for key in _AT_FIRST}
            return service.add_webhook(tx, database.cipher, visit.person, name, values, edit.values["secret"])

        if await (form := Form.posted(await new_fields(visit), visit.form)).save(services, work):
            return await with_its_secret(visit, visit.field("name").strip(), form)
        return await list_page(visit, form)

    async def with_its_secret(visit: Visit, name: str, form: Form) -> Response:
        """One that was generated is shown in this response, and in no other."""
        return (
            await hook_page(visit, name, generated=form.result) if form.result else saved(f"/webhooks/{name}")
        )

    @router.get("/{name}")
    async def show(visit: Admin, name: str, saved: bool = False) -> Response:
        return await hook_page(visit, name, saved=saved)

    @router.post("/{name}")
    async def save(visit: Admin, name: str) -> Response:
        def work(tx: Session, edit: Edit) -> None:
            service.edit_webhook(tx, visit.person, name, lambda entry: edited(entry, edit))

        if await (form := Form.posted(await entry_fields(visit), visit.form)).save(services, work):
            return saved(f"/webhooks/{name}")
        return await hook_page(visit, name, form)

    @router.post("/{name}/secret")
    async def replace_secret(visit: Admin, name: str) -> Response:
        def work(tx: Session, edit: Edit) -> str | None:
            return service.replace_secret(tx, database.cipher, visit.person, name, edit.values["secret"])

        if await (form := Form.posted([_SECRET], visit.form)).save(services, work):
            return await with_its_secret(visit, name, form)
        return await hook_page(visit, name, secret_form=form)

    @router.post("/{name}/remove")
    async def remove(visit: Admin, name: str) -> Response:
        with refused_as(404):
            await database.write(service.remove_webhook, visit.person, name)
        return saved("/webhooks")

    return router
