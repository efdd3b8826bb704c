"""What a step's model call is taken to have cost, when its attempt died before it could say."""

from collections.abc import Sequence

from pydantic_ai.usage import RequestUsage
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.llm.chat_models import Unusable
from lockstitch.agent.llm.model_call import usage_row
from lockstitch.agent.llm.tokens import estimate_tokens
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.tool_list import cost_of
from lockstitch.agent.tools.toolbox import Toolbox
from lockstitch.billing.pricing import prices_of_call
from lockstitch.conversations.answer_models import Answer, Purpose, Step, Usage
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.queries import request_text


def output_of(attempt: StepAttempt, call: Usage | None) -> list[Usage]:
    """The cost of a lost call's output, which the next attempt cannot know. That one pays for the input."""
    if not (call and call.output_tokens):
        return []
    cost = prices_of_call(attempt.workspace, call).nano_usd(RequestUsage(output_tokens=call.output_tokens))
    return [_like(call, input_tokens=0, nano_usd=cost)]


async def unrepeated_call(runtime: Runtime, attempt: StepAttempt, usage: Sequence[Usage]) -> list[Usage]:
    """Estimates a lost call that no attempt will repeat, as after Stop, from the answer's `usage`."""
    if main_calls := [c for c in usage if c.purpose in (Purpose.STEP, Purpose.SUMMARY) and c.input_tokens]:
        return [_like(main_calls[-1])]
    answer, models = attempt.answer, runtime.models
    in_turn = models.for_answers(attempt.workspace, attempt.agent, answer.auto_pick)[answer.model_index :]
    tools = (await Toolbox.of(runtime).own_tools(runtime, attempt)).tools.values()
    fixed = cost_of(t for t in tools if not t.is_script_only) + estimate_tokens(attempt.agent.instructions)
    size = await runtime.database.read(_size_of_first_prompt, answer, fixed)
    lost = []
    for model_id in answer.models or in_turn[:1]:
        try:
            model = await models.open(attempt.workspace, model_id)
        except Unusable:
            continue
        lost.append(usage_row(model, Purpose.STEP, RequestUsage(input_tokens=size), estimated=True))
    return lost


def _size_of_first_prompt(tx: Session, answer: Answer, fixed: int) -> int:
    steps = select(Step.context_tokens).join(Answer).where(Answer.conversation_id == answer.conversation_id)
    before = tx.scalar(steps.order_by(Step.id.desc()).limit(1)) or 0
    return estimate_tokens(request_text(tx, answer.id)) + (
        0 if len(answer.models) > 1 else max(before, fixed)
    )


def _like(call: Usage, **changes: int | None) -> Usage:
    same = ("purpose", "model", "model_name", "input_tokens", "output_tokens", "nano_usd")
    return Usage(**{name: getattr(call, name) for name in same} | changes, estimated=True)
