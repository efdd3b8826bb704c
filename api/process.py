"""The API: the HTTP server and, with an app token, the socket to Slack."""

import asyncio
import logging
import socket

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from api.console.app import console_app
from api.health import health_routes
from api.rest.entry import ApiRoute
from api.serving import serve_http
from api.slack.http import slack_routes
from api.slack.listener import SlackListener
from api.webhooks import webhook_routes
from lockstitch.db.retry import OUTAGES
from lockstitch.logs import describe
from lockstitch.services import Services
from lockstitch.surfaces.slack.inbound.ingress import SlackIngress
from lockstitch.wiring import slack_handlers

log = logging.getLogger(__name__)


def whole_app(
    services: Services, ingress: SlackIngress, listener: SlackListener, stopping: asyncio.Event
) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        exception_handlers={**dict.fromkeys(OUTAGES, _database_is_down), ClientDisconnect: _caller_left},
    )
    app.include_router(health_routes(services, listener.is_ready))
    app.include_router(slack_routes(ingress, services.environment.slack_signing_secret))
    app.include_router(webhook_routes(services))
    app.router.routes.append(ApiRoute(services, stopping))
    app.mount("/", console_app(services, stopping))
    return app


async def serve(services: Services, listening: socket.socket, stopping: asyncio.Event) -> None:
    ingress = SlackIngress(services.database, services.slack_clients, slack_handlers(services.runtime))
    listener = SlackListener(services, ingress)
    app = whole_app(services, ingress, listener, stopping)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(serve_http(app, listening, stopping))
        listening_to_slack = tasks.create_task(listener.run())
        await stopping.wait()
        listening_to_slack.cancel()


async def _caller_left(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": "The body was not sent to its end."}, status_code=400)


async def _database_is_down(request: Request, error: Exception) -> JSONResponse:
    log.warning("A request was refused. %s.", describe(error))
    return JSONResponse({"detail": f"{describe(error)}. Nothing was stored."}, status_code=503)
