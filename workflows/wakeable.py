"""What all workflows share: one signal, which says "look at SQL"."""

from collections.abc import Callable
from contextlib import suppress

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import Wake, WorkflowRef


async def wait(until: Callable[[], bool], seconds: float | None, summary: str | None) -> None:
    """With no number of seconds, it waits for ever."""
    if seconds != 0:
        with suppress(TimeoutError):
            await workflow.wait_condition(until, timeout=seconds, timeout_summary=summary)


class Wakeable:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=names.WAKE_SIGNAL)
    def wake(self, _: Wake) -> None:
        self._woken = True

    def _look(self) -> WorkflowRef:
        """The argument of an activity that looks at SQL, and so answers every wake until now."""
        self._woken = False
        return WorkflowRef(workflow.info().workflow_id)

    async def _rest(self, seconds: float | None = None, summary: str | None = None) -> None:
        await wait(lambda: self._woken, seconds, summary)
