"""One workflow for each unattended run: of a schedule, a background task or a webhook.

It is started by id and has no parent, so nothing that happens to another workflow can end it.
"""

from types import NoneType

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import ConversationRef, ConversationState, RunStatus
    from workflows.base import call, call_sql
    from workflows.conversation import ConversationWorkflow

# In a backlog, runs that have begun finish before more begin, except those that a person has just started.
_BEHIND_RUNNING_ONES = 5


@workflow.defn(name=names.RUN_WORKFLOW)
class RunWorkflow(ConversationWorkflow):
    @workflow.run
    async def run(self, conversation: ConversationRef) -> None:
        status = await call_sql(names.LOOK_AT_RUN, self._look(conversation), RunStatus)
        while not status.has_begun:
            if status.held_by:
                await self._wait_in(ConversationState.HELD, f"Waiting for {status.held_by}")
                workflow.continue_as_new(conversation)
            self._enter(ConversationState.ANSWERING, "Starting")
            rank = None if status.is_awaited else _BEHIND_RUNNING_ONES
            status = await call(
                names.BEGIN_RUN, conversation, RunStatus, "Check the owner, and say so in Slack", rank
            )

        await self._work_until_idle(conversation)
        await call_sql(names.END_RUN, conversation, NoneType)
        self._enter(ConversationState.IDLE, "The run has ended")
        if self._signalled or self._work.waiting_messages:
            # People have replied in its thread.
            workflow.continue_as_new(
                conversation, workflow=ConversationWorkflow.run, task_queue=names.TASK_QUEUE
            )
