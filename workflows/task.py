"""One workflow for each scheduled task: it fires what is due, and sleeps until the next time.

Temporal's Schedules would skip the hour that the clocks skip, and fire twice in the one that they repeat.
"""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Start, TaskStatus
    from workflows.calls import call_sql
    from workflows.wakeable import Wakeable


@workflow.defn(name=names.TASK_WORKFLOW)
class ScheduledTaskWorkflow(Wakeable):
    @workflow.run
    async def run(self, start: Start) -> None:
        status = await call_sql(names.FIRE_TASK, self._look(), TaskStatus)
        workflow.set_current_details(status.doing)
        if status.next_seconds is not None:
            await self._rest(status.next_seconds, status.doing)
        elif not self._woken:
            return
        workflow.continue_as_new(start)  # So that no task stays on old workflow code.
