"""The workflows of upkeep, each of which runs one long activity.

Temporal's Schedules start retention and erasure. An erasure is also started as soon as it is ordered, and a
catch-up when Slack may have sent messages while nothing was listening.
"""

from types import NoneType

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Start, WorkspaceRef
    from workflows.base import SignalledWorkflow, call

_BEHIND_PEOPLE = 5
_LONGEST_REST_SECONDS = 60


@workflow.defn(name=names.RETENTION_WORKFLOW)
class RetentionWorkflow(SignalledWorkflow):
    @workflow.run
    async def run(self, start: Start) -> int:
        """Returns how many messages and answers it emptied."""
        self._describe("Tidying up")
        return await call(names.TIDY_UP, start, int, "Delete what has expired, or is too old", _BEHIND_PEOPLE)


@workflow.defn(name=names.ERASURE_WORKFLOW)
class ErasureWorkflow(SignalledWorkflow):
    @workflow.run
    async def run(self, start: Start) -> None:
        self._describe("Erasing people")
        rest = 1
        while not workflow.info().is_continue_as_new_suggested():
            is_done = await call(names.ERASE_PEOPLE, self._look(start), bool, "Erase people", _BEHIND_PEOPLE)
            if is_done and not self._signalled:
                return
            await self._wait(rest, "Their answers and runs stop")
            rest = min(2 * rest, _LONGEST_REST_SECONDS)
        workflow.continue_as_new(start)


@workflow.defn(name=names.CATCH_UP_WORKFLOW)
class CatchUpWorkflow(SignalledWorkflow):
    @workflow.run
    async def run(self, workspace: WorkspaceRef) -> None:
        self._describe("Reading channels and threads")
        await call(names.CATCH_UP, self._look(workspace), NoneType, "Read channels and threads")
        if self._signalled:
            workflow.continue_as_new(workspace)
