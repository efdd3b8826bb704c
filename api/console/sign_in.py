"""Signing in and out."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from api.console.visit import SignedIn
from lockstitch.access.sign_in import SESSION_LIFETIME, end_session, redeem_link, session_person
from lockstitch.services import Services

_DEAD_LINK = (
    "A sign-in link works once, for an hour, and this one is used, expired or mistyped. "
    "Run `lockstitch sign-in` on the host for a new one."
)


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database
    is_behind_https = (services.environment.public_url or "").lower().startswith("https:")

    @router.get("/sign-in/{secret}")
    async def sign_in(request: Request, secret: str) -> Response:
        held = request.cookies.get(request.state.cookie_name, "")
        response = RedirectResponse("/", 303)
        if session := await database.write(redeem_link, secret, held):
            response.set_cookie(
                request.state.cookie_name,
                session,
                max_age=int(SESSION_LIFETIME.total_seconds()),
                httponly=True,
                samesite="lax",  # With "strict", a link in a Slack footer would arrive signed out.
                secure=is_behind_https or request.url.scheme == "https",
            )
        elif not await database.read(session_person, held):
            raise HTTPException(410, _DEAD_LINK)
        return response

    @router.post("/sign-out")
    async def sign_out(request: Request, visit: SignedIn) -> Response:
        await database.write(end_session, visit.session)
        response = RedirectResponse("/", 303)
        response.delete_cookie(request.state.cookie_name)
        return response

    return router
