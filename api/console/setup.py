"""Set-up: a model, Slack, and the admin's own Slack account."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from api.console.model_choice import load_choice
from api.console.model_form import FieldError, ModelForm, prove
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.access.sign_in import CODE_LIFETIME, issue_slack_code
from lockstitch.agent.models import store_connection
from lockstitch.services import Services
from lockstitch.surfaces.slack.manifest import app_manifest, create_app_link


def routes(services: Services) -> APIRouter:
    router, database, environment = APIRouter(prefix="/setup"), services.database, services.environment

    @router.get("")
    async def show(visit: Admin) -> Response:
        return await setup_page(visit, ModelForm())

    @router.post("/model")
    async def connect_model(visit: Admin) -> Response:
        if fixed_by := (await database.read(load_choice, services, visit.person)).fixed_by:
            raise HTTPException(409, f"The model is fixed by {fixed_by}. Change it there.")
        form = ModelForm.posted(visit)
        try:
            connection = await prove(services, form, visit.field("key"))
        except FieldError as error:
            form.errors[error.name] = str(error)
            return await setup_page(visit, form, status=422)
        await database.write(store_connection, database.cipher, visit.person.workspace_id, connection)
        return RedirectResponse(form.back, 303)

    @router.post("/slack-account")
    async def issue_code(visit: Admin) -> Response:
        if visit.person.slack_user_id or not environment.slack_bot_token:
            return RedirectResponse("/setup", 303)
        # Only its digest is stored, so this response is the one place where the code shows.
        return await setup_page(visit, ModelForm(), code=await database.write(issue_slack_code, visit.person))

    @router.get("/slack-account")
    async def is_linked(visit: Admin) -> dict[str, bool]:
        return {"linked": visit.person.slack_user_id is not None}

    async def setup_page(visit: Visit, form: ModelForm, status: int = 200, code: str = "") -> Response:
        transport = "Socket Mode" if environment.slack_app_token else "the HTTP Events API"
        return await page(
            services,
            visit,
            "setup.html",
            status,
            choice=await database.read(load_choice, services, visit.person),
            form=form,
            slack_transport=transport if environment.slack_bot_token else None,
            create_app_link=create_app_link(app_manifest()),
            code=code,
            code_minutes=CODE_LIFETIME.seconds // 60,
            temporal_ui_url=services.temporal_ui_url,
            temporal_address=environment.temporal_address,
        )

    return router
