"""Claims the API's addresses. What serves them is loaded with the first request, and not at start."""

import asyncio
import importlib

from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from lockstitch.services import Services


class _Entry:
    def __init__(self, services: Services, stopping: asyncio.Event) -> None:
        self._services = services
        self._stopping = stopping
        self._gate: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._gate is None:
            await asyncio.to_thread(importlib.import_module, "api.rest.gate")
            from api.rest.gate import Gate

            self._gate = Gate(self._services, self._stopping)
        # The outer app's handlers would answer refusals in a shape of their own.
        own: Scope = {"path_params": {}, "starlette.exception_handlers": ({}, {})}
        await self._gate({**scope, **own}, receive, send)


def api_routes(services: Services, stopping: asyncio.Event) -> list[Route]:
    entry = _Entry(services, stopping)
    return [Route(path, entry) for path in ("/api/v1", "/api/v1/{rest:path}", "/mcp", "/mcp/")]
