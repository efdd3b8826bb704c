"""Starts the API, the worker, or both with the embedded Temporal server."""

import asyncio
import gc
import signal
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from cli.output import say
from lockstitch.config.environment import Environment
from lockstitch.contracts.names import SEARCH_ATTRIBUTES
from lockstitch.errors import LockstitchError
from lockstitch.ports import bind
from worker.temporal_server import EmbeddedTemporal, temporal_program

if TYPE_CHECKING:
    import socket


async def serve(environment: Environment, *, api: bool, worker: bool, config: Path | None = None) -> None:
    from lockstitch.config.installation import make_home

    make_home(environment)
    async with AsyncExitStack() as stack:
        if api and worker:
            _lock_home(environment, stack)
        elif not environment.temporal_address:
            raise LockstitchError(
                "`api` and `worker` need TEMPORAL_ADDRESS. `lockstitch run` brings its own server."
            )
        listening = None
        if api:
            listening = stack.enter_context(
                bind(environment.host, environment.port, variable="LOCKSTITCH_PORT")
            )
        temporal = None
        if not environment.temporal_address:
            temporal = await stack.enter_async_context(await _embedded_temporal(environment))
        say("Starting Lockstitch…")
        await _run(environment, stack, temporal, listening, worker=worker, config=config)


async def _run(
    environment: Environment,
    stack: AsyncExitStack,
    temporal: EmbeddedTemporal | None,
    listening: "socket.socket | None",
    *,
    worker: bool,
    config: Path | None,
) -> None:
    # These take seconds to import, which the Temporal server spends starting.
    from api.process import serve as serve_api
    from cli.startup import open_services, print_welcome
    from worker.process import load_default_model, work

    services, client = await open_services(environment, stack, temporal, config)
    if worker:
        await load_default_model(services)
    gc.freeze()  # All that is loaded by now stays, so collections need not walk it in mid-answer.

    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    try:
        async with asyncio.TaskGroup() as tasks:
            if worker:
                tasks.create_task(work(client, services, stopping))
            if listening:
                tasks.create_task(serve_api(services, listening, stopping))
                await print_welcome(services)
            else:
                say("The worker is running.")
            await stopping.wait()
            say("Stopping. Unfinished answers go on at the next start.")
    except* LockstitchError as failed:
        raise _first(failed) from None


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _lock_home(environment: Environment, stack: AsyncExitStack) -> None:
    try:
        stack.enter_context(FileLock(environment.home / "run.lock", timeout=0))
    except Timeout:
        raise LockstitchError(
            f"Another `lockstitch run` is using {environment.home}. Stop it, or set another LOCKSTITCH_HOME."
        ) from None


async def _embedded_temporal(environment: Environment) -> EmbeddedTemporal:
    return EmbeddedTemporal(
        await temporal_program(environment.temporal_bin, progress=say),
        environment.home / "temporal",
        port=environment.temporal_port,
        ui_port=environment.temporal_ui_port,
        search_attributes=SEARCH_ATTRIBUTES,
    )
