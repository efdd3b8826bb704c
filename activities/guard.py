"""What every activity gets: its metrics, and errors that are safe to keep in Temporal's history."""

import logging
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from lockstitch.errors import LockstitchError, database_trouble
from lockstitch.logs import WORKFLOW_ID, describe
from lockstitch.surfaces.interface import TryLater
from lockstitch.telemetry.observing import observed

log = logging.getLogger(__name__)


class Guard(Interceptor):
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
