"""Reads a Slack workspace for messages that were sent while nothing was listening."""

from types import NoneType

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Start
    from workflows.calls import call
    from workflows.wakeable import Wakeable


@workflow.defn(name=names.CATCH_UP_WORKFLOW)
class CatchUpWorkflow(Wakeable):
    @workflow.run
    async def run(self, start: Start) -> None:
        await call(names.CATCH_UP, self._look(), NoneType, "Read channels and threads")
        if self._woken:
            workflow.continue_as_new(start)
