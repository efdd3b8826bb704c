"""One workflow for each scheduled task: it fires what is due, and sleeps until the next time.

Temporal's Schedules would skip the hour that the clocks skip, and fire twice in the one that they repeat.
"""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import TaskRef, TaskStatus
    from workflows.base import SignalledWorkflow, call_sql


@workflow.defn(name=names.TASK_WORKFLOW)
class ScheduledTaskWorkflow(SignalledWorkflow):
    @workflow.run
    async def run(self, task: TaskRef) -> None:
        status = await call_sql(names.FIRE_TASK, self._look(task), TaskStatus)
        self._describe(status.doing)
        if status.next_seconds is not None:
            await self._wait(status.next_seconds, status.doing)
        elif not self._signalled:
            return
        workflow.continue_as_new(task)  # So that no task stays on old workflow code.
