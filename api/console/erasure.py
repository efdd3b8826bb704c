"""Erasing a person, once the admin has seen what that takes away and has typed their name."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response
from fastapi.responses import RedirectResponse

from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin, Visit
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Person
from lockstitch.maintenance.erasure_requests import NoSuchPerson, erasable, holdings, order_erasure
from lockstitch.services import Services

PersonId = Annotated[int, Path(ge=1, le=LARGEST_ID)]


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/members/{person_id}/erase"), services.database

    @router.get("")
    async def ask(visit: Admin, person_id: PersonId) -> Response:
        return await confirmation(visit, await find(visit, person_id))

    @router.post("")
    async def erase(visit: Admin, person_id: PersonId) -> Response:
        person = await find(visit, person_id)
        if person.id == visit.person.id:
            return await confirmation(visit, person, "You cannot erase yourself. Another admin can.")
        if visit.field("name").casefold().split() != person.name.casefold().split():
            return await confirmation(visit, person, "That is not their name. Nothing was erased.")
        try:
            await services.workflow_client.commit(order_erasure, visit.person, person.id)
        except LockstitchError as refusal:
            return await confirmation(visit, person, str(refusal))
        return RedirectResponse("/members", 303)

    async def find(visit: Visit, person_id: int) -> Person:
        try:
            return await database.read(erasable, visit.person, person_id)
        except NoSuchPerson:
            raise HTTPException(404) from None

    async def confirmation(visit: Visit, person: Person, error: str = "") -> Response:
        held = await database.read(holdings, person)
        status = 422 if error else 200
        return await page(
            services, visit, "erase.html", status, section="members", whom=person, held=held, error=error
        )

    return router
