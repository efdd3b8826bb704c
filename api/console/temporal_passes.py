"""Hands an admin's session over to the gateway before Temporal UI, which may have another host name."""

import json
import time
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from api.console.visit import SignedIn
from lockstitch.db.cipher import Cipher
from lockstitch.identity.people import is_host_admin
from lockstitch.services import Services

HAND_OVER = "/temporal-ui"
ENTRANCE = "/lockstitch-sign-in"

_PASS_SECONDS = 60
_COOKIE_PREFIX, _PASS_PREFIX = "temporal-ui-cookie:", "temporal-ui-pass:"


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    @router.get(HAND_OVER)
    async def hand_over(visit: SignedIn, then: str = "/") -> Response:
        if not await database.read(is_host_admin, visit.person):
            raise HTTPException(403, "Temporal UI is for the admins who run Lockstitch.")
        if services.environment.temporal_address and not services.environment.temporal_ui_upstream:
            raise HTTPException(404, "This Lockstitch uses an outside Temporal server, with a UI of its own.")
        # One slash begins a path. With more, or with a backslash, it would name another host.
        contents = [visit.session, time.time(), "/" + then.lstrip("/\\")]
        sealed = database.cipher.seal(_PASS_PREFIX + json.dumps(contents))
        return RedirectResponse(f"{services.temporal_ui_url}{ENTRANCE}?{urlencode({'pass': sealed})}", 303)

    return router


def redeem_pass(cipher: Cipher, request: Request, cookie: str) -> Response:
    """Trades a pass for a cookie, which opens only Temporal UI and only while the console's session lasts."""
    contents = _unseal(cipher, request.query_params.get("pass", ""), _PASS_PREFIX)
    session, issued, then = json.loads(contents) if contents else ("", 0, "")
    if abs(time.time() - issued) > _PASS_SECONDS:
        raise HTTPException(410, "This link has expired. Open Temporal UI from the console again.")
    response = RedirectResponse(then, 303)
    sealed, is_secure = cipher.seal(_COOKIE_PREFIX + session), request.url.scheme == "https"
    response.set_cookie(cookie, sealed, httponly=True, samesite="lax", secure=is_secure)
    return response


def session_in(cipher: Cipher, cookie: str) -> str | None:
    return _unseal(cipher, cookie, _COOKIE_PREFIX)


def _unseal(cipher: Cipher, sealed: str, prefix: str) -> str | None:
    text = cipher.unseal(sealed) if cipher.opens(sealed) else ""
    return text.removeprefix(prefix) if text.startswith(prefix) else None
