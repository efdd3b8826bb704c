"""Listens to Slack over Socket Mode, and keeps track of when nothing was listening."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from api.slack.socket_mode import SlackSocket
from lockstitch.config.installation import home_workspace
from lockstitch.db.retry import OUTAGES, DatabaseError
from lockstitch.identity.models import Workspace
from lockstitch.logs import describe
from lockstitch.services import Services
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.inbound.downtime import NOTE_EVERY_SECONDS, note_gap, note_listening
from lockstitch.surfaces.slack.inbound.ingress import MalformedPayload, SlackIngress
from lockstitch.surfaces.slack.inbound.sockets import Frame, OpenSocket, open_socket, shared_token_advice
from lockstitch.surfaces.slack.install.connection import (
    BadToken,
    doubt_bot_token,
    installed_by_oauth,
    note_socket_problem,
    with_dead_tokens,
)
from lockstitch.surfaces.slack.install.connection_state import connection_state, tokens_in_use

log = logging.getLogger(__name__)

# Tokens may be changed through any process.
_FOLLOW_EVERY_SECONDS = 1
_LONGEST_RECHECK_SECONDS = 60


class SlackListener:
    """Listens with whatever tokens are in use, from the environment or the console, as they change."""

    def __init__(self, services: Services, ingress: SlackIngress) -> None:
        self._services = services
        self._ingress = ingress
        self._socket: SlackSocket | None = None
        self._is_in_outage = False
        self._has_gap = True
        self._has_begun = False
        self._look = asyncio.Event()
        self._was_greeted = False
        self._others = 0

    async def is_ready(self) -> bool:
        """Whether Slack is heard, and SQL knows it. Before that, a kill would leave no gap to catch up on."""
        return self._has_begun and self._is_listening

    @property
    def _is_listening(self) -> bool:
        environment = self._services.environment
        if environment.slack_bot_token and not environment.slack_app_token:
            return not self._is_in_outage
        return not self._is_in_outage and self._socket is not None and self._socket.is_connected

    async def run(self) -> None:
        """Listens until cancelled."""
        services = self._services
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._recheck_dead_tokens())
            if services.environment.slack_signing_secret:
                tasks.create_task(_follow_installs(services))
            listening: asyncio.Task[None] | None = None
            in_use = None
            while True:
                with suppress(DatabaseError):  # `_keep_track` says so.
                    workspace = await services.database.read(home_workspace)
                    self._follow_outage(workspace)
                    state = connection_state(services.environment, workspace)
                    is_ours = state.has_tokens and not workspace.slack_is_by_oauth
                    # By the sealed token, so that pasting the same one again also starts afresh.
                    wanted = (workspace.sealed_slack_app_token,) if is_ours else None
                    if wanted != in_use:
                        if listening:
                            listening.cancel()
                            await asyncio.wait([listening])
                        in_use = wanted
                        listening = tasks.create_task(self._listen(workspace)) if wanted else None
                await asyncio.sleep(_FOLLOW_EVERY_SECONDS)

    def _follow_outage(self, workspace: Workspace) -> None:
        """Notes an outage's start or end. The socket stays open, as an uninstall may be announced next."""
        if self._is_in_outage != bool(workspace.slack_outage):
            self._is_in_outage, self._has_gap = bool(workspace.slack_outage), True
            self._look.set()

    async def _recheck_dead_tokens(self) -> None:
        """Asks about dead tokens ever more rarely. Slack may accept one again, and does not say so."""
        database, clients = self._services.database, self._services.slack_clients
        # By workspace: how long the last wait was, and when it ends.
        waits: dict[int, tuple[float, float]] = {}
        while True:
            with suppress(DatabaseError):
                waits = {each: waits.get(each, (1, 0)) for each in await database.read(with_dead_tokens)}
                for each, (seconds, until) in waits.items():
                    if time.monotonic() >= until:
                        await doubt_bot_token(database, clients, each)
                        waits[each] = min(2 * seconds, _LONGEST_RECHECK_SECONDS), time.monotonic() + seconds
            await asyncio.sleep(_FOLLOW_EVERY_SECONDS)

    async def _listen(self, workspace: Workspace) -> None:
        services = self._services
        _, app_token = tokens_in_use(services.environment, workspace, services.database.cipher)
        self._has_gap = True
        try:
            async with asyncio.TaskGroup() as tasks:
                if app_token:
                    opener = partial(self._open_socket, app_token, workspace.sealed_slack_app_token)
                    self._socket = SlackSocket(opener, self._on_hello, self._accept)
                    tasks.create_task(self._socket.run())
                await self._keep_track(workspace)
        finally:
            self._socket = None

    async def _open_socket(self, app_token: str, sealed_token: str | None) -> OpenSocket:
        try:
            return await open_socket(self._services.slack_clients, app_token, "The app-level token")
        except BadToken as refusal:
            with suppress(DatabaseError):  # It is noted at the next try.
                await self._services.database.write(note_socket_problem, sealed_token, str(refusal))
            raise

    async def _keep_track(self, workspace: Workspace) -> None:
        database = self._services.database
        while True:
            self._look.clear()
            try:
                if self._was_greeted:
                    await database.write(note_socket_problem, workspace.sealed_slack_app_token, None)
                    self._was_greeted = False
                if not self._is_listening:
                    self._has_gap = True
                elif self._has_gap:
                    self._has_gap = False
                    await database.write(note_gap, workspace.id)
                    self._has_begun = True
                else:
                    await database.write(note_listening, workspace.id)
            except DatabaseError as error:
                self._has_gap = True  # Nothing is acknowledged while the database is down.
                log.warning("The database cannot be written: %s", describe(error))
            with suppress(TimeoutError):
                async with asyncio.timeout(NOTE_EVERY_SECONDS):
                    await self._look.wait()

    def _on_hello(self, had_gap: bool, others: int) -> None:
        if others and others != self._others:
            # With a database server, there may well be several processes.
            level = logging.INFO if self._services.environment.database_url else logging.WARNING
            log.log(level, shared_token_advice(others))
        self._was_greeted, self._others = True, others
        self._has_gap |= had_gap
        self._look.set()

    async def _accept(self, envelope: Frame) -> Frame | None:
        reply = None
        try:
            if isinstance(payload := envelope.get("payload"), dict):
                reply = await self._ingress.accept(payload)
        except MalformedPayload as error:
            log.warning("Ignored an event from Slack. %s", error)
        except TryLater as trouble:
            log.warning("An event was left for Slack to send again. %s.", trouble)
            return None
        except Exception as error:
            log.warning(
                "An event from Slack could not be stored, so it was not acknowledged: %s",
                describe(error),
                exc_info=not isinstance(error, OUTAGES),
            )
            self._has_gap = True
            return None
        return {"envelope_id": envelope["envelope_id"]} | ({"payload": reply} if reply else {})


async def _follow_installs(services: Services) -> None:
    """Notes, until cancelled, that workspaces installed by OAuth are heard.

    Their events come over HTTP, so one is heard while this process runs and its token works.
    """
    database = services.database
    noted_at: dict[int, float] = {}
    while True:
        try:
            heard = await database.read(installed_by_oauth)
            noted_at = {each: noted_at[each] for each in heard if each in noted_at}
            for each in heard:
                if each in noted_at and time.monotonic() - noted_at[each] <= NOTE_EVERY_SECONDS:
                    continue
                await database.write(note_listening if each in noted_at else note_gap, each)
                noted_at[each] = time.monotonic()
        except DatabaseError:
            noted_at.clear()  # Nothing is acknowledged while the database is down.
        await asyncio.sleep(_FOLLOW_EVERY_SECONDS)
