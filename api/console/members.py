"""Members: who is an admin, who is invited, and who may use the agent."""

from collections.abc import Awaitable
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Path, Query, Response
from fastapi.responses import RedirectResponse

from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin, Visit
from lockstitch.errors import LockstitchError
from lockstitch.features.members.access import choose_access
from lockstitch.features.members.service import (
    invitation_records,
    invite,
    member_records,
    set_admin,
    withdraw_invitation,
)
from lockstitch.identity.models import Workspace
from lockstitch.services import Services

_ROWS = 50
_Key = Annotated[int, Query(ge=0, le=LARGEST_ID)]


class _View:
    """Where in the lists the admin is. A change comes back to it."""

    def __init__(
        self, search: Annotated[str, Query(max_length=300)] = "", after: _Key = 0, invited_after: _Key = 0
    ) -> None:
        self.search, self.after, self.invited_after = search.strip(), after, invited_after

    def query(self, **changes: int) -> str:
        given = urlencode({name: value for name, value in (vars(self) | changes).items() if value})
        return given and f"?{given}"


View = Annotated[_View, Depends()]


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/members"), services.database

    @router.get("")
    async def show(visit: Admin, view: View) -> Response:
        return await members_page(visit, view, {})

    @router.post("/access")
    async def set_access(visit: Admin, view: View) -> Response:
        choosing = choose_access(database, services.slack_clients, visit.person, visit.field("access"))
        return await change(visit, view, "access", choosing)

    @router.post("/invitations")
    async def add_invitation(visit: Admin, view: View) -> Response:
        inviting = database.write(invite, visit.person, visit.field("email"), bool(visit.field("admin")))
        return await change(visit, view, "email", inviting)

    @router.post("/invitations/withdraw")
    async def withdraw(visit: Admin, view: View) -> Response:
        withdrawing = database.write(withdraw_invitation, visit.person, visit.field("email"))
        return await change(visit, view, "invitations", withdrawing)

    @router.post("/{person_id}/admin")
    async def make_or_remove_admin(
        visit: Admin, view: View, person_id: Annotated[int, Path(ge=1, le=LARGEST_ID)]
    ) -> Response:
        is_admin = visit.field("admin") == "yes"
        setting = database.write(set_admin, visit.person, person_id, is_admin)
        steps_down = person_id == visit.person.id and not is_admin
        return await change(visit, view, "people", setting, then="/" if steps_down else "")

    async def change(
        visit: Visit, view: _View, where: str, work: Awaitable[None], then: str = ""
    ) -> Response:
        try:
            await work
        except LockstitchError as refusal:
            return await members_page(visit, view, {where: str(refusal)})
        return RedirectResponse(then or f"/members{view.query()}", 303)

    async def members_page(visit: Visit, view: _View, errors: dict[str, str]) -> Response:
        workspace = await database.read(lambda tx: tx.get_one(Workspace, visit.person.workspace_id))
        people = await database.read(
            member_records, workspace.id, search=view.search, after=view.after, most=_ROWS + 1
        )
        invitations = await database.read(
            invitation_records, workspace.id, search=view.search, after=view.invited_after, most=_ROWS + 1
        )
        return await page(
            services,
            visit,
            "members.html",
            422 if errors else 200,
            section="members",
            workspace=workspace,
            view=view,
            errors=errors,
            people=people,
            invitations=invitations,
            rows=_ROWS,
        )

    return router
