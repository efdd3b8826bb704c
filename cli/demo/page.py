"""A page on loopback for the agent to read."""

import asyncio
import secrets
from typing import Self

from aiohttp import web

from slacksim.serving import LocalServer

# Long enough for a person to see the task line while it runs.
_LOADING_SECONDS = 1.2


class StatusPage:
    def __init__(self) -> None:
        # Drawn by lot, so that a reply can hold it only if the page was read.
        self.text = (
            f"Release {1000 + secrets.randbelow(9000)} is live in every region, with no open incident."
        )
        self.visits = 0
        self._server = LocalServer(0)

    async def __aenter__(self) -> Self:
        await self._server.start([web.get("/status", self._serve)])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._server.stop()

    @property
    def host(self) -> str:
        return f"127.0.0.1:{self._server.port}"

    @property
    def url(self) -> str:
        return f"http://{self.host}/status"

    async def _serve(self, _: web.Request) -> web.Response:
        self.visits += 1
        await asyncio.sleep(_LOADING_SECONDS)
        return web.Response(text=self.text)
