"""Has every running activity tell Temporal that it is alive, so that a dead worker is noticed."""

import asyncio
from datetime import timedelta
from typing import Any

from temporalio import activity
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

# How late a heartbeat may be before Temporal gives the activity to another worker.
_GRACE = timedelta(seconds=3)


class Heartbeats(Interceptor):
    """The pace travels in an activity's heartbeat timeout, so workers with different settings agree on it."""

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
