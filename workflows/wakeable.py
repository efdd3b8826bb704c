from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts.payloads import WorkflowRef
    from workflows.base import SignalledWorkflow


class Wakeable(SignalledWorkflow):
    @property
    def _woken(self) -> bool:
        return self._signalled

    def _look(self) -> WorkflowRef:  # type: ignore[override]
        return super()._look(WorkflowRef(workflow.info().workflow_id))

    async def _rest(self, seconds: float | None = None, summary: str | None = None) -> None:
        await self._wait(seconds, summary)
