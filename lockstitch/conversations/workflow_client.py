"""The one place where workflows are started and signalled."""

import asyncio
import logging
import math
import time
from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy.orm import Session
from temporalio.api.enums.v1 import NamespaceState
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import (
    SearchAttributeKey,
    SearchAttributePair,
    TypedSearchAttributes,
    WorkflowIDConflictPolicy,
)
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from lockstitch.contracts.names import WAKE_SIGNAL, task_queue_of
from lockstitch.contracts.payloads import Start, Wake
from lockstitch.conversations.workflow_outbox import stored_wakes
from lockstitch.db.database import Database
from lockstitch.db.outbox import OutboxEntry

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

# Slack allows three seconds for an acknowledgement, and the stored wake is resent anyway.
_DEADLINE_SECONDS = 1.5
# How long a workflow task that a killed worker had begun stays stuck. A worker that is only slow has a fifth
# of it to say so, and a task that times out is done again, so less would turn a backlog into a standstill.
_TASK_TIMEOUT = timedelta(seconds=10)
# Once Temporal has a signal it keeps it, so more of them would only add to a backlog.
_CONFIRMED_SECONDS = 30
# A server learns of new search attributes a little late, and an operator can add them at any time.
_FIRST_UNSEARCHABLE_SECONDS, _LONGEST_UNSEARCHABLE_SECONDS = 1, 60


class _Way(Enum):
    SIGNAL = auto()
    REVIVE = auto()
    # A new workflow looks unasked. With no signal, Temporal can hand it straight to a worker in this process.
    FIRST = auto()


class WorkflowClient:
    def __init__(self, client: Client, database: Database) -> None:
        self._client = client
        self._database = database
        self._unsearchable_since: float | None = None
        self._unsearchable_until = 0.0
        self._confirmed: OrderedDict[tuple[int, datetime], float] = OrderedDict()

    async def commit(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a transaction, then send the wakes that it stored."""
        result, wakes = await self.store(work, *args, **kwargs)
        await self.signal_all(wakes)
        return result

    async def store(
        self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> tuple[T, list[OutboxEntry]]:
        return await self._database.write(lambda tx: (work(tx, *args, **kwargs), stored_wakes(tx)))

    async def signal_all(self, wakes: list[OutboxEntry]) -> None:
        await asyncio.gather(*map(self.signal, wakes))

    async def signal(self, wake: OutboxEntry) -> bool:
        """Tell the workflow to look, starting it if need be. False if Temporal did not confirm."""
        is_confirmed = await self._start(wake, _Way.FIRST if wake.is_the_first else _Way.SIGNAL)
        if is_confirmed:
            self._confirmed[key := (wake.id, wake.created_at)] = time.monotonic()
            self._confirmed.move_to_end(key)
        while (
            self._confirmed and next(iter(self._confirmed.values())) < time.monotonic() - _CONFIRMED_SECONDS
        ):
            self._confirmed.popitem(last=False)
        return is_confirmed

    async def resend(self, wake: OutboxEntry) -> bool:
        """Likewise, unless Temporal has lately confirmed it to this process."""
        confirmed_at = self._confirmed.get((wake.id, wake.created_at), -math.inf)
        return time.monotonic() - confirmed_at < _CONFIRMED_SECONDS or await self.signal(wake)

    async def revive(self, wake: OutboxEntry) -> bool:
        """Start the workflow unless it is running, in which case its history stays as it is."""
        return await self._start(wake, _Way.REVIVE)

    def forget_confirmations(self) -> None:
        """For when the namespace that had those signals is gone."""
        self._confirmed.clear()

    async def reaches_temporal(self) -> bool:
        """Unlike a health check, this tries our credentials and namespace too."""
        return bool(await self.namespace_id())

    async def namespace_id(self) -> str | None:
        """Empty if the namespace is gone, and None if the server does not say. A new one has a new id."""
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                request = DescribeNamespaceRequest(namespace=self._client.namespace)
                found = (await self._client.workflow_service.describe_namespace(request)).namespace_info
        except (RPCError, RuntimeError, TimeoutError) as error:
            return "" if isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND else None
        return "" if found.state == NamespaceState.NAMESPACE_STATE_DELETED else found.id

    async def _start(self, wake: OutboxEntry, way: _Way) -> bool:
        searchable = time.monotonic() >= self._unsearchable_until
        attributes = [
            SearchAttributePair(SearchAttributeKey.for_keyword(name), value)
            for name, value in wake.search_attributes.items()
        ]
        if_running = (
            WorkflowIDConflictPolicy.FAIL if way is _Way.FIRST else WorkflowIDConflictPolicy.USE_EXISTING
        )
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                await self._client.start_workflow(
                    wake.workflow_type,
                    Start(),
                    id=wake.workflow_id,
                    task_queue=task_queue_of(wake.workflow_type),
                    task_timeout=_TASK_TIMEOUT,
                    id_conflict_policy=if_running,
                    static_summary=wake.summary,
                    search_attributes=TypedSearchAttributes(attributes if searchable else []),
                    start_signal=WAKE_SIGNAL if way is _Way.SIGNAL else None,
                    start_signal_args=[Wake()] if way is _Way.SIGNAL else [],
                    request_eager_start=way is _Way.FIRST,
                )
        except WorkflowAlreadyStartedError:
            return await self._start(wake, _Way.SIGNAL)
        except (RPCError, RuntimeError, TimeoutError) as error:
            if searchable and _is_unknown_attribute(error):
                self._do_without_attributes()
                return await self._start(wake, way)
            log.warning("Temporal did not take the wake for %s; it will be sent again.", wake.workflow_id)
            return False
        if searchable:
            self._unsearchable_since = None
        return True

    def _do_without_attributes(self) -> None:
        """For as long again as they have been missing."""
        moment = time.monotonic()
        if self._unsearchable_since is None:
            log.warning("Temporal lacks our search attributes; `lockstitch doctor` says how to add them.")
            self._unsearchable_since = moment
        pause = max(moment - self._unsearchable_since, _FIRST_UNSEARCHABLE_SECONDS)
        self._unsearchable_until = moment + min(pause, _LONGEST_UNSEARCHABLE_SECONDS)


def _is_unknown_attribute(error: Exception) -> bool:
    return (
        isinstance(error, RPCError)
        and error.status is RPCStatusCode.INVALID_ARGUMENT
        and "search attribute" in error.message.lower()
    )
