"""Modals."""

import json
import time

from slacksim import blocks as block_kit
from slacksim.errors import SlackError
from slacksim.methods.arguments import required
from slacksim.records import Modal
from slacksim.serving import Json
from slacksim.workspace import Workspace, new_id

MAX_VIEW_BYTES = 250_000


def open_view(slack: Workspace, args: Json) -> Json:
    trigger = slack.triggers.get(required(args, "trigger_id"))
    if trigger is None:
        raise SlackError("invalid_trigger_id")
    if trigger.used:
        raise SlackError("exchanged_trigger_id")
    if time.monotonic() - trigger.issued > slack.trigger_lifetime:
        raise SlackError("expired_trigger_id")
    view = args.get("view")
    if len(json.dumps(view, ensure_ascii=False).encode()) > MAX_VIEW_BYTES:
        raise SlackError("view_too_large")
    modal = Modal(new_id("V"), trigger.user, block_kit.validate_modal(view))
    trigger.used = True
    slack.modals.append(modal)
    return {"view": modal.view | {"id": modal.id}}
