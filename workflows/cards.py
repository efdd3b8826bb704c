"""Posts a conversation's cards in Slack and keeps them true. Each round says how it went."""

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Delivery, Start
    from workflows.calls import call
    from workflows.wakeable import Wakeable


@workflow.defn(name=names.CARDS_WORKFLOW)
class CardsWorkflow(Wakeable):
    @workflow.run
    async def run(self, start: Start) -> None:
        while not workflow.info().is_continue_as_new_suggested():
            delivery = await call(names.DELIVER_CARDS, self._look(), Delivery, "Post and redraw cards")
            workflow.set_current_details("\n\n".join(delivery.attempts))
            if self._woken:
                continue
            if delivery.next_seconds is None:
                return
            await self._rest(delivery.next_seconds, "Next attempt or reminder")
        workflow.continue_as_new(start)
