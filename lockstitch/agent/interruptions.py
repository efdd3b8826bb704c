"""Tells running steps that they were stopped or replaced, with one query for all of them."""

import asyncio
from collections.abc import Collection, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer
from lockstitch.db.database import Database

T = TypeVar("T")

_POLL_SECONDS = 0.2


class Interruptions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._watches: dict[asyncio.Event, tuple[int, int | None]] = {}
        self._poller: asyncio.Task[None] | None = None

    @contextmanager
    def watch(self, answer_id: int, attempt: int | None = None) -> Iterator[asyncio.Event]:
        """Yields an event that is set when the answer is told to end, or when a later attempt begins."""
        self._watches[event := asyncio.Event()] = (answer_id, attempt)
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            yield event
        finally:
            del self._watches[event]

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if not (watches := dict(self._watches)):
                return
            with suppress(SQLAlchemyError):  # The steps will meet the same outage, and report it.
                states = await self._database.read(_states, {answer_id for answer_id, _ in watches.values()})
                for event, (answer_id, attempt) in watches.items():
                    newest, told_to_end = states[answer_id]
                    if told_to_end or attempt not in (None, newest):
                        event.set()


async def unless_interrupted(work: Coroutine[Any, Any, T], interrupted: asyncio.Event) -> T | None:
    """Runs the work. If the event is set first, cancels it, lets it clean up, and returns None."""
    working, waiting = asyncio.create_task(work), asyncio.create_task(interrupted.wait())
    try:
        await asyncio.wait([working, waiting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
        if working.cancel():
            await asyncio.wait([working])
    return None if working.cancelled() else working.result()


def _states(tx: Session, answer_ids: Collection[int]) -> dict[int, tuple[int, bool]]:
    rows = tx.execute(
        select(Answer.id, Answer.attempt, Answer.requested_ending).where(Answer.id.in_(answer_ids))
    )
    return {answer_id: (attempt, ending is not None) for answer_id, attempt, ending in rows}
