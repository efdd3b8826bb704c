"""The files that tools made and that people sent, for those who can read their conversation."""

from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Response

from api.console.listing import RowId
from api.console.pages import page
from api.console.sources import Source, source_of
from api.console.visit import SignedIn, Visit
from lockstitch.services import Services
from lockstitch.storage.models import File
from lockstitch.surfaces.web.answer_log import load_made_file, load_sent_file
from lockstitch.surfaces.web.attachments import PICTURE, file_view

_NO_SUCH_FILE = "There is no such file, or you cannot read its conversation."
_NOTHING_RUNS = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/files/{file_id}")
    async def send(visit: SignedIn, file_id: RowId) -> Response:
        file, _ = await find(visit, file_id)
        return _download(file.name, file.data, is_picture=file.media_type == PICTURE)

    @router.get("/messages/{message}/files/{upload}")
    async def send_back(visit: SignedIn, message: RowId, upload: str) -> Response:
        if not (file := await services.database.read(load_sent_file, visit.person, message, upload)):
            raise HTTPException(404, _NO_SUCH_FILE)
        return _download(file.name, file.data, is_picture=False)

    @router.get("/widgets/{file_id}")
    async def show_widget(visit: SignedIn, file_id: RowId) -> Response:
        file, source = await find(visit, file_id)
        if not file.widget:
            raise HTTPException(404, "That file is no chart or table.")
        return await page(
            services, visit, "chat/widget.html", file=file_view(file), source=source, at=file.created_at
        )

    async def find(visit: Visit, file_id: int) -> tuple[File, Source]:
        source = await source_of(services, visit.person, File, file_id)
        file = await services.database.read(load_made_file, visit.person, file_id, source.is_open)
        if file is None or file.data is None or source.is_shut_out:
            raise HTTPException(404, _NO_SUCH_FILE)
        return file, source

    return router


def attachment(name: str, disposition: str = "attachment") -> dict[str, str]:
    """The header that has the browser save a response as a file."""
    return {"content-disposition": f"{disposition}; filename*=UTF-8''{quote(name, safe='')}"}


def _download(name: str, data: bytes | None, *, is_picture: bool) -> Response:
    headers = attachment(name, "inline" if is_picture else "attachment")
    headers["content-security-policy"] = _NOTHING_RUNS
    return Response(data, 200, headers, PICTURE if is_picture else "application/octet-stream")
