"""Posts a conversation's cards in Slack and keeps them true. Each round says how it went."""

from contextlib import suppress

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Delivery, Start, Wake, WorkflowRef
    from workflows.calls import call


@workflow.defn(name=names.CARDS_WORKFLOW)
class CardsWorkflow:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=names.WAKE_SIGNAL)
    def wake(self, _: Wake) -> None:
        self._woken = True

    @workflow.run
    async def run(self, start: Start) -> None:
        this = WorkflowRef(workflow.info().workflow_id)
        while not workflow.info().is_continue_as_new_suggested():
            self._woken = False
            delivery = await call(names.DELIVER_CARDS, this, Delivery, "Post and redraw cards")
            workflow.set_current_details("\n\n".join(delivery.attempts))
            if self._woken:
                continue
            if delivery.next_seconds is None:
                return
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._woken,
                    timeout=delivery.next_seconds,
                    timeout_summary="Next attempt or reminder",
                )
        workflow.continue_as_new(start)
