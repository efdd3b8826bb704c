"""Waiting on conditions."""

import asyncio
import inspect
import time


async def eventually(check, *, seconds=90, explain=None):
    """The first truthy result of `check`, which may be async."""
    deadline = time.monotonic() + seconds
    while True:
        result = check()
        if result := (await result if inspect.isawaitable(result) else result):
            return result
        if time.monotonic() > deadline:
            raise AssertionError(f"Still not so after {seconds} s.\n{explain() if explain else ''}")
        await asyncio.sleep(0.02)
