"""An HTTPX transport that takes the proxy which the rules choose."""

from typing import Any

import httpx2
from yarl import URL

from lockstitch.proxies.rules import proxy_for


class ProxyTransport(httpx2.AsyncBaseTransport):
    """A pool of connections for each proxy. `options` are those of `httpx2.AsyncHTTPTransport`."""

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._pools: dict[URL | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if (proxy := proxy_for(URL(str(request.url)))) not in self._pools:
            self._pools[proxy] = httpx2.AsyncHTTPTransport(
                proxy=str(proxy) if proxy else None, **self._options
            )
        try:
            return await self._pools[proxy].handle_async_request(request)
        except httpx2.ProxyError as refusal:  # Callers take only this kind for "nothing was sent".
            raise httpx2.ConnectError(f"The proxy refused the connection: {refusal}") from None

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()
