"""The live pane: one stream of server-sent events for a chat, a web channel and a run's page.

A pane says what its page should show now. The stream asks it again whenever a commit wakes it, and sends
what differs from the last time as one JSON object, which `static/live.js` applies:

    {"append": {ELEMENT_ID: HTML}, "morph": {ELEMENT_ID: HTML}, "state": {"busy": true, ...}}

The first event holds everything but what is only ever appended, so a page that reconnects misses nothing.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from fastapi import Request
from fastapi.responses import StreamingResponse
from markupsafe import Markup

from api.console.pages import render
from api.console.refusals import DATABASE_DOWN
from api.console.visit import Visit
from lockstitch.db.changes import EVERYTHING, person_topic
from lockstitch.errors import NotFound
from lockstitch.identity.models import Person
from lockstitch.identity.sign_in import session_person

_KEEP_ALIVE_SECONDS = 5.0
# Some things change with no commit: a session runs out, or someone leaves a channel in Slack.
_LOOK_ANYWAY_SECONDS = 300.0
# A stream rests this many times as long as it drew, so that a long reply cannot take the whole process.
_REST_FACTOR, _LONGEST_REST_SECONDS = 3, 2.0


@dataclass(frozen=True)
class Fragment:
    """A template with its context. It is rendered only if it differs from the one that is showing."""

    template: str
    context: Mapping[str, object]


# What an element holds: one fragment, or a list of them by the id that each is to have.
Content = Fragment | Mapping[str, Fragment]


@dataclass(frozen=True)
class View:
    """What a page should show now."""

    # The commits that can change it.
    topics: Collection[str]
    # For the page's script. `busy` says that the agent is at work or waits for a person.
    state: Mapping[str, Any]
    # By the id of their element. One that is left out stays as it is.
    contents: Mapping[str, Content]
    appended: Mapping[str, Fragment] = field(default_factory=dict)
    # There is more to append than one event should hold.
    has_more: bool = False


# It is given the reader and the topics that have changed, and raises `NotFound` if they may not read it.
Pane = Callable[[Person, Collection[str]], Awaitable[View]]


async def stream(request: Request, visit: Visit, pane: Pane) -> StreamingResponse:
    """Follow a pane until the reader leaves or loses their access, or the process stops."""
    events = _events(request, visit, pane)
    first = await anext(events, "")  # Now, while a refusal can still be an HTTP status.

    async def body() -> AsyncIterator[str]:
        yield first
        with suppress(NotFound, *DATABASE_DOWN):  # The page reconnects, and is told then.
            async for each in events:
                yield each

    return StreamingResponse(body(), media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def draw(content: Content, shown: Content | None = None) -> Markup:
    """Render an element's content. An item that is `shown` already is left empty, and the page keeps it."""
    if isinstance(content, Fragment):
        return Markup(await render(content.template, **content.context))
    items = [
        Markup('<div id="{}" data-item="unchanged"></div>').format(key)
        if isinstance(shown, Mapping) and shown.get(key) == item
        else Markup('<div id="{}" data-item>{}</div>').format(key, await draw(item))
        for key, item in content.items()
    ]
    return Markup().join(items)


async def _events(request: Request, visit: Visit, pane: Pane) -> AsyncIterator[str]:
    database, stopping = visit.runner.database, visit.runner.stopping
    shown: dict[str, Content] = {}
    state, changed = None, {EVERYTHING}
    with database.changes.watch(person_topic(visit.person.id)) as watch:
        while reader := await database.read(session_person, visit.session):
            looked_at, is_first = time.monotonic(), state is None
            view = await pane(reader, changed)
            watch.add(view.topics)
            watch.is_urgent = view.state["busy"]
            append = {key: await draw(each) for key, each in view.appended.items()}
            morph = {
                key: await draw(each, shown.get(key))
                for key, each in view.contents.items()
                if each != shown.get(key)
            }
            rest = min(_REST_FACTOR * (time.monotonic() - looked_at), _LONGEST_REST_SECONDS)
            if append or morph or view.state != state:
                yield f"data: {json.dumps({'append': append, 'morph': morph, 'state': view.state})}\n\n"
            shown, state = shown | dict(view.contents), view.state
            if view.has_more:
                continue
            await asyncio.sleep(0 if is_first else rest)
            while not (changed := await watch.wait(_KEEP_ALIVE_SECONDS, unless=stopping)):
                if stopping.is_set() or await request.is_disconnected():
                    return
                yield ": still here\n\n"
                if time.monotonic() - looked_at > _LOOK_ANYWAY_SECONDS:
                    watch.wake([EVERYTHING])
            if await request.is_disconnected():  # Or it would mark as read what nobody has seen.
                return
