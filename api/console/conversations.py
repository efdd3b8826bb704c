"""The conversations that a person took part in, and for admins everyone's as figures."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from api.console.listing import ROWS, Before, RowId, Whose, next_key, wants_everyones
from api.console.pages import page
from api.console.sources import Source, sources_of
from api.console.visit import LARGEST_ID, SignedIn, Visit
from lockstitch.features.conversations.operations import close_conversation
from lockstitch.services import Services
from lockstitch.surfaces.web.conversation_list import all_conversations, overviews, own_conversations, titles
from lockstitch.surfaces.web.conversation_page import ConversationView, load_conversation


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/conversations"), services.database

    @router.get("")
    async def show_all(visit: SignedIn, whose: Whose = "mine", before: Before = LARGEST_ID) -> Response:
        person = visit.person
        if is_everyones := wants_everyones(visit, whose):
            found = await database.read(all_conversations, person.workspace_id, before, ROWS + 1)
        else:
            found = await database.read(own_conversations, person, before, ROWS + 1)
        sources = await sources_of(services, person, found[:ROWS])
        readable = (
            [] if is_everyones else [each for each, source in sources.items() if not source.is_shut_out]
        )
        openings = await database.read(titles, person, readable)
        return await page(
            services,
            visit,
            "records/conversations.html",
            section="conversations",
            chosen={"whose": whose},
            rows=await database.read(
                overviews, person.workspace_id, list(sources if is_everyones else openings)
            ),
            sources=sources,
            titles=openings,
            older=next_key(found),
        )

    @router.get("/{conversation}")
    async def show(visit: SignedIn, conversation: RowId, through: Before = LARGEST_ID) -> Response:
        view, source = await load(visit, conversation, through)
        return await page(
            services,
            visit,
            "records/conversation.html",
            section="conversations",
            view=view,
            source=source,
            is_latest=through == LARGEST_ID,
        )

    @router.post("/{conversation}/close")
    async def close(visit: SignedIn, conversation: RowId) -> Response:
        view, _ = await load(visit, conversation, LARGEST_ID)
        if not view.overview.may_close:
            raise HTTPException(409, "It is closed already, or its run has not ended.")
        await visit.run(close_conversation, conversation=view.overview.conversation.workflow_id)
        return RedirectResponse(f"/conversations/{conversation}", 303)

    async def load(visit: Visit, conversation: int, through: int) -> tuple[ConversationView, Source]:
        source = (await sources_of(services, visit.person, [conversation])).get(conversation)
        if source and (
            view := await database.read(
                load_conversation, visit.person, conversation, through, source.is_shut_out
            )
        ):
            return view, source
        raise HTTPException(404, "There is no such conversation, or you took no part in it.")

    return router
