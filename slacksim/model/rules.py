"""What providers refuse in a transcript."""

import json
import re

from slacksim.model.claude import check_thinking
from slacksim.model.request import Invalid, ModelRequest, Turn

_IDENTIFIER = re.compile(r"[a-zA-Z0-9_-]+")


def check(request: ModelRequest) -> None:
    try:
        json.dumps(request.body, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise Invalid("The request body is not valid JSON: it holds a lone surrogate.") from None
    if not request.model:
        raise Invalid("A model is required.")
    if not request.turns:
        raise Invalid("At least one message is required.")
    if request.max_tokens is not None and request.max_tokens < 1:
        raise Invalid("The output limit must be at least 1 token.")
    for index, turn in enumerate(request.turns):
        if turn.role != "tool" and not (turn.text.strip() or turn.calls or turn.other_parts):
            raise Invalid(f"Turn {index} ({turn.role}) has empty content.")
    _check_pairing(request.turns)
    if request.is_for_claude:
        _check_for_anthropic(request)


def _check_pairing(turns: list[Turn]) -> None:
    seen: set[str | None] = set()
    unanswered: list[str | None] = []
    for turn in turns:
        if turn.role == "tool":
            if turn.call_id not in unanswered:
                raise Invalid(f"The tool result for {turn.call_id} does not follow an unanswered call.")
            unanswered.remove(turn.call_id)
        elif unanswered:
            break
        for call in turn.calls:
            if not call.id or call.id in seen:
                raise Invalid(f"Tool call ids must be present and unique: {call.id!r}.")
            seen.add(call.id)
            unanswered.append(call.id)
    if unanswered:
        raise Invalid(f"No tool result follows the calls {unanswered}.")


def _check_for_anthropic(request: ModelRequest) -> None:
    check_thinking(request)
    if request.turns[0].role != "user":
        raise Invalid("The first message must use the user role.")
    for call in (call for turn in request.turns for call in turn.calls):
        if not request.body.get("tools"):
            raise Invalid("A request with tool_use or tool_result blocks must define tools.")
        if not _IDENTIFIER.fullmatch(call.id or ""):
            raise Invalid(f"tool_use.id {call.id!r} must match ^[a-zA-Z0-9_-]+$.")
        if not isinstance(call.arguments, dict):
            raise Invalid("tool_use.input must be an object.")
