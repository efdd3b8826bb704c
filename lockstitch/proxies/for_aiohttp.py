"""aiohttp sessions that take the proxy which the rules choose."""

import logging
from typing import Any

import aiohttp

from lockstitch.proxies.rules import proxy_for

log = logging.getLogger(__name__)


def client_session(**options: Any) -> aiohttp.ClientSession:
    """A session in which the rules overrule a request's own `proxy`, such as the Slack SDK passes."""
    return aiohttp.ClientSession(middlewares=[_take_proxy], **options)


async def _take_proxy(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    request.update_proxy(proxy := proxy_for(request.url), None, None)
    if proxy is None:
        return await send(request)
    try:
        return await send(request)
    except aiohttp.ClientHttpProxyError as refusal:
        cause = f"refused the connection with HTTP status {refusal.status}"
    except aiohttp.ClientProxyConnectionError:
        cause = "cannot be reached"
    problem = f"The proxy {proxy.host_port_subcomponent} {cause}."
    log.warning("%s", problem)
    # The library's error for a refusal quotes the proxy's password, and does not tell that nothing was sent.
    raise aiohttp.ClientProxyConnectionError(request.connection_key._replace(proxy=None), OSError(0, problem))
