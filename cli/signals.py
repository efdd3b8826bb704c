"""Turns Ctrl-C and SIGTERM into a cancellation, so that a command cleans up after itself."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import uvloop

from cli.exits import exit_on_signal

T = TypeVar("T")


def on_stop_signal(handle: Callable[[int], None]) -> None:
    """Replaces the earlier handler. A closed terminal counts too, unless `nohup` has said otherwise."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, handle, number)


def run_until_signalled(work: Coroutine[Any, Any, T]) -> T:
    received: list[int] = []

    async def cancellable() -> T:
        task = asyncio.ensure_future(work)

        def cancel(number: int) -> None:
            if not received:  # A second Ctrl-C would cut the clean-up short.
                received.append(number)
                task.cancel()

        on_stop_signal(cancel)
        return await task

    try:
        return uvloop.run(cancellable())
    except asyncio.CancelledError:
        if received:
            exit_on_signal(received[0])
        raise
