"""The two ways in which workflows call activities. Both retry until they succeed."""

from datetime import timedelta
from typing import Any, TypeVar, cast

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy

T = TypeVar("T")

_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=500), maximum_interval=timedelta(seconds=15))


async def call(name: str, argument: Any, result_type: type[T], summary: str, rank: int | None = None) -> T:
    """Work that may take long. A dead worker is noticed by its missing heartbeat, which the worker times.

    `rank` orders a backlog, from 1 (first) to 5. The default is 3.
    """
    result = await workflow.execute_activity(
        name,
        argument,
        result_type=result_type,
        summary=summary,
        start_to_close_timeout=timedelta(hours=12),
        priority=Priority(priority_key=rank),
        retry_policy=_RETRY,
    )
    return cast(T, result)


async def call_sql(name: str, argument: Any, result_type: type[T]) -> T:
    """One short transaction, run beside the workflow."""
    result = await workflow.execute_local_activity(
        name,
        argument,
        result_type=result_type,
        start_to_close_timeout=timedelta(seconds=60),
        local_retry_threshold=timedelta(seconds=2),
        retry_policy=_RETRY,
    )
    return cast(T, result)
