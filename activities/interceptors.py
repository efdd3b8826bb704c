"""What every activity gets: metrics, errors that are safe to keep in a history, and heartbeats."""

import asyncio
import logging
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import (
    ActivityInboundInterceptor,
    ExecuteActivityInput,
    Interceptor,
    StartActivityInput,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowOutboundInterceptor,
)
from temporalio.workflow import ActivityHandle

from lockstitch.errors import LockstitchError, database_trouble
from lockstitch.logs import WORKFLOW_ID, describe
from lockstitch.surfaces.interface import TryLater
from lockstitch.telemetry.observing import observed

log = logging.getLogger(__name__)

# How late a heartbeat may be before Temporal gives the activity to another worker.
_GRACE = timedelta(seconds=3)


class Guard(Interceptor):
    """Measures each activity, and strips its errors of any text before Temporal stores them."""

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _GuardedActivity(next)


class _GuardedActivity(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info = activity.info()
        WORKFLOW_ID.set(info.workflow_id or "")
        try:
            with observed("activity", info.activity_type):
                return await super().execute_activity(input)
        except Exception as error:
            expected = isinstance(error, LockstitchError) or database_trouble(error) is not None
            log.warning(
                "%s will be tried again: %s",
                info.activity_type,
                describe(error),
                exc_info=not expected and info.attempt == 1,
            )
            seconds = error.seconds if isinstance(error, TryLater) else None
            raise ApplicationError(
                describe(error),
                type=type(error).__name__,
                next_retry_delay=timedelta(seconds=seconds) if seconds else None,
                category=ApplicationErrorCategory.BENIGN
                if expected
                else ApplicationErrorCategory.UNSPECIFIED,
            ) from None


class Heartbeats(Interceptor):
    """Has every running activity tell Temporal that it is alive, so that a dead worker is noticed.

    The pace travels in an activity's heartbeat timeout, so workers with different settings agree on it.
    """

    def __init__(self, interval: timedelta) -> None:
        self._timeout = interval + _GRACE

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Beating(next)

    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        timeout = self._timeout

        class Timing(WorkflowOutboundInterceptor):
            def start_activity(self, input: StartActivityInput) -> ActivityHandle[Any]:
                input.heartbeat_timeout = timeout
                return super().start_activity(input)

        class Timed(WorkflowInboundInterceptor):
            def init(self, outbound: WorkflowOutboundInterceptor) -> None:
                super().init(Timing(outbound))

        return Timed


class _Beating(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        if not (timeout := activity.info().heartbeat_timeout):  # A local activity has none.
            return await super().execute_activity(input)
        # From a task of its own, because a silent model or a slow tool gives no occasion to beat.
        beating = asyncio.create_task(_beat(timeout - _GRACE))
        try:
            return await super().execute_activity(input)
        finally:
            beating.cancel()


async def _beat(interval: timedelta) -> None:
    while True:
        await asyncio.sleep(interval.total_seconds())
        activity.heartbeat()
