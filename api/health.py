"""Health checks."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import APIRouter, FastAPI
from fastapi.responses import JSONResponse
from sqlalchemy.exc import SQLAlchemyError

from api.metrics import metrics_routes
from api.serving import serve_http
from lockstitch.config.installation import home_workspace
from lockstitch.services import Services
from lockstitch.surfaces.slack.install.connection_state import connection_state

IsListening = Callable[[], Awaitable[bool]]


def health_routes(services: Services, is_listening: IsListening | None) -> APIRouter:
    """A worker does not listen to Slack."""
    router, check_parts = APIRouter(), partial(_check_parts, services, is_listening)
    router.include_router(metrics_routes(services, check_parts))

    @router.get("/healthz")
    async def alive() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
    async def ready() -> JSONResponse:
        """200 once a message would be answered, or if Slack waits for an admin to come to the console."""
        parts = await check_parts()
        return JSONResponse(parts, status_code=503 if "down" in parts.values() else 200)

    return router


async def serve_health(services: Services, listening: socket.socket, stopping: asyncio.Event) -> None:
    app = FastAPI(openapi_url=None)
    app.include_router(health_routes(services, None))
    await serve_http(app, listening, stopping)


async def _check_parts(services: Services, is_listening: IsListening | None) -> dict[str, str]:
    passed = {"database": True, "temporal": await services.workflow_client.reaches_temporal()}
    for_admin = {}
    try:
        workspace = await services.database.read(home_workspace)
    except SQLAlchemyError:
        passed["database"] = False
    else:
        slack = connection_state(services.environment, workspace)
        if slack.trouble and not slack.is_from_environment:
            for_admin["slack"] = "needs an admin"
        elif slack.has_tokens and is_listening:
            passed["slack"] = not slack.trouble and (workspace.slack_is_by_oauth or await is_listening())
    if services.database.is_full():
        passed["disk"] = False
    return {name: "ok" if is_ok else "down" for name, is_ok in passed.items()} | for_admin
