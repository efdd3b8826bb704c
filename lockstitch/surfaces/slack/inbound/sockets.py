"""Opens one Socket Mode connection."""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.install.connection import open_socket_url

Frame = dict[str, Any]

_HELLO_SECONDS = 10
# A ping that has no answer after half as long again closes the connection.
_PING_EVERY_SECONDS = 8
_CLOSING = aiohttp.ClientWSTimeout(ws_close=1)


@dataclass(frozen=True)
class OpenSocket:
    connection: aiohttp.ClientWebSocketResponse
    others: int  # How many more connections Slack counts for the app.


async def open_socket(clients: SlackClients, app_token: str, called: str) -> OpenSocket:
    """Opens a connection, or raises BadToken or TryLater. An address works once, so each asks for one."""
    url, session = await open_socket_url(clients, app_token, called), clients.for_token(app_token).session
    async with AsyncExitStack() as on_failure:
        try:
            async with asyncio.timeout(_HELLO_SECONDS):
                connection = await session.ws_connect(url, heartbeat=_PING_EVERY_SECONDS, timeout=_CLOSING)
                on_failure.push_async_callback(connection.close)
                first = read_frame(await connection.receive())
        except (aiohttp.ClientError, OSError) as error:  # Its text would give the address away.
            raise TryLater(f"Slack's socket could not be opened ({type(error).__name__})") from None
        if first.get("type") != "hello":
            raise TryLater(f"Slack turned the socket away ({first.get('reason') or 'no reason given'})")
        on_failure.pop_all()
    count = first.get("num_connections")
    return OpenSocket(connection, count - 1 if isinstance(count, int) else 0)


def read_frame(message: aiohttp.WSMessage) -> Frame:
    """Parses a frame. Anything but a JSON object gives an empty one."""
    with suppress(ValueError, RecursionError):
        if message.type is aiohttp.WSMsgType.TEXT and isinstance(frame := message.json(), dict):
            return frame
    return {}


def shared_token_advice(others: int) -> str:
    return (
        f"Slack counts {others} more {'connection' if others == 1 else 'connections'} to this app, and sends "
        "each event to only one. If that is not another `api` process of this installation, a second "
        "installation is taking a share of the messages and clicks. Stop it, or give it its own Slack app."
    )
