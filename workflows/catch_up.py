"""Reads a Slack workspace for messages that were sent while nothing was listening."""

from types import NoneType

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Start, Wake, WorkflowRef
    from workflows.calls import call


@workflow.defn(name=names.CATCH_UP_WORKFLOW)
class CatchUpWorkflow:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=names.WAKE_SIGNAL)
    def wake(self, _: Wake) -> None:
        self._woken = True

    @workflow.run
    async def run(self, start: Start) -> None:
        self._woken = False
        await call(
            names.CATCH_UP, WorkflowRef(workflow.info().workflow_id), NoneType, "Read channels and threads"
        )
        if self._woken:
            workflow.continue_as_new(start)
