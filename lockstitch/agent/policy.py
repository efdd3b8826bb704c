"""Decides which of a step's tool calls may run. A call that may not is stored with its result already."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_ai.messages import ToolCallPart

from lockstitch.agent.tools import Effect, Permissions, Tool
from lockstitch.db.answer_tables import CallState, ToolCall
from lockstitch.text import one_line, storable

MOST_CALLS_PER_STEP = 20
_TITLE_CHARACTERS = 100


def vet_calls(
    parts: Sequence[ToolCallPart], tools: Mapping[str, Tool[Any]], permissions: Permissions
) -> list[ToolCall]:
    calls = [_vet(part, tools, permissions) for part in parts]
    for call in calls[MOST_CALLS_PER_STEP:]:
        _fail(call, f"Not run: one step can make {MOST_CALLS_PER_STEP} calls at most.")
    return calls


def _vet(part: ToolCallPart, tools: Mapping[str, Tool[Any]], permissions: Permissions) -> ToolCall:
    written = part.args if isinstance(part.args, str) else part.args_as_json_str()
    call = ToolCall(
        tool=part.tool_name,
        arguments=storable(written).strip() or "{}",
        title=one_line(part.tool_name, _TITLE_CHARACTERS),
        state=CallState.PENDING,
    )
    if not (tool := tools.get(part.tool_name)):
        return _fail(call, f"There is no such tool. The tools are: {', '.join(tools) or 'none'}.")
    try:
        arguments = tool.arguments.model_validate_json(call.arguments)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors()
        )
        return _fail(call, f"The arguments are not valid. {'; '.join(problems)}")
    call.title = one_line(tool.title(arguments), _TITLE_CHARACTERS)
    if tool.effect(arguments, permissions) is not Effect.READ:
        return _fail(call, f"Not run: this call could send data out or change something. {tool.when_refused}")
    return call


def _fail(call: ToolCall, result: str) -> ToolCall:
    call.state, call.result = CallState.FAILED, result
    return call
