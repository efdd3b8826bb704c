"""Makes Temporal agree with SQL: after a kill before a signal, a lost store, an upgrade or a wrong clock."""

import asyncio
import itertools
import logging
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session
from temporalio.client import Client
from temporalio.service import RPCError

from lockstitch.clock import LEAP, ClockWatch
from lockstitch.contracts.signals import Recheck
from lockstitch.conversations.backlog import unfinished_work, waiting_work
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.conversations.workflow_outbox import conversation_workflow
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.db.outbox import OutboxEntry, WorkflowStart, add_signal, untaken_signals
from lockstitch.logs import describe
from lockstitch.maintenance.wrong_clock import recover_from_wrong_clock
from worker.ending import end_retired_workflows

log = logging.getLogger(__name__)

_ROUND = timedelta(seconds=2)
_ROUNDS_BETWEEN_REVIVALS = 15
_WAITING_PER_ROUND = 20
_RECOVER_EVERY_SECONDS = 3_600


class Reconciler:
    """Starts and signals workflows from SQL. Every worker runs one, as each step is harmless to do twice.

    1. It replaces the workflows and signals that an earlier release left, or that its processes still make.
    2. It resends the signals that no workflow has taken.
    3. Every half minute, it starts the workflows that have something to do and are not running.
    4. Once after each start, and a few a round, it starts those that only wait. There may be thousands.
    """

    def __init__(self, client: Client, database: Database, workflow_client: WorkflowClient) -> None:
        self._client = client
        self._database = database
        self._workflow_client = workflow_client
        self._is_upgrading = self._must_revive = self._can_list = True
        self._waiting: list[WorkflowStart] | None = None

    async def run_forever(self) -> None:
        for number in itertools.count():
            self._must_revive |= number % _ROUNDS_BETWEEN_REVIVALS == 0
            try:
                await self._round(signal_age=_ROUND if number else timedelta())
            except SQLAlchemyError as error:
                log.warning("The database cannot be read: %s", describe(error))
            await asyncio.sleep(_ROUND.total_seconds())

    async def _round(self, signal_age: timedelta) -> None:
        untaken = await self._database.read(untaken_signals, now() - signal_age)
        if untaken or self._is_upgrading or self._must_revive:
            await self._restart_retired({entry.workflow_id for entry in untaken})
        if old := {entry.workflow_id for entry in untaken if entry.signal_name is None}:
            await self._database.write(convert_old_signals, old)
            self._must_revive = True

        for entry in untaken:
            if entry.signal_name and not await self._workflow_client.signal(entry):
                break
        if self._must_revive:
            self._must_revive = not await self._revive(await self._database.read(unfinished_work))
        if self._waiting is None:
            self._waiting = await self._database.read(waiting_work)
        if await self._revive(reversed(self._waiting[-_WAITING_PER_ROUND:])):
            del self._waiting[-_WAITING_PER_ROUND:]

    async def _restart_retired(self, awaited: Collection[str]) -> None:
        try:
            found = await end_retired_workflows(self._client, awaited)
        except (RPCError, RuntimeError) as error:
            if self._can_list:
                log.warning("Temporal does not list the workflows of earlier releases: %s", describe(error))
            self._can_list = False
            return
        self._can_list = True
        self._is_upgrading = bool(found)
        if ended := {workflow_id for workflow_id, has_ended in found.items() if has_ended}:
            log.info("Ended %s workflows of an earlier release. Their work goes on in new ones.", len(ended))
            self._workflow_client.forget_confirmations()
            self._must_revive = True
            if not await self._revive(
                each for each in await self._database.read(waiting_work) if each.id in ended
            ):
                self._waiting = None

    async def _revive(self, workflows: Iterable[WorkflowStart]) -> bool:
        """Starts those that are not running. Returns False as soon as Temporal fails to confirm one."""
        for workflow in workflows:
            if not await self._workflow_client.start(workflow):
                return False
        return True


def convert_old_signals(tx: Session, workflow_ids: Collection[str]) -> None:
    """Replaces these workflows' outbox rows of 0.4.0, which name no event and hold no input.

    A row for a workflow that is neither a conversation's nor has any work left is dropped. The rows are not
    named by id, as SQLite gives the id of one that was taken meanwhile to the next signal.
    """
    old = OutboxEntry.workflow_id.in_(workflow_ids) & OutboxEntry.signal_name.is_(None)
    ids = set(tx.scalars(delete(OutboxEntry).where(old).returning(OutboxEntry.workflow_id)))
    conversations = tx.scalars(select(Conversation).where(Conversation.workflow_id.in_(ids))).all()
    workflows = [conversation_workflow(tx, each) for each in conversations]
    if len(workflows) < len(ids):
        workflows += unfinished_work(tx) + waiting_work(tx)
    for workflow in workflows:
        if workflow.id in ids:
            add_signal(tx, workflow, Recheck())


async def follow_the_clock(database: Database) -> None:
    """Mends stored times at the start, when the clock is set, and hourly for other machines' clocks."""
    clock, due = ClockWatch(), 0.0
    while True:
        if abs(clock.moved()) > LEAP or time.monotonic() >= due:
            due = 0.0
            with suppress(SQLAlchemyError):  # The reconciler says so.
                await database.write(recover_from_wrong_clock)
                due = time.monotonic() + _RECOVER_EVERY_SECONDS
        await asyncio.sleep(_ROUND.total_seconds())
