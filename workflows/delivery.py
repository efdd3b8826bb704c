"""Delivers what is sent outside a reply: a conversation's cards, a post, a push or an email.

The workflow asks SQL for a plan, runs each job in it as an activity, and plans again whenever a job ends, a
signal arrives or the plan's timer fires. It ends when the plan is empty.

Back-off is Temporal's own. An activity that meets passing trouble fails and says how long to wait, so the
UI's pending activities show its attempt, its last error and its next try. One that gives up returns why.
The plan comes wholly from SQL, so a workflow that is started afresh goes on where a lost one stopped.
"""

import asyncio
from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import ActivityError

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts.delivery import (
        DELIVERY_WORKFLOW,
        PLAN_DELIVERY,
        Action,
        DeliveryInput,
        Job,
        Plan,
    )
    from lockstitch.contracts.signals import ClockCorrected
    from workflows.base import SignalledWorkflow, call, call_sql, wait

# Cards in one place should appear in order, but one that keeps failing holds up the next only this long.
_HEAD_START_SECONDS = 3


@workflow.defn(name=DELIVERY_WORKFLOW)
class DeliveryWorkflow(SignalledWorkflow):
    def __init__(self) -> None:
        super().__init__()
        self._running: dict[Job, asyncio.Task[None]] = {}

    @workflow.run
    async def run(self, delivery: DeliveryInput) -> None:
        while self._running or not workflow.info().is_continue_as_new_suggested():
            plan = await call_sql(PLAN_DELIVERY, self._look(delivery), Plan)
            self._cancel_all_but(plan.jobs)
            await self._start(plan.jobs)
            if not (plan.jobs or plan.timer_seconds or self._running or self._signalled):
                self._describe("Finished")
                return
            self._describe(
                "; ".join(job.summary for job in self._running) or plan.timer_summary or "Planning"
            )
            await wait(self._has_news, plan.timer_seconds, plan.timer_summary)
            self._running = {job: task for job, task in self._running.items() if not task.done()}
        workflow.continue_as_new(delivery)

    @workflow.signal(name=ClockCorrected.name())
    def clock_corrected(self, _: ClockCorrected) -> None:
        """A retry that a wrong clock has timed may lie years ahead, so the jobs begin again."""
        self._note_signal(ClockCorrected.name())
        self._cancel_all_but([])

    def _has_news(self) -> bool:
        return self._signalled or any(task.done() for task in self._running.values())

    def _cancel_all_but(self, wanted: list[Job]) -> None:
        """Ends the back-off of jobs that are no longer needed, such as the card of a settled request.

        A push or an email leaves the plan as soon as it is being handed over, and cancelling would lose it.
        """
        for job, task in self._running.items():
            if job not in wanted and job.action is not Action.SEND_NOTIFICATION:
                task.cancel()

    async def _start(self, jobs: list[Job]) -> None:
        for job in [each for each in jobs if each not in self._running]:
            if ahead := [
                task for other, task in self._running.items() if job.lane and other.lane == job.lane
            ]:
                await wait(ahead[-1].done, _HEAD_START_SECONDS, "Let the one before go first")
            self._running[job] = asyncio.create_task(_carry_out(job))


async def _carry_out(job: Job) -> None:
    with suppress(ActivityError):  # It is retried without end, so this means that it was cancelled.
        await call(job.action.value, job, str, job.summary)
