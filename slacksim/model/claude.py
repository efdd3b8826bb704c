"""What Claude ties to the prefix of a request, directly or behind a router: its thinking and its cache."""

import hashlib
import json
from collections.abc import Sequence

from slacksim.model.request import Invalid, ModelRequest


def signature(request: ModelRequest, thinking: str, turn: int | None = None) -> str:
    """For a thinking block of that turn, or of the reply."""
    return hashlib.sha256(json.dumps([_prefix(request, turn), thinking]).encode()).hexdigest()


def check_thinking(request: ModelRequest) -> None:
    binding = (request.body.get("thinking") or {}).get("block_binding") or {}
    for index, turn in enumerate(request.turns):
        is_stale = any(signed != signature(request, text, index) for text, signed in turn.thinking)
        if is_stale and binding.get("prefix_mismatch_behavior") != "drop_block":
            raise Invalid(
                f"messages.{index}.content.0: Invalid `signature` in `thinking` block. "
                "The block is bound to a different conversation."
            )


def cached_tokens(request: ModelRequest, earlier: Sequence[ModelRequest]) -> int:
    """The size of the longest earlier request that this one continues. A new `tool_choice` loses them all."""
    return max(
        (
            each.input_tokens
            for each in earlier
            if each is not request
            and each.tool_choice == request.tool_choice
            and _prefix(each, None) == _prefix(request, len(each.turns))
        ),
        default=0,
    )


def _prefix(request: ModelRequest, turns: int | None) -> str:
    tools = [
        {k: v for k, v in tool.items() if k != "cache_control"} for tool in request.body.get("tools", ())
    ]
    return repr([request.model, request.system, tools, request.turns[:turns]])
