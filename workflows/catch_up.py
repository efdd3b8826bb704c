"""Reads a Slack workspace for messages that were sent while nothing was listening."""

from types import NoneType

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import WorkspaceRef
    from workflows.base import SignalledWorkflow, call


@workflow.defn(name=names.CATCH_UP_WORKFLOW)
class CatchUpWorkflow(SignalledWorkflow):
    @workflow.run
    async def run(self, workspace: WorkspaceRef) -> None:
        self._describe("Reading channels and threads")
        await call(names.CATCH_UP, self._look(workspace), NoneType, "Read channels and threads")
        if self._signalled:
            workflow.continue_as_new(workspace)
