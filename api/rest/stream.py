"""Follows a conversation as server-sent events, by calling `get_conversation` whenever it has changed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from api.console.refusals import DATABASE_DOWN
from lockstitch.db.changes import conversation_topic, person_topic
from lockstitch.errors import Refusal
from lockstitch.features.conversations.operations import Reading, get_conversation
from lockstitch.identity.tokens import find_token
from lockstitch.operations.definition import Actor
from lockstitch.operations.runner import Runner
from lockstitch.surfaces.web.chats import own_chat

STREAM_PATH = f"{get_conversation.path}/events"

_SHORTEST_REST, _LONGEST_REST = 0.1, 2.0
_KEEP_ALIVE_SECONDS = 5.0
_CHARACTERS_A_SECOND = 100_000


async def stream_conversation(request: Request) -> Response:
    runner, actor = request.state.runner, request.state.actor
    resumed = {"after": last} if (last := request.headers.get("last-event-id")) else {}
    arguments = {**request.query_params, **resumed, **request.path_params, "wait": 0}
    await runner.run(get_conversation, actor, arguments)  # A refusal must come before the stream begins.
    given = Reading.model_validate(arguments)
    events = _events(request, runner, actor, given.id, given.after)
    return StreamingResponse(events, media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def _events(
    request: Request, runner: Runner, actor: Actor, key: str, cursor: int
) -> AsyncIterator[str]:
    database, sent = runner.database, ""
    with suppress(Refusal, *DATABASE_DOWN):  # The client reconnects, and is told then.
        chat = await database.read(own_chat, actor.person, key)
        topics = conversation_topic(chat.conversation_id), person_topic(actor.person.id)
        with database.changes.watch(*topics) as watch:
            while await database.read(find_token, actor.secret):
                seen = await runner.run(get_conversation, actor, {"id": key, "after": cursor})
                if (data := seen.model_dump_json()) != sent:
                    sent, cursor = data, seen.cursor
                    yield f"id: {cursor}\ndata: {data}\n\n"
                if seen.has_more:
                    continue
                if seen.state == "idle":
                    return
                # Each event holds the running turn's whole text, so a long one is sent less often.
                await asyncio.sleep(min(max(_SHORTEST_REST, len(data) / _CHARACTERS_A_SECOND), _LONGEST_REST))
                if not await watch.wait(_KEEP_ALIVE_SECONDS, unless=runner.stopping):
                    yield ": still here\n\n"
                if runner.stopping.is_set() or await request.is_disconnected():
                    return
