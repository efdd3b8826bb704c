"""Server-sent events for an open chat. They are drawn from SQL, which is all that processes share."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from api.console.model_choice import load_choice
from api.console.pages import render
from api.console.refusals import DATABASE_DOWN
from api.console.visit import LARGEST_ID, SignedIn, Visit
from lockstitch.access.sign_in import session_person
from lockstitch.services import Services
from lockstitch.surfaces.web.chats import Chat, own_chat
from lockstitch.surfaces.web.transcript import Tail, last_activity, load_tail

_BUSY_SECONDS = 0.1
# A page opens a new stream after it sends, so only another tab's message waits this long.
_IDLE_SECONDS = 2.0
_KEEP_ALIVE_SECONDS = 5.0
_CHARACTERS_DRAWN_A_SECOND = 50_000


def routes(services: Services, stopping: asyncio.Event) -> APIRouter:
    router, database = APIRouter(), services.database

    @router.get("/chats/{key}/events")
    async def events(
        request: Request,
        visit: SignedIn,
        key: str,
        after: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0,
        last_event_id: Annotated[int, Header(ge=0, le=LARGEST_ID)] = 0,
    ) -> Response:
        chat = await database.read(own_chat, visit.person, key)
        return StreamingResponse(
            follow(request, visit, chat, max(after, last_event_id)),
            media_type="text/event-stream",
            headers={"x-accel-buffering": "no"},
        )

    async def follow(request: Request, visit: Visit, chat: Chat, cursor: int) -> AsyncIterator[str]:
        shown: Tail | None = None
        checked_at = changed_at = time.monotonic()
        with suppress(*DATABASE_DOWN):  # The page reconnects.
            while not stopping.is_set() and not await request.is_disconnected():
                if await may_have_changed(chat, shown):
                    tail = await database.read(load_tail, chat.conversation_id, cursor)
                    if tail != shown:
                        changed_at = time.monotonic()
                        yield await event(visit, chat, tail)
                    shown, cursor = replace(tail, finished=()), tail.cursor
                if time.monotonic() - checked_at > _KEEP_ALIVE_SECONDS:
                    if not await database.read(session_person, visit.session):
                        return
                    checked_at = time.monotonic()
                    yield ": still here\n\n"
                with suppress(TimeoutError):
                    async with asyncio.timeout(_pause(shown, time.monotonic() - changed_at)):
                        await stopping.wait()

    async def may_have_changed(chat: Chat, shown: Tail | None) -> bool:
        if shown is None or shown.is_busy:
            return True
        return await database.read(last_activity, chat.conversation_id) != shown.active_at

    async def event(visit: Visit, chat: Chat, tail: Tail) -> str:
        # Until its first call is recorded, only the settings tell whether an answer is the tour's.
        touring = bool(tail.running and not tail.running.reply.footer.models) and (
            (await database.read(load_choice, services, visit.person, chat.agent_id)).is_tour
        )
        finished = await render("chat/finished.html", turns=tail.finished, cuts=tail.cuts, earlier=0)
        update = {
            "finished": finished.strip(),
            "live": await render("chat/live.html", tail=tail, touring=touring),
            "cuts": [f"cut-{answer_id}-{step}" for answer_id, step in tail.cuts],
            "cursor": tail.cursor,
            "busy": tail.is_busy,
        }
        return f"id: {tail.cursor}\ndata: {json.dumps(update)}\n\n"

    return router


def _pause(shown: Tail | None, quiet_seconds: float) -> float:
    if not (shown and shown.is_busy):
        return _IDLE_SECONDS
    # An answer can wait for long, on a provider or for a worker, and a long one is dear to draw again.
    length = len(shown.running.reply.text) + len(shown.running.live_text) if shown.running else 0
    return min(max(_BUSY_SECONDS, quiet_seconds / 20, length / _CHARACTERS_DRAWN_A_SECOND), _IDLE_SECONDS)
