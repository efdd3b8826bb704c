"""The pages that agents have published, for admins to watch and delete."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from api.console.listing import ROWS, Before, RowId, next_key, refused_as
from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin
from lockstitch.features.pages.admin import delete_page, page_records
from lockstitch.features.pages.viewing import READERS
from lockstitch.services import Services


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/pages"), services.database

    @router.get("")
    async def show(visit: Admin, before: Before = LARGEST_ID, done: str = "") -> Response:
        pages = [
            each
            for each in await database.write(page_records, visit.person.workspace_id)
            if each["id"] < before
        ]
        return await page(
            services,
            visit,
            "records/pages.html",
            section="pages",
            done=done,
            pages=pages[:ROWS],
            readers=READERS,
            older=next_key([each["id"] for each in pages]),
        )

    @router.post("/{number}/delete")
    async def delete(visit: Admin, number: RowId) -> Response:
        with refused_as(404):
            await services.workflow_client.commit(delete_page, visit.person, number)
        return RedirectResponse("/pages?done=delete", 303)

    return router
