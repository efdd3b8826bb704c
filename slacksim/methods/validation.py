"""`blocks.validate`, which checks blocks, a message or a view, and shows them to nobody."""

import re

from slacksim import blocks as block_kit
from slacksim.errors import SlackError
from slacksim.serving import Json
from slacksim.workspace import Workspace


def validate(slack: Workspace, args: Json) -> Json:
    given = [name for name in ("blocks", "message", "view") if name in args]
    if len(given) != 1 or not isinstance(args[given[0]], list if given == ["blocks"] else dict):
        raise SlackError("invalid_arguments", "provide exactly one of blocks, view or message, as JSON")
    try:
        if view := args.get("view"):
            block_kit.validate_view(view, "home" if view.get("type") == "home" else "modal")
        else:
            block_kit.validate(args.get("message", args).get("blocks", []))
    except SlackError as error:
        message, *pointer = re.split(r" \[json-pointer:/(?:blocks|view)|\]$", error.detail or error.code)
        problem = {"pointer": "".join(pointer), "code": "failed_constraint", "message": message}
        raise SlackError(f"invalid_{given[0]}", errors=[problem]) from None
    return {}
