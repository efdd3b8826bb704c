"""Retries a write through a database outage, for what only this process knows.

A refresh token whose predecessor is spent is one such thing.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from sqlalchemy.exc import InterfaceError, InternalError, OperationalError, SQLAlchemyError

log = logging.getLogger(__name__)

T = TypeVar("T")

# Waiting mends these.
OUTAGES = (OperationalError, InterfaceError, InternalError)
# Whatever a transaction can fail with, for long-running loops outside the library that must outlive it.
DatabaseError = SQLAlchemyError
# Often, so as to be ahead of whoever takes the work over once the database is back.
_WAIT_SECONDS = 0.25
_LONGEST_SECONDS = 60


async def through_a_restart(write: Callable[[], Awaitable[T]]) -> T:
    """Tries a write for up to a minute.

    It must be safe to repeat, as one that seemed to fail may have been committed.
    """
    with suppress(OperationalError):
        return await write()
    log.warning("A result waits for the database.")
    deadline = time.monotonic() + _LONGEST_SECONDS
    while time.monotonic() < deadline:
        await asyncio.sleep(_WAIT_SECONDS)
        with suppress(OperationalError):
            return await write()
    return await write()
