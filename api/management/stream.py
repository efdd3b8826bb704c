"""A conversation as server-sent events."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from api.console.refusals import DATABASE_DOWN
from api.management import results
from api.management.operation import Caller
from api.management.operations.conversations import Following, check_may_read, get_conversation
from lockstitch.identity.tokens import find_token
from lockstitch.surfaces.web.chats import NoSuchChat
from lockstitch.surfaces.web.queries import chat_record

STREAM_PATH = f"{get_conversation.path}/events"

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_KEEP_ALIVE_SECONDS = 5.0
_CHARACTERS_A_SECOND = 100_000


async def stream_conversation(request: Request) -> Response:
    caller: Caller = request.state.caller
    get_conversation.check(caller)
    resumed = {"after": last} if (last := request.headers.get("last-event-id")) else {}
    given = Following.model_validate({**request.query_params, **resumed, **request.path_params})
    await caller.services.database.read(check_may_read, caller, given.id)
    events = _events(request, caller, given.id, given.after)
    return StreamingResponse(events, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def _events(request: Request, caller: Caller, key: str, cursor: int) -> AsyncIterator[str]:
    database, sent = caller.services.database, ""
    checked_at = changed_at = time.monotonic()
    with suppress(NoSuchChat, *DATABASE_DOWN):  # The client reconnects, and is told then.
        while True:
            seen = results.Conversation.model_validate(
                await database.read(chat_record, caller.person, key, cursor)
            )
            if (data := seen.model_dump_json()) != sent:
                sent, cursor, changed_at = data, seen.cursor, time.monotonic()
                yield f"id: {cursor}\ndata: {data}\n\n"
            if seen.state == "idle" and not seen.has_more:
                return
            if time.monotonic() - checked_at > _KEEP_ALIVE_SECONDS:
                if not await database.read(find_token, caller.secret):
                    return
                checked_at = time.monotonic()
                yield ": still here\n\n"
            pause = max(
                _SHORTEST_PAUSE, (time.monotonic() - changed_at) / 20, len(data) / _CHARACTERS_A_SECOND
            )
            if not await caller.pause(min(pause, _LONGEST_PAUSE)) or await request.is_disconnected():
                return
