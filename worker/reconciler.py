"""Makes Temporal agree with SQL, after a kill before a signal, the loss of its store, or a wrong clock."""

import asyncio
import itertools
import logging
import time
from contextlib import suppress
from datetime import timedelta

from sqlalchemy.exc import SQLAlchemyError

from lockstitch.clock import LEAP, ClockWatch
from lockstitch.conversations.backlog import unfinished_work, waiting_work
from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.db.outbox import WorkflowStart, untaken_signals
from lockstitch.logs import describe
from lockstitch.maintenance.wrong_clock import recover_from_wrong_clock

log = logging.getLogger(__name__)

_ROUND = timedelta(seconds=2)
_ROUNDS_BETWEEN_REVIVALS = 15
_RESTING_PER_ROUND = 20
_RECOVER_EVERY_SECONDS = 3_600


async def reconcile_forever(database: Database, workflow_client: WorkflowClient) -> None:
    revived = False
    resting: list[WorkflowStart] | None = None
    for round_number in itertools.count():
        try:
            wakes = await database.read(untaken_signals, now() - (_ROUND if round_number else timedelta()))
            for wake in wakes:
                if not await workflow_client.signal(wake):
                    break
            if not revived or round_number % _ROUNDS_BETWEEN_REVIVALS == 0:
                revived = await _revive(database, workflow_client)
            # Once for each start, and a few at a time, as thousands may be waiting.
            resting = await database.read(waiting_work) if resting is None else resting
            for _ in range(min(len(resting), _RESTING_PER_ROUND)):
                if not await workflow_client.revive(resting[-1]):
                    break
                resting.pop()
        except SQLAlchemyError as error:
            log.warning("The database cannot be read: %s", describe(error))
        await asyncio.sleep(_ROUND.total_seconds())


async def follow_the_clock(workflow_client: WorkflowClient) -> None:
    """At the start, when the clock is set, and hourly, as another machine's clock may have been wrong."""
    clock, due = ClockWatch(), 0.0
    while True:
        if abs(clock.moved()) > LEAP or time.monotonic() >= due:
            due = 0.0
            with suppress(SQLAlchemyError):  # The reconciler says so, and it sends the wakes.
                await workflow_client.commit(recover_from_wrong_clock)
                due = time.monotonic() + _RECOVER_EVERY_SECONDS
        await asyncio.sleep(_ROUND.total_seconds())


async def _revive(database: Database, workflow_client: WorkflowClient) -> bool:
    for wake in await database.read(unfinished_work):
        if not await workflow_client.revive(wake):
            return False
    return True
