"""The rules of a model turn: what to ask of the model, and what its reply or its failure means.

Everything here is pure. `model_turn.py` loads the input and makes the calls.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from pydantic_ai.messages import ModelResponse
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from lockstitch.agent.budget import Allowance, allow_step
from lockstitch.agent.llm.chat_models import ChatModel
from lockstitch.agent.llm.failures import EMPTY_REPLY, REFUSAL, ModelFailure, Retry
from lockstitch.agent.llm.model_call import ModelCall, usage_row
from lockstitch.agent.llm.prefixes import prefix_of
from lockstitch.agent.llm.tour import TOUR_ID
from lockstitch.agent.prompt.builder import WRAP_UP, Exchange, Prompt
from lockstitch.agent.prompt.instructions import NOTHING_TO_REPORT
from lockstitch.agent.prompt.summaries import SummaryRequest, summary_request
from lockstitch.agent.prompt.window import Window
from lockstitch.agent.step_store import AnswerProgress
from lockstitch.billing.caps import Funds
from lockstitch.conversations.answer_models import Ending, Purpose, Usage
from lockstitch.conversations.attempts import StepAttempt

# Providers keep a prefix for five minutes from the start of the request that last used it.
_CACHE_LASTS = timedelta(minutes=4)


@dataclass(frozen=True)
class TurnInput:
    """All that a turn is planned from."""

    attempt: StepAttempt
    progress: AnswerProgress
    model: ChatModel
    window: Window
    prompt: Prompt
    loaded_at: datetime
    # What is held for the answer. None if the model costs nothing.
    funds: Funds | None = None
    # The exchanges that must be summarised before the next step. If there are any, `model` is to do that.
    to_summarise: Sequence[Exchange] = ()
    # When the conversation's newest summary was made.
    summarised_at: datetime | None = None
    # These two are for the policy, which judges the calls of the reply.
    is_private: bool = True
    skills_in_use: Sequence[str] = ()

    @property
    def prompt_tokens(self) -> int:
        return self.prompt.tokens + self.window.tool_tokens


@dataclass(frozen=True)
class End:
    """An ending for the answer, with the words that people are shown."""

    ending: Ending
    note: str = ""


@dataclass(frozen=True)
class StepRequest:
    call: ModelCall
    allowance: Allowance
    # It is the last step, and a model that calls tools regardless can be asked once more, more firmly.
    can_insist: bool


@dataclass(frozen=True)
class Plan:
    action: End | SummaryRequest | StepRequest
    # The estimated cost of the call in which the attempt before this one died.
    lost_call: Usage | None = None


class _Restraint(Enum):
    """How a model is kept from calling tools in an answer's last step."""

    NOTE = auto()  # The prompt alone says so.
    TOOL_CHOICE = auto()
    NO_TOOLS = auto()


def plan_turn(turn: TurnInput) -> Plan:
    """Decides whether the turn ends the answer, summarises the conversation, or takes the next step."""
    answer = turn.attempt.answer
    if turn.to_summarise:
        return _plan_summary(turn)
    if not answer.only_summarises:
        return _plan_step(turn)
    if turn.model.id == TOUR_ID:
        note = "The tour is a script, and cannot summarise. Connect a model first."
    elif turn.summarised_at and turn.summarised_at >= answer.started_at:
        note = "Summarised. The chat itself stays whole."
    else:
        note = "There is nothing new to summarise."
    return Plan(End(Ending.COMPLETE, note))


def _plan_summary(turn: TurnInput) -> Plan:
    """A summary takes a turn of its own, so that it is stored before the step that needs it."""
    request = summary_request(
        turn.model,
        turn.prompt.summary,
        turn.to_summarise,
        turn.window.input_tokens,
        is_a_retry=bool(turn.attempt.answer.model_failures),
    )
    call = request.call
    turn, lost = _after_lost_call(turn, Purpose.SUMMARY, call.input_tokens)
    allowance = _allowance(turn, call.input_tokens, call.max_tokens)
    call.max_tokens = allowance.max_tokens
    return Plan(_at_limit(turn.progress, allowance) if allowance.is_spent else request, lost)


def _plan_step(turn: TurnInput) -> Plan:
    model, size, longest = turn.model, turn.prompt_tokens, turn.window.reply_tokens
    tools = model.accepted([tool.definition for tool in turn.window.tools.values()])
    turn, lost = _after_lost_call(turn, Purpose.STEP, size)
    cached = _cached_tokens(turn, tools)
    allowance = _allowance(turn, size, longest, cached)
    if allowance.is_spent:
        return Plan(_at_limit(turn.progress, allowance), lost)

    # The first restraint keeps the provider's cache. The firmer one is for a model that has not heeded it.
    restraint, firmer = _Restraint.TOOL_CHOICE, _Restraint.NO_TOOLS
    if model.is_claude:  # A new `tool_choice` costs its cache, and it needs the tools to read their results.
        restraint, firmer = _Restraint.NOTE if cached else _Restraint.TOOL_CHOICE, _Restraint.TOOL_CHOICE
    is_last, has_failed = bool(allowance.limit), bool(turn.attempt.answer.model_failures)
    if is_last and has_failed and not (uncached := _allowance(turn, size, longest)).is_spent:
        restraint, allowance = firmer, replace(allowance, max_tokens=uncached.max_tokens)
    call = ModelCall(
        model,
        Purpose.STEP,
        turn.prompt.messages(WRAP_UP if is_last else None),
        input_tokens=size,
        max_tokens=allowance.max_tokens,
        tools=[] if is_last and restraint is _Restraint.NO_TOOLS else tools,
        may_call_tools=not is_last or restraint is _Restraint.NOTE,
    )
    return Plan(StepRequest(call, allowance, is_last and restraint is not firmer and not has_failed), lost)


def ending_after_reply(
    attempt: StepAttempt, progress: AnswerProgress, allowance: Allowance, reply: ModelResponse, text: str
) -> End | None:
    """How a reply ends the answer. None if it makes calls that may run."""
    if allowance.limit:
        return _at_limit(progress, allowance)
    if reply.finish_reason == "length":
        return End(Ending.LIMIT, allowance.shortfall or "I hit the limit on the length of one reply.")
    if reply.tool_calls:
        return None
    if _has_nothing_to_say(attempt, progress, text):
        return End(Ending.QUIET, "Nothing to report.")
    return End(Ending.COMPLETE) if text.strip() or not attempt.is_awaited else End(Ending.FAILED, EMPTY_REPLY)


def ending_after_failure(attempt: StepAttempt, failure: ModelFailure) -> End:
    """How the answer ends when nothing is left to try. An earlier refusal is still named."""
    follows_a_refusal = attempt.answer.was_declined and str(failure) != REFUSAL
    return End(
        Ending.FAILED, f"{REFUSAL} Its fallback failed: {failure}" if follows_a_refusal else str(failure)
    )


def current_try(attempt: StepAttempt, model_ids: Sequence[str]) -> Retry:
    """Where the failures of earlier attempts have left the answer: at which model, and with how much."""
    answer = attempt.answer
    index = min(answer.model_index, len(model_ids) - 1)
    return Retry(0, index, answer.model_failures, answer.context_tokens, answer.omits_images)


def _after_lost_call(turn: TurnInput, purpose: Purpose, input_tokens: int) -> tuple[TurnInput, Usage | None]:
    """If the attempt before died, it was probably in this same call. What is left to spend is then less."""
    if not turn.attempt.follows_a_crash:
        return turn, None
    lost = usage_row(turn.model, purpose, RequestUsage(input_tokens=input_tokens), estimated=True)
    progress = replace(turn.progress, usage=[*turn.progress.usage, lost])
    return replace(turn, progress=progress, funds=turn.funds and turn.funds.after([lost])), lost


def _cached_tokens(turn: TurnInput, tools: Sequence[ToolDefinition]) -> int:
    """How much of the prompt the provider's cache holds: nothing after a pause, or after a change to it."""
    last = turn.progress.steps[-1] if turn.progress.steps else None
    if not (last and last.cached_tokens and turn.loaded_at - last.created_at < _CACHE_LASTS):
        return 0
    return last.cached_tokens if prefix_of(turn.model, turn.prompt.messages(), tools).is_unchanged else 0


def _allowance(turn: TurnInput, input_tokens: int, max_tokens: int, cached: int = 0) -> Allowance:
    return allow_step(
        turn.attempt.settings,
        turn.model.prices,
        turn.progress.steps,
        turn.progress.usage,
        input_tokens=input_tokens,
        max_tokens=max_tokens,
        funds=turn.funds,
        cached_tokens=cached,
    )


def _at_limit(progress: AnswerProgress, allowance: Allowance) -> End:
    """An answer that could not even begin has failed, and so gets no Continue button."""
    if allowance.shortfall:
        has_begun = progress.steps or not allowance.is_spent
        return End(Ending.LIMIT if has_begun else Ending.FAILED, allowance.shortfall)
    if allowance.is_spent and not progress.steps and not progress.usage:
        advice = "Start a new thread, or ask an admin to raise it."
        return End(
            Ending.FAILED, f"This request would pass my limit of {allowance.limit} an answer. {advice}"
        )
    return End(Ending.LIMIT, f"I hit the limit of {allowance.limit} for one answer.")


def _has_nothing_to_say(attempt: StepAttempt, progress: AnswerProgress, text: str) -> bool:
    """Whether a run keeps quiet. A model often gives its reason first, so a last line can say so too."""
    if attempt.run is None or attempt.is_awaited:
        return False
    if not text.strip():
        return not progress.reply.text.strip()
    last_line = text.strip().splitlines()[-1]
    says_so = re.sub(r"[\W_]+", "_", last_line).strip("_") == NOTHING_TO_REPORT
    is_all = re.sub(r"[\W_]+", "_", text).strip("_").upper() == NOTHING_TO_REPORT
    return attempt.run.only_if_news and (says_so or is_all)
