"""An answer's log."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response

from api.console.pages import page
from api.console.visit import LARGEST_ID, SignedIn
from lockstitch.db.conversation_tables import SurfaceName
from lockstitch.services import Services
from lockstitch.surfaces.web.answer_log import load_log
from lockstitch.surfaces.web.chats import chat_key


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/answers/{answer}")
    async def show(visit: SignedIn, answer: Annotated[int, Path(ge=0, le=LARGEST_ID)]) -> Response:
        if not (log := await services.database.read(load_log, visit.person, answer)):
            raise HTTPException(404, "There is no such answer, or you took no part in its conversation.")
        is_own_chat = log.shows_text and log.conversation.surface is SurfaceName.WEB
        return await page(
            services,
            visit,
            "answer.html",
            log=log,
            key=chat_key(log.conversation) if is_own_chat else None,
            temporal_ui_url=services.temporal_ui_url,
        )

    return router
