"""Measures how late the event loop runs. While it is blocked, every answer of the process waits."""

import asyncio
import time

from prometheus_client import Gauge

TICK_SECONDS = 0.025

_LONGEST = Gauge("lockstitch_event_loop_lag_max_seconds", "The longest delay since the last scrape.")


async def watch_loop_lag(stopping: asyncio.Event) -> None:
    longest = 0.0

    def take() -> float:
        nonlocal longest
        taken, longest = longest, 0.0
        return taken

    _LONGEST.set_function(take)
    while not stopping.is_set():
        due = time.monotonic() + TICK_SECONDS
        await asyncio.sleep(TICK_SECONDS)
        longest = max(longest, time.monotonic() - due)
