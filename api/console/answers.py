"""An answer's log, its rating, and closing its conversation."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response
from fastapi.responses import RedirectResponse

from api.console.pages import page
from api.console.sources import source_of
from api.console.visit import LARGEST_ID, SignedIn, Visit
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.feedback import LONGEST_REASON, rate_answer
from lockstitch.conversations.models import SurfaceName
from lockstitch.features.conversations.operations import close_conversation
from lockstitch.services import Services
from lockstitch.surfaces.web.answer_log import AnswerLog, load_log
from lockstitch.surfaces.web.chats import chat_key

AnswerId = Annotated[int, Path(ge=0, le=LARGEST_ID)]


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/answers/{answer}")
    async def show(visit: SignedIn, answer: AnswerId, rate: str = "") -> Response:
        log = await load(visit, answer)
        conversation = log.conversation
        is_own_chat = conversation.surface is SurfaceName.WEB and log.answer.asker_id == visit.person.id
        return await page(
            services,
            visit,
            "answer.html",
            log=log,
            key=chat_key(conversation) if is_own_chat and not conversation.closed_through else None,
            rate=rate,
        )

    @router.post("/answers/{answer}/feedback")
    async def rate(visit: SignedIn, answer: AnswerId) -> Response:
        if not (await load(visit, answer)).shows_text:
            raise HTTPException(403, "Only those who can read an answer can rate it.")
        rating, reason = visit.field("rating"), visit.field("reason")
        if rating not in ("up", "down") or len(reason) > LONGEST_REASON:
            raise HTTPException(
                400, f"Choose a rating, and keep the reason to {LONGEST_REASON:,} characters."
            )
        await services.database.write(rate_answer, answer, visit.person, rating == "up", reason)
        return RedirectResponse(f"/answers/{answer}#feedback", 303)

    @router.post("/answers/{answer}/close")
    async def close(visit: SignedIn, answer: AnswerId) -> Response:
        if not (log := await load(visit, answer)).may_close:
            raise HTTPException(409, "It is closed already, or its run has not ended.")
        await visit.run(close_conversation, conversation=log.conversation.workflow_id)
        return RedirectResponse("/", 303)

    async def load(visit: Visit, answer: int) -> AnswerLog:
        source = await source_of(services, visit.person, Answer, answer)
        log = await services.database.read(
            load_log, visit.person, answer, source.is_shut_out, source.shows_replies
        )
        if not log:
            raise HTTPException(404, "There is no such answer, or you took no part in its conversation.")
        return log

    return router
