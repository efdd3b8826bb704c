"""One attempt at moving an answer on. It may be run any number of times, and picks up from SQL."""

import logging
from contextlib import suppress

from lockstitch.agent.asking_back import judge_closing_words
from lockstitch.agent.failures import INTERNAL
from lockstitch.agent.interruptions import unless_interrupted
from lockstitch.agent.live_reply import LiveReply
from lockstitch.agent.progress import Progress, Thought, begin_step, store_finished, store_thought
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.thinking import Thinking
from lockstitch.contracts.payloads import CallRef, StepOutcome
from lockstitch.conversations.attempts import Attempt, Superseded
from lockstitch.conversations.records import request_text
from lockstitch.conversations.requests.opening import announce_requests
from lockstitch.db.answer_tables import Ending
from lockstitch.db.patience import OUTAGES
from lockstitch.faults import fault_point
from lockstitch.surfaces.interface import ReplyWriter, TryLater, Undeliverable

log = logging.getLogger(__name__)

# Waiting mends these, so they go to Temporal to be retried. Any other error ends the answer, with a word.
_PASSING = (Superseded, TryLater, *OUTAGES)


async def take_step(runtime: Runtime, answer_id: int) -> StepOutcome:
    if not (begun := await runtime.database.write(begin_step, answer_id)):
        return StepOutcome(finished=True)
    attempt, progress = begun
    writer = runtime.surfaces[attempt.conversation.surface].reply_writer(attempt)

    thought = Thought()
    if progress.answer.ending is None:
        if progress.needs_the_model:
            thought = await _think(runtime, attempt, progress, writer)
        elif progress.answer.broken_text:
            Thinking(runtime, attempt, progress, thought).keep_partial_text()
        if thought.ending is Ending.FAILED and attempt.is_a_report and not progress.reply.text:
            # The result has been paid for, and must arrive even if no model will pass it on.
            report = await runtime.database.read(request_text, answer_id)
            Thinking(runtime, attempt, progress, thought).say(report)
        # Stored before the last calls to the surface, so that a retry only delivers.
        progress = await runtime.waker.commit(store_thought, attempt, thought)
        fault_point("after_summary" if thought.summary else "after_step_stored")
    if progress.answer.ending:
        await _deliver(runtime, attempt, await judge_closing_words(runtime, attempt, progress), writer)
        return StepOutcome(finished=True)

    calls = [CallRef(call.id, call.tool) for call in progress.cleared_calls]
    if progress.waiting_calls:
        await _pause(runtime, attempt, progress, writer)
        return StepOutcome(calls=calls, waits=not calls)
    if calls:
        with suppress(TryLater, Undeliverable):
            await writer.show(progress.reply)
    await writer.hand_over()
    return StepOutcome(calls=calls, retry_seconds=thought.retry.seconds if thought.retry else 0)


async def _think(runtime: Runtime, attempt: Attempt, progress: Progress, writer: ReplyWriter) -> Thought:
    thinking = Thinking(runtime, attempt, progress, thought := Thought())
    try:
        with runtime.interruptions.watch(attempt.answer.id, attempt.number) as interrupted:
            async with LiveReply(writer, progress.reply, interrupted) as live:
                finished = await unless_interrupted(thinking.run(live.set_text), interrupted)
        if not finished:
            thinking.keep_partial_text()
            if live.trouble:
                raise live.trouble
    except _PASSING:
        raise
    except Undeliverable as error:
        thought.ending, thought.note = Ending.FAILED, "Slack would not take the rest of this answer."
        thought.delivery_error = str(error)
    except Exception:
        log.exception("Answer %s failed.", attempt.answer.id)
        thought.ending, thought.note = Ending.FAILED, INTERNAL
    return thought


async def _pause(runtime: Runtime, attempt: Attempt, progress: Progress, writer: ReplyWriter) -> None:
    """The cards go out below the text so far. They do not wait for a surface that is in trouble."""
    trouble = None
    try:
        await writer.pause(progress.reply)
    except TryLater as error:
        trouble = error
    except Undeliverable:
        pass  # The cards will meet the same refusal, and record it.
    await writer.hand_over()
    await runtime.waker.commit(announce_requests, attempt, reply_rests=trouble is None)
    if trouble and not progress.cleared_calls:
        raise trouble


async def _deliver(runtime: Runtime, attempt: Attempt, progress: Progress, writer: ReplyWriter) -> None:
    delivery_error = None
    try:
        await writer.finish(progress.reply)
    except TryLater:
        await writer.hand_over()
        raise
    except Undeliverable as error:
        delivery_error = str(error)
        log.warning(
            "Answer %s in %s cannot be delivered. %s",
            attempt.answer.id,
            attempt.conversation.workflow_id,
            error,
        )
    fault_point("after_last_call")
    await runtime.database.write(store_finished, attempt, delivery_error)
