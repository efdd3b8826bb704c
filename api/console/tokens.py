"""The page where people make and revoke API tokens."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import RedirectResponse

from api.console.pages import page
from api.console.visit import LARGEST_ID, SignedIn, Visit
from lockstitch.db.records import Record
from lockstitch.errors import LockstitchError
from lockstitch.identity.token_models import Scope
from lockstitch.identity.tokens import LONGEST_NAME, BadToken, create_token, revoke_token, token_records
from lockstitch.services import Services

_TOKENS_A_PAGE = 50
_LIFETIMES = {"7": "In 7 days", "30": "In 30 days", "90": "In 90 days", "365": "In a year", "never": "Never"}
_SCOPES = {
    Scope.READ: "See agents, connections, webhooks, tasks and requests.",
    Scope.MANAGE: "Change agents, connections, webhooks and tasks.",
    Scope.CHAT: "Start, read and continue your chats.",
    Scope.APPROVALS: "Approve and reject in your name. Never give this to an agent.",
    Scope.ADMIN: "Manage members, workspaces and tokens, and read the activity log. It must speak in person.",
}
_BLANK_FORM = {"name": "", "read": "on", "days": "90"}


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/tokens"), services.database

    @router.get("")
    async def show(visit: SignedIn, before: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0) -> Response:
        return await tokens_page(visit, before=before)

    @router.post("")
    async def create(visit: SignedIn) -> Response:
        scopes, days = [each for each in Scope if visit.field(each)], visit.field("days")
        try:
            if days not in _LIFETIMES:
                raise BadToken("days", "Choose when the token expires.")
            lifetime = None if days == "never" else int(days)
            name, in_person = visit.field("name"), bool(visit.field("in_person"))
            made = await database.write(
                create_token, visit.person, name, scopes, lifetime, in_person=in_person
            )
        except BadToken as problem:
            return await tokens_page(visit, problem=problem)
        return await tokens_page(visit, made=made)

    @router.post("/{token_id}/revoke")
    async def revoke(visit: SignedIn, token_id: Annotated[int, Path(gt=0, le=LARGEST_ID)]) -> Response:
        try:
            await database.write(revoke_token, visit.person, token_id)
        except LockstitchError as why:
            raise HTTPException(404, str(why)) from None
        return RedirectResponse("/tokens", 303)

    async def tokens_page(
        visit: Visit, *, before: int = 0, made: Record | None = None, problem: BadToken | None = None
    ) -> Response:
        found = await database.read(token_records, visit.person, _TOKENS_A_PAGE + 1, before)
        return await page(
            services,
            visit,
            "tokens.html",
            422 if problem else 200,
            tokens=found[:_TOKENS_A_PAGE],
            older=found[_TOKENS_A_PAGE - 1]["id"] if len(found) > _TOKENS_A_PAGE else 0,
            made=made,
            typed=visit.form if problem else _BLANK_FORM,
            errors={problem.field: str(problem)} if problem else {},
            scopes=_SCOPES,
            lifetimes=_LIFETIMES,
            longest_name=LONGEST_NAME,
            address=services.environment.console_url,
        )

    return router
