"""The list of the pages that agents have published, for admins to watch and delete."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from api.console.listing import ROWS, Before, RowId
from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin
from lockstitch.features.pages.operations import delete_page, list_pages
from lockstitch.features.pages.viewing import READERS
from lockstitch.services import Services


def routes(services: Services) -> APIRouter:
    router = APIRouter(prefix="/pages")

    @router.get("")
    async def show(visit: Admin, before: Before = LARGEST_ID, done: str = "") -> Response:
        found = await visit.run(list_pages, cursor=before, limit=ROWS)
        context = {"pages": found.items, "older": found.next, "readers": READERS}
        return await page(services, visit, "records/pages.html", 200, section="pages", done=done, **context)

    @router.post("/{number}/delete")
    async def delete(visit: Admin, number: RowId) -> Response:
        await visit.run(delete_page, id=number)
        return RedirectResponse("/pages?done=delete", 303)

    return router
