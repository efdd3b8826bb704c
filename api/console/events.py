"""Server-sent events. They are drawn from SQL, which is all that processes share."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import Request
from fastapi.responses import StreamingResponse

from api.console.refusals import DATABASE_DOWN
from api.console.visit import Visit
from lockstitch.identity.sign_in import session_person
from lockstitch.services import Services
from lockstitch.surfaces.web.transcript import Turn

# An event or nothing, and the seconds until the next look.
Beat = tuple[str, float]

_BUSY_SECONDS = 0.1
# A page opens a new stream after it sends, so only what happens elsewhere waits this long.
_IDLE_SECONDS = 2.0
_KEEP_ALIVE_SECONDS = 5.0
_CHARACTERS_DRAWN_A_SECOND = 50_000


def event_stream(
    services: Services, stopping: asyncio.Event, request: Request, visit: Visit, beats: AsyncIterator[Beat]
) -> StreamingResponse:
    async def events() -> AsyncIterator[str]:
        checked_at = time.monotonic()
        with suppress(*DATABASE_DOWN):  # The page reconnects.
            async for news, seconds in beats:
                if news:
                    yield news
                if time.monotonic() - checked_at > _KEEP_ALIVE_SECONDS:
                    if not await services.database.read(session_person, visit.session):
                        return
                    checked_at = time.monotonic()
                    yield ": still here\n\n"
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await stopping.wait()
                if stopping.is_set() or await request.is_disconnected():
                    return

    return StreamingResponse(events(), media_type="text/event-stream", headers={"x-accel-buffering": "no"})


def pause_after(is_busy: bool, turn: Turn | None, quiet_seconds: float) -> float:
    if not is_busy:
        return _IDLE_SECONDS
    # An answer can wait for long, on a provider or for a worker, and a long one is dear to draw again.
    length = len(turn.reply.text) + len(turn.live_text) if turn else 0
    return min(max(_BUSY_SECONDS, quiet_seconds / 20, length / _CHARACTERS_DRAWN_A_SECOND), _IDLE_SECONDS)
