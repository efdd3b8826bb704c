"""One workflow for each conversation: it keeps the order, and SQL keeps everything else.

This code is replayed against stored histories. A change to the activities or timers that it starts goes
behind `workflow.patched`.
"""

import asyncio
from collections.abc import Callable, Coroutine
from types import NoneType
from typing import Any

from temporalio import workflow
from temporalio.common import SearchAttributeKey

with workflow.unsafe.imports_passed_through():
    from lockstitch.contracts import names
    from lockstitch.contracts.payloads import (
        AnswerRef,
        ConversationRef,
        ConversationState,
        Start,
        StepOutcome,
        Work,
    )
    from workflows.calls import call, call_sql
    from workflows.wakeable import Wakeable, wait

_STATE = SearchAttributeKey.for_keyword(names.STATE_ATTRIBUTE)
# A worker that takes a thread over must replay it within one workflow task. Temporal's own limit is 4,096.
_MOST_EVENTS = 500


def _has_a_long_history() -> bool:
    info = workflow.info()
    return info.is_continue_as_new_suggested() or (
        info.get_current_history_length() > _MOST_EVENTS and workflow.patched("short-histories")
    )


@workflow.defn(name=names.CONVERSATION_WORKFLOW)
class ConversationWorkflow(Wakeable):
    def __init__(self) -> None:
        super().__init__()
        self._work = Work()
        # At most one of each kind runs at a time, so notices and screening never wait for an answer.
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._doing = "Looking for work"

    @workflow.run
    async def run(self, start: Start) -> None:
        while True:
            await self._work_until_idle(start)
            if self._work.is_held:
                self._describe("Waiting for a pause to end", ConversationState.HELD)
                await self._rest()
                continue
            self._describe("Waiting for a message", ConversationState.IDLE)
            await self._rest(self._work.idle_seconds, "End when idle")
            if not self._woken:
                return

    async def _work_until_idle(self, start: Start) -> None:
        while True:
            for kind in [kind for kind, job in self._jobs.items() if job.done()]:
                self._jobs.pop(kind).result()
            if not self._jobs and _has_a_long_history():
                workflow.continue_as_new(start)  # The next run looks at SQL first, so no wake is lost.

            self._work = await call_sql(names.TAKE_WORK, self._look(), Work)
            self._start_jobs(self._work)
            if self._jobs:
                self._describe()
                await workflow.wait_condition(
                    lambda: self._woken or any(j.done() for j in self._jobs.values())
                )
            elif self._work.waits_on and not self._woken:
                requests = ", ".join(map(str, self._work.waits_on))
                self._describe(
                    f"Waiting for a person to decide on request {requests}", ConversationState.WAITING
                )
                await self._rest(self._work.expiry_seconds, "The question expires")
            elif not self._woken:
                return

    def _start_jobs(self, work: Work) -> None:
        conversation = ConversationRef(work.conversation_id)
        if work.answer_id is not None:
            self._start("answer", self._answer, work.answer_id)
        if work.needs_screening:
            summary = "Check the author, and whether the message is for the agent"
            self._start("screening", call, names.SCREEN_MESSAGES, conversation, NoneType, summary)
        if work.gather_seconds is not None:
            self._start("ambient", self._judge_together, conversation, work.gather_seconds)
        if work.has_notices:
            self._start(
                "notices", call, names.SEND_NOTICES, conversation, NoneType, "Send notes and reactions"
            )

    def _start(self, kind: str, job: Callable[..., Coroutine[Any, Any, None]], *arguments: Any) -> None:
        # A long history takes on nothing new, so that the running jobs drain and it can continue as new.
        if kind not in self._jobs and not (self._jobs and _has_a_long_history()):
            self._jobs[kind] = asyncio.create_task(job(*arguments))

    async def _judge_together(self, channel: ConversationRef, seconds: float) -> None:
        await workflow.sleep(seconds, summary="Gather messages")
        await call(names.JUDGE_AMBIENT, channel, NoneType, "Look for a need that the agent can meet")

    async def _answer(self, answer_id: int) -> None:
        while True:
            self._describe(f"Writing answer {answer_id}", ConversationState.ANSWERING)
            seen = self._work
            outcome = await call(names.MODEL_STEP, AnswerRef(answer_id), StepOutcome, f"Answer {answer_id}")
            if outcome.finished or outcome.waits:
                return
            if outcome.calls:
                self._describe(
                    f"Answer {answer_id} is running " + ", ".join(f"`{c.tool}`" for c in outcome.calls)
                )
                await asyncio.gather(*(call(names.RUN_TOOL, c, NoneType, c.tool) for c in outcome.calls))
            if outcome.awaits_funds and workflow.patched("woken-for-funds"):
                await self._await_funds(answer_id, seen, outcome.retry_seconds)
            elif outcome.retry_seconds:
                self._describe(f"Answer {answer_id} waits to try the model again", ConversationState.RETRYING)
                await wait(lambda: self._work.stop_requested, outcome.retry_seconds, "Try the model again")

    async def _await_funds(self, answer_id: int, seen: Work, seconds: float) -> None:
        """Whoever lets go of the funds sends a wake, after which the work has been looked at anew."""
        self._describe(f"Answer {answer_id} waits for funds that others hold", ConversationState.RETRYING)
        await wait(lambda: self._work is not seen, seconds, "Look for funds again")

    def _describe(self, doing: str | None = None, state: ConversationState | None = None) -> None:
        self._doing = doing or self._doing
        waiting = self._work.waiting_messages
        workflow.set_current_details(f"{self._doing}. Messages in the queue: {waiting}.")
        # The attribute is absent where the namespace does not know it, and setting it would then fail.
        if state and workflow.info().typed_search_attributes.get(_STATE) not in (None, state.value):
            workflow.upsert_search_attributes([_STATE.value_set(state.value)])
