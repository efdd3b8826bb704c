"""The workspace's notes, for admins to filter and delete."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Response
from fastapi.responses import RedirectResponse

from api.console.listing import ROWS, Before, RowId, next_key, refused_as
from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin
from lockstitch.features.memory.service import delete_notes, note_records
from lockstitch.services import Services


async def _filters(
    text: str = "", kind: Literal["", "note", "pin", "to-do"] = "", author: str = "", channel: str = ""
) -> dict[str, str]:
    return {"text": text.strip(), "kind": kind, "author": author.strip(), "channel": channel.strip()}


Filters = Annotated[dict[str, str], Depends(_filters)]


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/memory"), services.database

    @router.get("")
    async def show(visit: Admin, filters: Filters, before: Before = LARGEST_ID, done: str = "") -> Response:
        matches = await database.read(note_records, visit.person, **filters)
        notes = [note for note in matches if note["id"] < before]
        return await page(
            services,
            visit,
            "records/memory.html",
            section="memory",
            chosen=filters,
            done=done,
            count=len(matches),
            notes=notes[:ROWS],
            older=next_key([note["id"] for note in notes]),
        )

    @router.post("/{note}/delete")
    async def delete(visit: Admin, note: RowId, filters: Filters) -> Response:
        with refused_as(404):
            await services.workflow_client.commit(delete_notes, visit.person, [note])
        return RedirectResponse(f"/memory?{urlencode(filters)}&done=delete", 303)

    return router
