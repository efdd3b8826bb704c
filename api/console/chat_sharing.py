"""Sharing a web chat, and the public page that this makes."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from api.console.listing import After, RowId
from api.console.pages import page, render
from api.console.visit import SignedIn
from lockstitch.features.web_chat.operations import share_chat, unshare_chat
from lockstitch.services import Services
from lockstitch.surfaces.web import sharing
from lockstitch.surfaces.web.sharing import SHARED_PATH


def routes(services: Services) -> APIRouter:
    router, database, environment = APIRouter(), services.database, services.environment

    @router.get("/chats/{key}/share")
    async def preview(visit: SignedIn, key: str, after: After = 0) -> Response:
        offer = await database.read(sharing.load_offer, visit.person, key, after)
        link = offer.share and f"{environment.console_url}{SHARED_PATH}{offer.share.key}"
        is_local = not environment.public_url
        return await page(
            services, visit, "chat/share.html", key=key, offer=offer, link=link, is_local=is_local
        )

    @router.post("/chats/{key}/share/{answer}")
    async def share(visit: SignedIn, key: str, answer: RowId) -> Response:
        await visit.run(share_chat, key=key, through=answer, shows_widgets=bool(visit.field("widgets")))
        return RedirectResponse(f"/chats/{key}/share", 303)

    @router.post("/chats/{key}/unshare")
    async def revoke(visit: SignedIn, key: str) -> Response:
        await visit.run(unshare_chat, key=key)
        return RedirectResponse(f"/chats/{key}/share", 303)

    @router.get(SHARED_PATH + "{key}")
    async def show(key: str, after: After = 0) -> Response:
        if not (found := await database.read(sharing.load_shared, key, after)):
            raise HTTPException(404, "There is no such chat, or it is no longer shared.")
        html = await render("chat/shared.html", shared_at=found[0], excerpt=found[1])
        return HTMLResponse(html, headers={"x-robots-tag": "noindex, nofollow"})

    return router
