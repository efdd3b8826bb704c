"""Listens to Slack over Socket Mode, and keeps track of when nothing was listening."""

import asyncio
import logging
from typing import Any

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse
from sqlalchemy.exc import SQLAlchemyError

from lockstitch.logs import describe
from lockstitch.services import Services
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.catch_up import note_gap, note_listening
from lockstitch.surfaces.slack.connection import open_socket_url
from lockstitch.surfaces.slack.ingress import MalformedPayload, SlackIngress

log = logging.getLogger(__name__)

_NOTE_EVERY_SECONDS = 15


class _Socket(SocketModeClient):
    """The SDK would retry a spent or missing address for ever, and log a trace each time."""

    def __init__(self, services: Services, app_token: str) -> None:
        super().__init__(app_token, web_client=services.slack_clients.for_token(app_token).sdk)
        self._services = services

    async def issue_new_wss_url(self) -> str:
        while True:
            try:
                return await open_socket_url(self._services.slack_clients, self.app_token)
            except TryLater as trouble:
                log.warning("%s; trying again.", trouble)
                await asyncio.sleep(trouble.seconds or self.ping_interval)

    async def connect(self) -> None:
        while True:
            try:
                async with asyncio.timeout(4 * self.ping_interval):
                    await super().connect()  # type: ignore[no-untyped-call]
                return
            except TimeoutError:
                self.wss_uri = await self.issue_new_wss_url()


class SlackListener:
    def __init__(self, services: Services, ingress: SlackIngress) -> None:
        self._services = services
        self._ingress = ingress
        self._socket: _Socket | None = None
        self._has_gap = True
        self._look = asyncio.Event()

    async def is_listening(self) -> bool:
        if self._services.environment.slack_app_token:
            return self._socket is not None and await self._socket.is_connected()
        return True

    async def run(self) -> None:
        """Until cancelled. Raises LockstitchError if Slack refuses the app token at the start."""
        try:
            if app_token := self._services.environment.slack_app_token:
                self._socket = _Socket(self._services, app_token)
                self._socket.message_listeners.append(self._on_frame)
                self._socket.wss_uri = await self._socket.issue_new_wss_url()
                await self._socket.connect()
                await self._look.wait()  # For Slack's hello, which would otherwise start a second scan.
            await self._keep_track()
        finally:
            if self._socket:
                await self._socket.close()  # type: ignore[no-untyped-call]

    async def _keep_track(self) -> None:
        database = self._services.database
        while True:
            self._look.clear()
            try:
                if not await self.is_listening():
                    self._has_gap = True
                elif self._has_gap:
                    self._has_gap = False
                    if wake := await database.write(note_gap):
                        await self._services.waker.signal(wake)
                else:
                    await database.write(note_listening)
            except SQLAlchemyError as error:
                self._has_gap = True  # Nothing is acknowledged while the database is down.
                log.warning("The database cannot be written: %s", describe(error))
            try:
                async with asyncio.timeout(_NOTE_EVERY_SECONDS):
                    await self._look.wait()
            except TimeoutError:
                continue

    async def _on_frame(
        self, socket: AsyncBaseSocketModeClient, frame: dict[str, Any], _: str | None
    ) -> None:
        if frame.get("type") == "hello":
            self._has_gap = True
            self._look.set()
        if "envelope_id" not in frame:
            return
        reply = None
        try:
            if isinstance(payload := frame.get("payload"), dict):
                reply = await self._ingress.accept(payload)
        except MalformedPayload as error:
            log.warning("Ignored an event from Slack. %s", error)
        except Exception:
            log.exception("An event from Slack could not be stored, so it was not acknowledged.")
            self._has_gap = True
            return
        await socket.send_socket_mode_response(SocketModeResponse(frame["envelope_id"], reply))
