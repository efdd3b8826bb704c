"""A web channel's page, with or without a thread beside it, and what it posts."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import AwareDatetime
from sqlalchemy.orm import Session
from starlette.background import BackgroundTask

from api.console.attaching import read_composed
from api.console.listing import RowId
from api.console.pages import page
from api.console.visit import LARGEST_ID, SignedIn, Visit
from api.console.web_channels.panes import thread_items, top_level_items
from lockstitch.config.store import list_agents, load_settings
from lockstitch.conversations.web_channels import membership_of
from lockstitch.db.outbox import OutboxEntry
from lockstitch.identity.models import Person
from lockstitch.services import Services
from lockstitch.surfaces.web.channels import posting
from lockstitch.surfaces.web.channels.directory import count_members, mark_read
from lockstitch.surfaces.web.channels.service import readable_channel
from lockstitch.surfaces.web.channels.timeline import load_thread, load_top_level

_Until = Annotated[
    AwareDatetime | None, Query(gt=datetime(2000, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/web-channels/{channel}"), services.database

    @router.get("")
    async def show(
        visit: SignedIn, channel: RowId, before: Annotated[int | None, Query(gt=0, le=LARGEST_ID)] = None
    ) -> Response:
        return await draw(visit, channel, None, before, None)

    @router.get("/threads/{topic}")
    async def show_thread(visit: SignedIn, channel: RowId, topic: RowId, until: _Until = None) -> Response:
        return await draw(visit, channel, topic, None, until)

    @router.post("/messages")
    async def send(request: Request, visit: SignedIn, channel: RowId) -> Response:
        return await post(request, visit, channel, None)

    @router.post("/threads/{topic}/messages")
    async def reply(request: Request, visit: SignedIn, channel: RowId, topic: RowId) -> Response:
        return await post(request, visit, channel, topic)

    @router.post("/threads/{topic}/stop")
    async def stop(visit: SignedIn, channel: RowId, topic: RowId) -> Response:
        click = (visit.person, channel, topic, visit.field("id"))
        return accepted(await services.workflow_client.store(posting.post_click, *click, None))

    @router.post("/threads/{topic}/continue/{answer}")
    async def go_on(visit: SignedIn, channel: RowId, topic: RowId, answer: RowId) -> Response:
        click = (visit.person, channel, topic, visit.field("id"))
        return accepted(await services.workflow_client.store(posting.post_click, *click, answer))

    @router.post("/messages/{message}/delete")
    async def delete(visit: SignedIn, channel: RowId, message: RowId) -> Response:
        return accepted(
            await services.workflow_client.store(posting.delete_message, visit.person, channel, message)
        )

    async def post(request: Request, visit: Visit, channel: int, topic: int | None) -> Response:
        visit, uploads = await read_composed(services, request, visit)
        typed = visit.field("id"), visit.field("text"), visit.field("zone")
        return accepted(
            await services.workflow_client.store(
                posting.post_message, visit.person, channel, topic, *typed, uploads
            )
        )

    def accepted(stored: tuple[None, list[OutboxEntry]]) -> Response:
        return Response(
            status_code=204, background=BackgroundTask(services.workflow_client.signal_all, stored[1])
        )

    async def draw(
        visit: Visit, channel: int, topic: int | None, before: int | None, until: datetime | None
    ) -> Response:
        top_level = await database.read(load_top_level, visit.person, channel, before)
        thread = (
            None if topic is None else await database.read(load_thread, visit.person, channel, topic, until)
        )
        await database.write(mark_read, visit.person, channel, top_level.newest_id)
        return await page(
            services,
            visit,
            "web_channels/channel.html",
            200,
            topic=topic,
            top_level=top_level_items(top_level),
            thread=thread and thread_items(thread),
            is_busy=bool(thread and thread.is_busy),
            is_latest=not (before or until),
            longest=posting.LONGEST_MESSAGE,
            **await database.read(_surroundings, visit.person, channel),
        )

    return router


def _surroundings(tx: Session, reader: Person, channel_id: int) -> dict[str, object]:
    channel = readable_channel(tx, reader, channel_id)
    return {
        "channel": channel,
        "membership": membership_of(tx, channel, reader),
        "limits": load_settings(tx, reader.workspace_id),
        "member_count": count_members(tx, channel),
        "handles": [agent.handle for agent in list_agents(tx, reader.workspace_id) if agent.published_id],
    }
