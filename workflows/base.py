"""What all workflows share: how they take signals, say what they are doing, wait, and call activities.

Workflow code is replayed against stored histories. A change to the activities or timers that a workflow
starts needs new task queues: see `lockstitch.contracts.names`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import Priority, RawValue, RetryPolicy

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Status

T = TypeVar("T")

_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=500), maximum_interval=timedelta(seconds=15))


class SignalledWorkflow:
    """A workflow that looks at SQL again after every signal, whatever its name, and has a status query."""

    def __init__(self) -> None:
        self._signalled = False
        self._status = Status("Starting", workflow.info().workflow_start_time)

    @workflow.signal(dynamic=True)
    def other_signal(self, name: str, _: Sequence[RawValue]) -> None:
        self._note_signal(name)

    @workflow.query(name=names.STATUS_QUERY, description="What it is doing or waiting for, and since when")
    def status(self) -> Status:
        return self._status

    def _note_signal(self, description: str) -> None:
        self._signalled = True
        self._status = replace(self._status, last_signal=description)

    def _look(self, argument: T) -> T:
        """Wraps the argument of an activity that looks at SQL, and so handles every signal until now."""
        self._signalled = False
        return argument

    def _describe(self, doing: str) -> None:
        """Says what the workflow is doing, in the status query and in Temporal UI's current details."""
        if doing != self._status.doing:
            self._status = replace(self._status, doing=doing, since=workflow.now())
        workflow.set_current_details(doing)

    async def _wait(self, seconds: float | None = None, summary: str | None = None) -> None:
        """Waits for a signal, or until the seconds have passed."""
        await wait(lambda: self._signalled, seconds, summary)


async def wait(until: Callable[[], bool], seconds: float | None, summary: str | None) -> None:
    """Waits for a condition, or until the seconds have passed. The summary labels the timer in the UI."""
    if seconds != 0:
        with suppress(TimeoutError):
            await workflow.wait_condition(until, timeout=seconds, timeout_summary=summary)


async def call(name: str, argument: Any, result_type: type[T], summary: str, rank: int | None = None) -> T:
    """Runs an activity that may take long, and retries it until it succeeds.

    A dead worker is noticed by its missing heartbeat, which the worker times. `rank` orders a backlog, from
    1 (first) to 5. The default is 3.
    """
    result: T = await workflow.execute_activity(
        name,
        argument,
        result_type=result_type,
        summary=summary,
        start_to_close_timeout=timedelta(hours=12),
        priority=Priority(priority_key=rank),
        retry_policy=_RETRY,
    )
    return result


async def call_sql(name: str, argument: Any, result_type: type[T]) -> T:
    """Runs one short transaction as a local activity, and retries it until it succeeds."""
    result: T = await workflow.execute_local_activity(
        name,
        argument,
        result_type=result_type,
        start_to_close_timeout=timedelta(seconds=60),
        local_retry_threshold=timedelta(seconds=2),
        retry_policy=_RETRY,
    )
    return result
