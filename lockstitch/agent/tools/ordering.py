"""Keeps the calls of one step that touch the same file or table in the order that the model gave them."""

import json
import re
from collections.abc import Sequence
from typing import Any

from lockstitch.agent.tools.definition import Tool
from lockstitch.conversations.answer_models import CallState, Effect, ToolCall

_NAMES_A_FILE = re.compile(r"(path|file|file_?name|table|save_?to|source|destination)s?$", re.IGNORECASE)
_FILE_IN_CODE = re.compile(r"""\b(?:path|table|saveTo)["']?: ?["'`]([^"'`]{1,400})""")
_ANY = "*"
_NOT_AFTER = "Not run: it had to follow an earlier call of this step, which did not finish."


def files_touched(call: ToolCall, tool: Tool[Any]) -> set[str]:
    """The files that a call names, told by its arguments' names so that connectors' tools count too.

    Only a name's stem counts, as one file has many spellings and a table is exported under its own name.
    """
    arguments = json.loads(call.arguments)
    named = (value for name, value in arguments.items() if _NAMES_A_FILE.search(name))
    paths = [each for value in named for each in (value if isinstance(value, list) else [value])]
    if tool.runs_a_script:
        paths += [_ANY, *_FILE_IN_CODE.findall(str(arguments.get("code")))]
    return {
        re.split(r"[:/\\]", path.strip())[-1].partition(".")[0].casefold()
        for path in paths
        if isinstance(path, str)
    }


def must_follow(later: ToolCall, its_files: set[str], earlier: ToolCall, their_files: set[str]) -> bool:
    """Whether one call waits for another. A script may touch any file, but two scripts only named ones."""
    if later.effect is Effect.READ and earlier.effect is Effect.READ:
        return False
    is_one_a_script = _ANY in its_files ^ their_files
    return bool(its_files and their_files) if is_one_a_script else bool((its_files & their_files) - {_ANY})


def release_queued(step: Sequence[ToolCall]) -> None:
    """Clears each queued call whose turn has come."""
    for call in step:
        if call.state is CallState.QUEUED:
            before = {step[place].state for place in call.runs_after}
            if before & {CallState.NOT_RUN, CallState.UNKNOWN}:
                call.state, call.result = CallState.NOT_RUN, _NOT_AFTER
            elif before <= {CallState.DONE, CallState.FAILED}:
                call.state = CallState.PENDING
