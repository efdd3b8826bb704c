"""Sends one message to Slack, however long that takes, or redraws it."""

from types import NoneType

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Start
    from workflows.calls import call
    from workflows.wakeable import Wakeable


@workflow.defn(name=names.POST_WORKFLOW)
class PostWorkflow(Wakeable):
    @workflow.run
    async def run(self, start: Start) -> None:
        await call(names.SEND_POST, self._look(), NoneType, "Post or redraw")
        if self._woken:
            workflow.continue_as_new(start)
