"""Keeps the housekeeping Schedules and the search attributes in Temporal, whose store may be new or lost."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
)
from temporalio.service import RPCError, RPCStatusCode

from lockstitch.contracts import names
from lockstitch.contracts.payloads import Start
from lockstitch.db.columns import now
from lockstitch.logs import describe
from worker.temporal_client import register_search_attributes

log = logging.getLogger(__name__)

_EVERY = timedelta(hours=1)
_CHECK_EVERY_SECONDS = 60
_RETRY_SECONDS = 10


async def keep_namespace(client: Client) -> None:
    has_attributes = False
    while True:
        has_attributes = has_attributes or await register_search_attributes(client)
        try:
            await _keep(client, names.RETENTION_ID, names.RETENTION_WORKFLOW)
            await _keep(client, names.ERASURE_ID, names.ERASURE_WORKFLOW)
        except RPCError as error:
            log.warning("The housekeeping Schedules cannot be checked: %s", describe(error))
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            await asyncio.sleep(_CHECK_EVERY_SECONDS if has_attributes else _RETRY_SECONDS)


async def _keep(client: Client, schedule_id: str, workflow_type: str) -> None:
    """Creates a Schedule, or moves it off a retired task queue. An operator's pause and times are kept."""
    action = ScheduleActionStartWorkflow(workflow_type, Start(), id=schedule_id, task_queue=names.TASK_QUEUE)
    handle = client.get_schedule_handle(schedule_id)
    try:
        held = (await handle.describe()).schedule
        if getattr(held.action, "task_queue", None) in names.RETIRED_QUEUES:
            await handle.update(lambda _: ScheduleUpdate(replace(held, action=action)))
        return
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
    # Counted from now, so that it does not fall on the hour with people's tasks.
    offset = timedelta(seconds=int(now().timestamp()) - _CHECK_EVERY_SECONDS) % _EVERY
    schedule = Schedule(
        action,
        ScheduleSpec(intervals=[ScheduleIntervalSpec(_EVERY, offset)]),
        # After any downtime, one run is made up.
        SchedulePolicy(catchup_window=_EVERY),
    )
    with suppress(ScheduleAlreadyRunningError):  # Another worker was quicker.
        await client.create_schedule(schedule_id, schedule)
