"""The web chat's pages, and what they post."""

import re
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import HTMLResponse
from starlette.background import BackgroundTask

from api.console.attaching import read_composed
from api.console.chat_bar import load_bar
from api.console.model_form import ModelForm
from api.console.pages import page, render
from api.console.sources import is_shut_out
from api.console.visit import LARGEST_ID, Admin, SignedIn, Visit
from lockstitch.agent.llm.tour import TOUR_SUGGESTIONS
from lockstitch.config.agents import find_agent
from lockstitch.config.store import load_settings
from lockstitch.db.outbox import OutboxEntry
from lockstitch.errors import LockstitchError
from lockstitch.features.memory.undo import undo_on_the_web
from lockstitch.services import Services
from lockstitch.storage.tables.models import Removal
from lockstitch.surfaces.web import chats
from lockstitch.surfaces.web.commands import Suggestion, suggestions
from lockstitch.surfaces.web.removals import revert_own
from lockstitch.surfaces.web.transcript import latest_page_start, load_earlier, load_tail

_CHATS_A_PAGE = 100


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    @router.get("/")
    async def new_chat(visit: SignedIn) -> Response:
        return await chat_page(visit, None, key=chats.new_chat_key(), tail=None, earlier=0)

    @router.get("/agents/{handle}/test")
    async def new_test_chat(visit: Admin, handle: str) -> Response:
        if not (agent := await database.read(find_agent, visit.person.workspace_id, handle)):
            raise HTTPException(404, "There is no such agent.")
        return await chat_page(visit, None, key=chats.new_chat_key(agent.id), tail=None, earlier=0)

    @router.get("/chats")
    async def all_chats(visit: SignedIn, skip: Annotated[int, Query(ge=0, le=10**9)] = 0) -> Response:
        found = await database.read(chats.list_chats, visit.person, _CHATS_A_PAGE + 1, skip)
        older = skip + _CHATS_A_PAGE if len(found) > _CHATS_A_PAGE else 0
        return await page(services, visit, "chats.html", chats=found[:_CHATS_A_PAGE], older=older)

    @router.get("/chats/{key}")
    async def open_chat(visit: SignedIn, key: str) -> Response:
        chat = await database.read(chats.own_chat, visit.person, key)
        start = await database.read(latest_page_start, chat.conversation_id)
        tail = await database.read(load_tail, chat.conversation_id, start)
        return await chat_page(visit, chat, key=key, tail=tail, earlier=start)

    @router.get("/chats/{key}/earlier")
    async def earlier_turns(
        visit: SignedIn, key: str, through: Annotated[int, Query(gt=0, le=LARGEST_ID)]
    ) -> Response:
        chat = await database.read(chats.own_chat, visit.person, key)
        turns, cuts, earlier = await database.read(load_earlier, chat.conversation_id, through)
        return HTMLResponse(await render("chat/finished.html", turns=turns, cuts=cuts, earlier=earlier))

    @router.post("/chats/{key}/messages")
    async def send(request: Request, visit: SignedIn, key: str) -> Response:
        visit, uploads = await read_composed(services, request, visit)
        fields = visit.field("id"), visit.field("text"), visit.field("zone")
        kept = list(dict.fromkeys(re.findall(r"[^,]+", visit.field("kept")[:1_000])))
        wake = await database.write(
            chats.send_text, visit.person, key, *fields, from_composer=True, uploads=uploads, kept=kept
        )
        return accepted(wake)

    @router.post("/chats/{key}/stop")
    async def stop(visit: SignedIn, key: str) -> Response:
        return accepted(
            await database.write(chats.send_stop, visit.person, key, visit.field("id"), from_composer=True)
        )

    @router.post("/chats/{key}/returned")
    async def clear_returned(visit: SignedIn, key: str) -> Response:
        ids = [int(each) for each in re.findall(r"\b[0-9]{1,18}\b", visit.field("ids")[:10_000])]
        await database.write(chats.clear_returned, visit.person, key, ids)
        return Response(status_code=204)

    @router.get("/commands")
    async def commands(visit: SignedIn, chat: str = "") -> list[Suggestion]:
        person = visit.person
        return await database.read(lambda tx: suggestions(tx, person, chats.chat_agent(tx, person, chat)))

    @router.post("/chats/{key}/continue/{answer}")
    async def go_on(visit: SignedIn, key: str, answer: Annotated[int, Path(gt=0, le=LARGEST_ID)]) -> Response:
        wake = await database.write(chats.send_continue, visit.person, key, visit.field("id"), answer)
        return accepted(wake)

    @router.post("/removals/{removal}/revert")
    async def revert(visit: SignedIn, removal: Annotated[int, Path(gt=0, le=LARGEST_ID)]) -> dict[str, str]:
        if await is_shut_out(services, visit.person, Removal, removal):
            raise HTTPException(403, "You are no longer in the channel where these rows were removed.")
        try:
            return {"said": await services.workflow_client.commit(revert_own, visit.person, removal)}
        except LockstitchError as why:
            raise HTTPException(409, str(why)) from None

    @router.post("/notes/{note}/undo")
    async def undo(visit: SignedIn, note: Annotated[int, Path(gt=0, le=LARGEST_ID)]) -> dict[str, str]:
        try:
            await services.workflow_client.commit(undo_on_the_web, note, visit.person)
        except LockstitchError as why:
            raise HTTPException(409, str(why)) from None
        return {"said": "Undone. That note is forgotten."}

    def accepted(wake: OutboxEntry | None) -> Response:
        """The stored wake is the promise, so the person need not wait for Temporal."""
        signal = BackgroundTask(services.workflow_client.signal, wake) if wake else None
        return Response(status_code=204, background=signal)

    async def chat_page(visit: Visit, chat: chats.Chat | None, key: str, **context: object) -> Response:
        bar = await database.read(load_bar, services, visit.person, key)
        return await page(
            services,
            visit,
            "chat.html",
            200,
            chat=chat,
            key=key,
            bar=bar,
            limits=await database.read(load_settings, visit.person.workspace_id),
            choice=bar.choice,
            touring=bar.choice.is_tour,
            suggestions=TOUR_SUGGESTIONS,
            form=ModelForm(back=f"/chats/{chat.key}" if chat else "/"),
            **context,
        )

    return router
