"""Ends workflows that must not go on: those of an earlier release, and all of them before a restore.

That loses nothing, as a workflow holds nothing that SQL lacks. The reconciler starts them afresh.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib.metadata import version

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from lockstitch.contracts.names import RETIRED_QUEUES, TASK_QUEUE, UNATTENDED_QUEUE
from lockstitch.errors import LockstitchError
from worker.temporal_client import CALL_TIMEOUT

_AT_ONCE = 20
_RETIRED_PER_CALL = 200


async def end_all_workflows(client: Client) -> None:
    """Clears an outside server of Lockstitch's workflows, whose ids a restore is about to make untrue."""
    try:
        ids = await _running(client, (TASK_QUEUE, UNATTENDED_QUEUE, *RETIRED_QUEUES))
        for batch in _batches(ids):
            await asyncio.gather(*(_end(client, each, None, "The database was restored") for each in batch))
    except RPCError as error:
        raise LockstitchError(f"Temporal would not end the old workflows: {error.message}.") from None


async def end_retired_workflows(client: Client, awaited: Collection[str]) -> dict[str, bool]:
    """Ends some of the workflows on retired task queues. Returns those found, and whether each has ended.

    `awaited` are ids that have signals waiting. They come first, however many others there are.
    """
    if not (listed := await _running(client, RETIRED_QUEUES, _RETIRED_PER_CALL)):
        return {}
    found = dict.fromkeys(listed, False)
    for batch in _batches(list(dict.fromkeys([*awaited, *listed]))):
        ended = await asyncio.gather(*(_end_if_retired(client, each) for each in batch))
        found |= {each: True for each, has_ended in zip(batch, ended, strict=True) if has_ended}
    return found


async def _end_if_retired(client: Client, workflow_id: str) -> bool:
    """Ends it, unless an old worker is running its activity just now, which might be a write."""
    try:
        run = await client.get_workflow_handle(workflow_id).describe(rpc_timeout=CALL_TIMEOUT)
    except RPCError:
        return False
    states = {each.state for each in run.raw_description.pending_activities}
    is_retired = run.task_queue in RETIRED_QUEUES and run.status is WorkflowExecutionStatus.RUNNING
    if not is_retired or PendingActivityState.PENDING_ACTIVITY_STATE_STARTED in states:
        return False
    reason = f"Lockstitch was upgraded to {version('lockstitch')}. Any open work goes on in a new run."
    with suppress(RPCError):  # It may have ended all the same, and starting one that runs does no harm.
        await _end(client, workflow_id, run.run_id, reason)
    return True


async def _running(client: Client, queues: Sequence[str], limit: int | None = None) -> list[str]:
    query = f"TaskQueue IN ({', '.join(map(repr, queues))}) AND ExecutionStatus = 'Running'"
    return [each.id async for each in client.list_workflows(query, limit=limit, rpc_timeout=CALL_TIMEOUT)]


def _batches(ids: list[str]) -> list[list[str]]:
    return [ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE)]


async def _end(client: Client, workflow_id: str, run_id: str | None, reason: str) -> None:
    try:
        handle = client.get_workflow_handle(workflow_id, run_id=run_id)
        await handle.terminate(reason=reason, rpc_timeout=CALL_TIMEOUT)
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:  # It has just ended, or the list lags behind.
            raise
