"""Claims the API's addresses. What serves them is loaded with the first request, and not at start."""

import asyncio
import importlib
from typing import Any, NoReturn

from starlette.routing import BaseRoute, Match, NoMatchFound
from starlette.types import ASGIApp, Receive, Scope, Send

from lockstitch.services import Services


class ApiRoute(BaseRoute):
    def __init__(self, services: Services, stopping: asyncio.Event) -> None:
        self._services = services
        self._stopping = stopping
        self._gate: ASGIApp | None = None

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        # A pattern would miss a path with a newline in it, which must be refused in the API's shape too.
        path = scope["path"] if scope["type"] == "http" else ""
        is_ours = path in ("/api/v1", "/mcp", "/mcp/") or path.startswith("/api/v1/")
        return Match.FULL if is_ours else Match.NONE, {}

    def url_path_for(self, name: str, /, **parameters: Any) -> NoReturn:
        raise NoMatchFound(name, parameters)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._gate is None:
            await asyncio.to_thread(importlib.import_module, "api.rest.gate")
            from api.rest.gate import Gate

            self._gate = Gate(self._services, self._stopping)
        # The outer app's handlers would answer refusals in a shape of their own.
        own: Scope = {"path_params": {}, "starlette.exception_handlers": ({}, {})}
        await self._gate({**scope, **own}, receive, send)
