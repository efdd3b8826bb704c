"""Reads what a composer has posted. With files it is multipart, whose body the guard leaves unread."""

from collections.abc import AsyncGenerator
from dataclasses import replace

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from api.bodies import read_at_most
from api.console.guard import LARGEST_BODY, brings_files
from api.console.visit import Visit
from lockstitch.config.store import load_settings
from lockstitch.conversations.uploads import Upload
from lockstitch.services import Services
from lockstitch.surfaces.web.attachments import too_large
from lockstitch.text import one_line, storable

_LONGEST_NAME = 255
_MOST_PARTS = 100


async def read_composed(services: Services, request: Request, visit: Visit) -> tuple[Visit, list[Upload]]:
    """Return the visit with the posted fields, and the files."""
    if not brings_files(request):
        return visit, []
    settings = await services.database.read(load_settings, visit.person.workspace_id)
    try:
        body = await read_at_most(request, settings.answer_file_bytes + LARGEST_BODY)
    except ClientDisconnect:
        raise HTTPException(400, "The files were not sent to their end.") from None
    if body is None:
        raise HTTPException(413, str(too_large(settings)))

    async def whole() -> AsyncGenerator[bytes, None]:
        yield body

    parser = MultiPartParser(request.headers, whole(), max_files=_MOST_PARTS, max_fields=_MOST_PARTS)
    parser.spool_max_size = len(body)  # Or a copy would go to a temporary file, where nothing erases it.
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, f"The form cannot be read. {error.message}") from None
    parts = form.multi_items()
    uploads = [await _upload(part) for _, part in parts if isinstance(part, UploadFile)]
    await form.close()
    return replace(visit, form={name: part for name, part in parts if isinstance(part, str)}), uploads


async def _upload(part: UploadFile) -> Upload:
    name = storable(part.filename or "").replace("%22", '"')  # As browsers spell it.
    media_type = one_line(storable(part.content_type or ""), _LONGEST_NAME) or "application/octet-stream"
    return Upload(one_line(name, _LONGEST_NAME) or "file", media_type, await part.read())
