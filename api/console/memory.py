"""The Memory page, where admins filter and delete notes, and the Undo of a note in a chat."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Response
from fastapi.responses import RedirectResponse

from api.console.listing import ROWS, Before, RowId
from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin, SignedIn
from lockstitch.features.memory.operations import delete_notes, list_notes
from lockstitch.features.memory.web import undo_on_the_web
from lockstitch.services import Services


async def _filters(
    text: str = "", kind: Literal["", "note", "pin", "to-do"] = "", author: str = "", channel: str = ""
) -> dict[str, str]:
    return {"text": text.strip(), "kind": kind, "author": author.strip(), "channel": channel.strip()}


Filters = Annotated[dict[str, str], Depends(_filters)]


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/memory")
    async def show(visit: Admin, filters: Filters, before: Before = LARGEST_ID) -> Response:
        given = {name: value for name, value in filters.items() if value}
        found = await visit.run(list_notes, cursor=before, limit=ROWS, **given)
        context = {"chosen": filters, "count": found.total, "notes": found.items, "older": found.next}
        return await page(services, visit, "records/memory.html", **context)

    @router.post("/memory/{note}/delete")
    async def delete(visit: Admin, note: RowId, filters: Filters) -> Response:
        await visit.run(delete_notes, ids=[note])
        return RedirectResponse(f"/memory?{urlencode(filters)}&done=delete", 303)

    @router.post("/notes/{note}/undo")
    async def undo(visit: SignedIn, note: RowId) -> dict[str, str]:
        await services.database.write(undo_on_the_web, note, visit.person)
        return {"said": "Undone. That note is forgotten."}

    return router
