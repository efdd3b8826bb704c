"""The `ask_model` tool. The other model sees only what the agent sends, and has no tools."""

from collections.abc import Collection

from pydantic import BaseModel, Field
from pydantic_ai.messages import ModelRequest

from lockstitch.agent.llm.model_call import ModelCall
from lockstitch.agent.llm.tokens import estimate_tokens
from lockstitch.agent.prompt_context import PromptContext
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, only_reads, typed
from lockstitch.agent.tools.helper_calls import pay, pay_for_lost_run, room_for
from lockstitch.approvals.arguments import BadArguments
from lockstitch.config.model_list import model_list
from lockstitch.conversations.answer_models import Purpose
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.errors import LockstitchError
from lockstitch.features.other_models.settings import OtherModelSettings

_LONGEST_REPLY = 4_000
_CUT = "\n[Its reply was cut here, at the limit on its length.]"


class AskModel(BaseModel):
    model: str = Field(max_length=200)
    prompt: str = Field(pattern=r"\S", max_length=200_000)


def _model_id(arguments: AskModel, attempt: StepAttempt) -> str:
    models = model_list(attempt.workspace)
    if len(found := models.find(arguments.model)) != 1:
        raise BadArguments({"model": models.why_not(arguments.model)})
    return found[0]


async def _ask(context: ToolContext, arguments: AskModel) -> ToolResult:
    attempt = context.attempt
    model = await context.runtime.models.open(attempt.workspace, _model_id(arguments, attempt))
    input_tokens = estimate_tokens(arguments.prompt)
    room = await room_for(context)
    if not (max_tokens := room.reply_tokens(model, input_tokens, _LONGEST_REPLY)):
        raise LockstitchError(f"Not asked: {room.why_not}")
    request = ModelRequest.user_text_prompt(arguments.prompt)
    call = ModelCall(model, Purpose.ADVICE, [request], input_tokens=input_tokens, max_tokens=max_tokens)
    await pay_for_lost_run(context, room, [call.estimated_usage()])
    try:
        await call.run(attempt.settings.model_silence_limit)
    finally:
        await pay(context, [*filter(None, [call.usage()])])
    # It is no member's text, but no address in it counts as given: the agent could have dictated it.
    return ToolResult(call.text + (_CUT if call.was_cut else ""), is_outside_content=False)


ASK_MODEL = Tool(
    name="ask_model",
    description="Ask another model, by name. It sees only `prompt`.",
    arguments=typed(AskModel),
    run=_ask,
    title=lambda _: "Asking another model",
    effect=only_reads,
    is_offered=lambda attempt: attempt.settings.model_choice and bool(model_list(attempt.workspace).allowed),
    check=_model_id,
    stays_inside=True,
    spends=True,
    most_per_answer=lambda settings: settings.of(OtherModelSettings).other_model_asks,
)


async def name_the_models(_runtime: Runtime, attempt: StepAttempt, tools: Collection[str]) -> PromptContext:
    names = list(model_list(attempt.workspace).allowed.values()) if ASK_MODEL.name in tools else []
    return PromptContext(f"The models that you can ask are: {', '.join(names)}." if len(names) > 1 else "")
