"""The status shown on an agent's thread."""

from slacksim.errors import SlackError
from slacksim.methods.arguments import optional, required, thread_root, visible_channel, writable_channel
from slacksim.records import Session
from slacksim.serving import Json
from slacksim.workspace import Workspace

STATUSES = ("active", "processing", "suspended", "closed")


def set_status(slack: Workspace, args: Json) -> Json:
    channel = visible_channel(slack, required(args, "channel_id"))
    if not slack.agent_app or not slack.is_member(channel, slack.bot_user_id):
        raise SlackError("not_authorized")
    if (status := required(args, "status")) not in STATUSES:
        raise SlackError("invalid_status")
    if not optional(args, "thread_ts"):
        raise SlackError("thread_ts_required")
    if len(optional(args, "title")) > 200:
        raise SlackError("invalid_arguments", "title must be at most 200 characters")
    if (initiator := optional(args, "initiator_user_id")) and not slack.is_member(channel, initiator):
        raise SlackError("user_not_found")
    root = thread_root(slack, channel, args["thread_ts"])
    slack.sessions[channel.id, root.ts] = Session(status)
    return {"status": status, "agent_status": status}


def set_legacy_status(slack: Workspace, args: Json) -> Json:
    channel = writable_channel(slack, required(args, "channel_id"))
    root = thread_root(slack, channel, required(args, "thread_ts"))
    if "status" not in args:
        raise SlackError("invalid_arguments", "missing required field: status")
    if len(args.get("loading_messages", ())) > 10:
        raise SlackError("invalid_arguments", "at most 10 loading_messages")
    text = optional(args, "status")
    slack.sessions[channel.id, root.ts] = Session("processing", text) if text else Session("active")
    return {}
