"""Follows a conversation as server-sent events, by reading it again and again with `get_conversation`."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from api.console.refusals import DATABASE_DOWN
from lockstitch.errors import Refusal
from lockstitch.features.conversations.operations import get_conversation
from lockstitch.identity.tokens import find_token
from lockstitch.operations.definition import Actor
from lockstitch.operations.runner import Runner
from lockstitch.surfaces.web.schemas import Conversation

STREAM_PATH = f"{get_conversation.path}/events"

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_KEEP_ALIVE_SECONDS = 5.0
_CHARACTERS_A_SECOND = 100_000


async def stream_conversation(request: Request) -> Response:
    runner, actor = request.state.runner, request.state.actor
    resumed = {"after": last} if (last := request.headers.get("last-event-id")) else {}
    arguments = {**request.query_params, **resumed, **request.path_params, "wait": 0}
    first = await runner.run(get_conversation, actor, arguments)
    events = _events(request, runner, actor, first)
    return StreamingResponse(events, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def _events(request: Request, runner: Runner, actor: Actor, seen: Conversation) -> AsyncIterator[str]:
    sent = ""
    checked_at = changed_at = time.monotonic()
    with suppress(Refusal, *DATABASE_DOWN):  # The client reconnects, and is told then.
        while True:
            if (data := seen.model_dump_json()) != sent:
                sent, changed_at = data, time.monotonic()
                yield f"id: {seen.cursor}\ndata: {data}\n\n"
            if seen.state == "idle" and not seen.has_more:
                return
            if time.monotonic() - checked_at > _KEEP_ALIVE_SECONDS:
                if not await runner.database.read(find_token, actor.secret):
                    return
                checked_at = time.monotonic()
                yield ": still here\n\n"
            pause = max(
                _SHORTEST_PAUSE, (time.monotonic() - changed_at) / 20, len(data) / _CHARACTERS_A_SECOND
            )
            if not await runner.pause(min(pause, _LONGEST_PAUSE)) or await request.is_disconnected():
                return
            seen = await runner.run(get_conversation, actor, {"id": seen.id, "after": seen.cursor})
