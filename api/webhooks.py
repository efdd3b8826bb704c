"""`POST /hooks/NAME`: starts an agent from outside."""

import asyncio
import logging
import re

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from sqlalchemy.orm import Session

from api.bodies import read_at_most
from lockstitch.config.installation import home_workspace
from lockstitch.config.schema import WebhookEntry
from lockstitch.config.store import webhook_of
from lockstitch.faults import fault_point
from lockstitch.features.webhooks.deliveries import Rejected, delivery_id, read_body, verify
from lockstitch.features.webhooks.runs import accept_delivery
from lockstitch.features.webhooks.service import secret_of
from lockstitch.identity.models import Workspace
from lockstitch.services import Services

log = logging.getLogger(__name__)


def webhook_routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.post("/hooks/{name}")
    @router.post("/hooks/{workspace}/{name}")
    async def deliver(name: str, request: Request) -> JSONResponse:
        try:
            return await accept(name, request)
        except Rejected as refusal:
            headers = {"retry-after": str(refusal.retry_after)} if refusal.retry_after else None
            return JSONResponse({"detail": str(refusal)}, refusal.status, headers)

    def find(tx: Session, number: str | None, name: str) -> tuple[int, WebhookEntry, str]:
        workspace = home_workspace(tx) if number is None else None
        if number and re.fullmatch(r"[0-9]{1,18}", number):
            workspace = tx.get(Workspace, int(number))
        if not (workspace and (entry := webhook_of(workspace, name))):
            raise Rejected(404, "There is no such webhook.")
        return workspace.id, entry, secret_of(tx, services.database.cipher, workspace.id, name, entry)

    async def accept(name: str, request: Request) -> JSONResponse:
        workspace_id, entry, secret = await services.database.read(
            find, request.path_params.get("workspace"), name
        )
        if not secret:
            log.warning(
                "The webhook %s refuses everything, as %s is not set.", name, entry.secret_env or "its secret"
            )
            raise Rejected(503, "This webhook's secret is not set. `lockstitch doctor` says how to set it.")
        if (body := await read_at_most(request, entry.largest_body)) is None:
            raise Rejected(413, f"The body is larger than {entry.largest_body:,} bytes.")
        verify(secret, request.headers, body)
        if request.headers.get("x-github-event") == "ping":
            return JSONResponse({"status": "pong"})
        if (text := await asyncio.to_thread(read_body, entry, body)) is None:
            return JSONResponse({"status": "filtered"})

        delivery = delivery_id(entry, request.headers)
        accepted, wakes = await services.workflow_client.store(
            accept_delivery, workspace_id, name, entry, delivery, text
        )
        fault_point("after_webhook_stored")
        await services.workflow_client.signal_all(wakes)
        status, code = ("duplicate", 200) if accepted.is_repeat else ("accepted", 202)
        return JSONResponse({"status": status, "run": accepted.run_id}, code)

    return router
