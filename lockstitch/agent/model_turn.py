"""The model's part of a step: build the prompt, call the model, and say what came of it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from pydantic_ai.messages import (
    ModelResponse,
    TextPart,
    ToolCallPart,
)
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from lockstitch.agent.budget import Allowance, allow_step, budget_left
from lockstitch.agent.comparison import Comparison
from lockstitch.agent.llm.chat_models import ChatModel, Unusable
from lockstitch.agent.llm.failures import EMPTY_REPLY, REFUSAL, ModelFailure, Remedy
from lockstitch.agent.llm.last_step import Restraint, restraints
from lockstitch.agent.llm.model_call import ModelCall, usage_row
from lockstitch.agent.llm.retries import Retry, retry_after
from lockstitch.agent.llm.selection import models_to_try
from lockstitch.agent.llm.tour import STAMP, TOUR_ID
from lockstitch.agent.prompt.builder import WRAP_UP, Exchange, Prompt, build_prompt
from lockstitch.agent.prompt.context import PromptContext, combined
from lockstitch.agent.prompt.instructions import what_is_left
from lockstitch.agent.prompt.message_format import restored
from lockstitch.agent.prompt.prefixes import prefix_of
from lockstitch.agent.prompt.summaries import due_for_summary, summarising
from lockstitch.agent.prompt.transcript import load_transcript
from lockstitch.agent.prompt.window import Window, divide_window
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.step_store import AnswerProgress, StepResult, note_summarising, store_usage
from lockstitch.agent.tools.definition import Tool
from lockstitch.agent.tools.odd_tools import note_refusals, note_slow_checks
from lockstitch.agent.tools.permissions import load_permissions
from lockstitch.agent.tools.policy import is_sealing, vet_step
from lockstitch.agent.tools.reviewer import review_writes
from lockstitch.agent.unattended import has_nothing_to_say, stop_short_of_approval
from lockstitch.billing.caps import Funds, hold_funds
from lockstitch.config.store import model_entry
from lockstitch.conversations.answer_models import Ending, Purpose, Summary, ToolCall
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.steering import steer
from lockstitch.db.columns import now

# Providers keep a prefix for five minutes from the start of the request that last used it.
_CACHE_LASTS = timedelta(minutes=4)


class ModelTurn:
    """`thought` is kept up to date, so that a run that is cancelled still accounts for what it used."""

    def __init__(
        self, runtime: Runtime, attempt: StepAttempt, progress: AnswerProgress, thought: StepResult
    ) -> None:
        self._runtime = runtime
        self._attempt = attempt
        self._progress = progress
        self._tools: Mapping[str, Tool[Any]] = {}
        self._model_ids: list[str] = []
        self._model_index = 0
        self._is_private = True
        self._briefing = PromptContext()
        self._sent_images = False
        self._paid_before_hold = 0
        self._prompt_tokens = 0
        self._funds: Funds | None = None
        self._step_call: ModelCall | None = None
        self.thought = thought

    async def run(self, on_text: Callable[[str], None]) -> StepResult:
        attempt = self._attempt
        if len(attempt.answer.models) > 1:
            self.say(await Comparison(self._runtime, attempt, self.thought).run(self._progress.usage))
            return self.thought if self.thought.awaits_funds else self._end(Ending.COMPLETE, "")
        if attempt.agent.while_busy == "steer" and not (attempt.run or attempt.answer.only_summarises):
            await self._runtime.workflow_client.commit(steer, attempt, len(self._progress.steps))
        try:
            self._model_ids = await models_to_try(self._runtime, attempt, self.thought)
        except ModelFailure as failure:
            return self._end(Ending.FAILED, str(failure))
        self._model_index = min(attempt.answer.model_index, len(self._model_ids) - 1)
        try:
            await self._think(await self._open(self._model_ids[self._model_index]), on_text)
        except ModelFailure as failure:
            self.thought.broken_text = self._text_so_far
            self._recover_from(failure)
        return self.thought

    def keep_partial_text(self) -> None:
        """What this attempt had written, or else the one before it that broke off."""
        self.say(self._text_so_far or self._attempt.answer.broken_text)

    def say(self, text: str) -> None:
        """Make this the step, unless there is one."""
        if text and not self.thought.step:
            self.thought.step = self._progress.next_step(ModelResponse([TextPart(text)]), text, [])

    @property
    def _as_before(self) -> Retry:
        answer = self._attempt.answer
        return Retry(0, self._model_index, answer.model_failures, answer.context_tokens, answer.omits_images)

    @property
    def _text_so_far(self) -> str:
        return self._step_call.text if self._step_call and self._step_call.text.strip() else ""

    async def _think(self, model: ChatModel, on_text: Callable[[str], None]) -> None:
        attempt, database = self._attempt, self._runtime.database
        setting, offer, _ = await asyncio.gather(
            self._runtime.surfaces[attempt.conversation.surface].prepare(attempt),
            self._runtime.toolbox.offered_to(self._runtime, attempt),
            self._hold_funds(model, may_wait=True),
        )
        if self._funds and self._funds.is_awaited:
            self.thought.awaits_funds = True
            return
        self._is_private = setting.is_private
        tools = {**offer.tools, STAMP.name: STAMP} if model.id == TOUR_ID else offer.tools
        sees_images = model_entry(attempt.workspace, model.id).vision and not attempt.answer.omits_images
        tools = {name: tool for name, tool in tools.items() if sees_images or not tool.needs_vision}
        window = divide_window(attempt, model, tools)
        self._tools = tools  # Listed or not, any of them can be called.
        transcript, self._briefing = await asyncio.gather(
            database.read(load_transcript, attempt), self._brief(window.standing)
        )
        window = window.with_found_tools(transcript)
        prompt = build_prompt(
            attempt,
            transcript,
            setting,
            self._briefing,
            window,
            window.remarks(offer),
            sees_images=sees_images,
        )
        self._prompt_tokens = prompt.tokens + window.tool_tokens
        if attempt.answer.only_summarises and (model.id == TOUR_ID or not prompt.exchanges):
            self._end(Ending.COMPLETE, self._how_it_compacted(model, transcript.summary))
            return
        is_asked_for = attempt.answer.only_summarises
        if older := prompt.exchanges if is_asked_for else due_for_summary(prompt, window.conversation_tokens):
            await self._summarise(model, prompt, older, window.input_tokens)
            return

        await self._take_step(model, prompt, window, on_text)

    async def _take_step(
        self, model: ChatModel, prompt: Prompt, window: Window, on_text: Callable[[str], None]
    ) -> None:
        tools = model.accepted([tool.definition for tool in window.tools.values()])
        size, reply_tokens = self._prompt_tokens, window.reply_tokens
        await self._pay_for_lost_call(model, Purpose.STEP, size)
        cached = self._cached_tokens(model, prompt, tools)
        allowance = self._allowance(model, size, reply_tokens, cached)
        if allowance.is_spent:
            self._end_at_limit(allowance)
            return
        restraint, firmer = restraints(model, is_cached=bool(cached))
        uncached = allowance.limit and self._as_before.failures and self._allowance(model, size, reply_tokens)
        if uncached and not uncached.is_spent:
            restraint, allowance = firmer, replace(allowance, max_tokens=uncached.max_tokens)
        self._sent_images = prompt.has_images
        self._step_call = call = ModelCall(
            model,
            Purpose.STEP,
            prompt.messages(WRAP_UP if allowance.limit else None),
            input_tokens=size,
            max_tokens=allowance.max_tokens,
            tools=[] if allowance.limit and restraint is Restraint.NO_TOOLS else tools,
            may_call_tools=not allowance.limit or restraint is Restraint.NOTE,
        )
        response = await self._call(call, on_text)
        if call.has_listed_tools:
            await note_refusals(self._runtime.database, self._attempt, model, window.tools)
        only_calls = response.tool_calls and not call.text.strip()
        if allowance.limit and only_calls and restraint is not firmer and not self._as_before.failures:
            self.thought.retry = replace(self._as_before, failures=1)
        else:
            await self._conclude(response, call.text, allowance)

    def _cached_tokens(self, model: ChatModel, prompt: Prompt, tools: Sequence[ToolDefinition]) -> int:
        """After a pause, or a change to what came before, the whole prompt is paid for again."""
        last = self._progress.steps[-1] if self._progress.steps else None
        if not (last and last.cached_tokens and now() - last.created_at < _CACHE_LASTS):
            return 0
        return last.cached_tokens if prefix_of(model, prompt.messages(), tools).is_unchanged else 0

    def _how_it_compacted(self, model: ChatModel, summary: Summary | None) -> str:
        if model.id == TOUR_ID:
            return "The tour is a script, and cannot summarise. Connect a model first."
        if summary and summary.created_at >= self._attempt.answer.started_at:
            return "Summarised. The chat itself stays whole."
        return "There is nothing new to summarise."

    async def _brief(self, tools: Mapping[str, Tool[Any]]) -> PromptContext:
        runtime = self._runtime
        return combined(
            await asyncio.gather(
                *(brief(runtime, self._attempt, tools) for brief in runtime.context_providers)
            )
        )

    async def _conclude(self, response: ModelResponse, text: str, allowance: Allowance) -> None:
        was_cut = response.finish_reason == "length"
        is_whole = not (allowance.limit or was_cut)
        calls: list[ToolCall] = []
        if response.tool_calls and is_whole:
            calls = await self._vet(response.tool_calls)
        elif is_whole and has_nothing_to_say(self._attempt, text, self._progress.reply.text):
            self._end(Ending.QUIET, "Nothing to report.")
            return
        elif response.tool_calls:
            # A call that will never run must not enter the transcript, where it would lack a result.
            response = replace(response, parts=[TextPart(text)])
        if calls or text.strip():
            self.thought.step = step = self._progress.next_step(response, text, calls)
            step.note = what_is_left(self._attempt, [*self._progress.steps, step], self._tools)

        if allowance.limit:
            self._end_at_limit(allowance)
        elif was_cut:
            self._end(Ending.LIMIT, allowance.shortfall or "I hit the limit on the length of one reply.")
        elif not calls:
            has_spoken = text.strip() or not self._attempt.is_awaited
            self._end(*((Ending.COMPLETE, "") if has_spoken else (Ending.FAILED, EMPTY_REPLY)))

    async def _vet(self, parts: Sequence[ToolCallPart]) -> list[ToolCall]:
        attempt, usage = self._attempt, self.thought.usage
        permissions = await self._runtime.database.read(load_permissions, attempt, self._is_private)
        meant = [replace(part, args=restored(_written_arguments(part))) for part in parts]
        vetted = await vet_step(self._runtime, attempt, meant, self._tools, permissions)
        await note_slow_checks(self._runtime.database, attempt, [each.call for each in vetted], self._tools)
        if any(each.needs_review for each in vetted):
            funds = self._funds or await self._hold()  # The reviewer may cost, though this model does not.
            left = funds.nano_usd - sum(call.nano_usd or 0 for call in usage[self._paid_before_hold :])
            await review_writes(
                self._runtime, attempt, vetted, self.thought, left, self._briefing.skills_in_use
            )
        if why := stop_short_of_approval(attempt, vetted):
            self._end(Ending.UNAPPROVED, why)
        for each in vetted:
            each.call.seals = is_sealing([each], self._tools)
        self.thought.waits = [each.wait for each in vetted if each.wait]
        return [each.call for each in vetted]

    async def _hold_funds(self, model: ChatModel, *, may_wait: bool = False) -> None:
        if model.prices.may_cost:
            self._funds = await self._hold(may_wait=may_wait)

    async def _hold(self, *, may_wait: bool = False) -> Funds:
        self._paid_before_hold = len(self.thought.usage)
        wanted = budget_left(self._attempt.settings, [*self._progress.usage, *self.thought.usage])
        return await self._runtime.database.write(hold_funds, self._attempt, wanted, may_wait=may_wait)

    async def _pay_for_lost_call(self, model: ChatModel, purpose: Purpose, input_tokens: int) -> None:
        """The attempt before has died, probably in the same call. It is stored now, as this one may too."""
        if not self._attempt.follows_a_crash:
            return
        lost = usage_row(model, purpose, RequestUsage(input_tokens=input_tokens), estimated=True)
        await self._runtime.workflow_client.commit(store_usage, self._attempt, [lost])
        self._progress.usage.append(lost)
        self.thought.paid_for_lost_call = True
        if self._funds:
            self._funds = replace(self._funds, nano_usd=self._funds.nano_usd - (lost.nano_usd or 0))

    async def _summarise(
        self, model: ChatModel, prompt: Prompt, older: Sequence[Exchange], context: int
    ) -> None:
        """A summary is an attempt of its own, so that it is stored before the step that needs it."""
        fast_model = self._attempt.settings.fast_model
        if fast_model and not self._attempt.answer.model_failures and not self._model_index:
            model = await self._open(fast_model, or_else=model)
            await self._hold_funds(model)
        failures = self._attempt.answer.model_failures
        summary = summarising(model, prompt.summary, older, context, is_a_retry=bool(failures))
        call = summary.call
        await self._pay_for_lost_call(model, Purpose.SUMMARY, call.input_tokens)
        if (allowance := self._allowance(model, call.input_tokens, call.max_tokens)).is_spent:
            self._end_at_limit(allowance)
            return
        call.max_tokens = allowance.max_tokens
        await self._runtime.database.write(note_summarising, self._attempt)
        try:
            await self._call(call)
        except ModelFailure as failure:
            if model.id == fast_model and fast_model != self._model_ids[self._model_index]:
                failure.remedy, failure.retry_after = Remedy.RETRY, None  # The retry uses the main model.
            raise
        # Most of a summary, which says that it is cut, is better than a thread that cannot go on.
        if not call.text.strip() or not (
            summary.is_whole or failures + 1 >= self._attempt.settings.model_attempts
        ):
            raise ModelFailure(
                "I could not summarise this long conversation. Please try again.", Remedy.RETRY
            )
        self.thought.summary = Summary(
            workspace_id=self._attempt.workspace.id,
            conversation_id=self._attempt.conversation.id,
            through_answer_id=summary.last.position[0],
            through_step=summary.last.position[1],
            text=summary.text,
        )

    async def _open(self, model_id: str, or_else: ChatModel | None = None) -> ChatModel:
        try:
            return await self._runtime.models.open(self._attempt.workspace, model_id)
        except Unusable as why:
            if or_else:
                return or_else
            explanation = f"I cannot use {model_id}, because {why}. An admin can mend that."
            raise ModelFailure(explanation, Remedy.ANOTHER_MODEL) from None

    async def _call(self, call: ModelCall, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        try:
            return await call.run(self._attempt.settings.model_silence_limit, on_text)
        finally:
            self.thought.main_call = call.usage()
            self.thought.usage += filter(None, [self.thought.main_call])

    def _allowance(self, model: ChatModel, input_tokens: int, max_tokens: int, cached: int = 0) -> Allowance:
        settings, steps, usage = self._attempt.settings, self._progress.steps, self._progress.usage
        return allow_step(
            settings,
            model.prices,
            steps,
            usage,
            input_tokens=input_tokens,
            max_tokens=max_tokens,
            funds=self._funds,
            cached_tokens=cached,
        )

    def _recover_from(self, failure: ModelFailure) -> None:
        self.thought.retry = retry_after(
            failure,
            self._as_before,
            self._attempt.settings,
            prompt_tokens=self._prompt_tokens,
            sent_images=self._sent_images,
            has_another_model=self._model_index + 1 < len(self._model_ids),
        )
        self.thought.was_declined = str(failure) == REFUSAL
        if not self.thought.retry:
            follows_a_refusal = self._attempt.answer.was_declined and not self.thought.was_declined
            self._end(
                Ending.FAILED,
                f"{REFUSAL} Its fallback failed: {failure}" if follows_a_refusal else str(failure),
            )
            self.thought.out_of_credit = failure.out_of_credit

    def _end_at_limit(self, allowance: Allowance) -> None:
        if allowance.shortfall:
            has_begun = self._progress.steps or not allowance.is_spent
            self._end(Ending.LIMIT if has_begun else Ending.FAILED, allowance.shortfall)
        elif allowance.is_spent and not self._progress.steps and not self._progress.usage:
            advice = "Start a new thread, or ask an admin to raise it."
            self._end(
                Ending.FAILED, f"This request would pass my limit of {allowance.limit} an answer. {advice}"
            )
        else:
            self._end(Ending.LIMIT, f"I hit the limit of {allowance.limit} for one answer.")

    def _end(self, ending: Ending, note: str) -> StepResult:
        self.thought.ending, self.thought.note = ending, note
        return self.thought


def _written_arguments(part: ToolCallPart) -> str:
    return part.args if isinstance(part.args, str) else part.args_as_json_str()
