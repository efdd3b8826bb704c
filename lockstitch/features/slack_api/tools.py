"""The `slack_api` tool."""

from typing import Annotated, Self

from pydantic import BaseModel, WithJsonSchema, model_validator

from lockstitch.agent.tools.definition import (
    Permissions,
    Tool,
    ToolContext,
    ToolResult,
    leaves_nothing,
    typed,
)
from lockstitch.approvals.arguments import BadArguments
from lockstitch.conversations.answer_models import Effect
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.features.slack_api.methods import Arguments, Methods
from lockstitch.features.slack_api.reach import Reach

_PAGING = {"channel", "oldest", "latest", "cursor", "limit"}
# What each method needs, and what else it takes.
_METHODS = {
    "conversations.history": (set(), _PAGING),
    "conversations.replies": ({"ts"}, _PAGING),
    "users.info": ({"user"}, set()),
    "users.list": (set(), {"query", "limit"}),
    "chat.postMessage": ({"text"}, {"channel", "thread_ts"}),
    "chat.update": ({"ts", "text"}, {"channel"}),
    "reactions.add": ({"name"}, {"channel", "timestamp"}),
}
_DESCRIPTION = """\
Call Slack: conversations.history(channel, oldest, latest, limit, cursor), conversations.replies(channel, \
ts), users.info(user), users.list(query), chat.postMessage(channel, text, thread_ts), chat.update(channel, \
ts, text), reactions.add(channel, timestamp, name). `channel` is an id or #name, or a user's id to post to \
them. Without it, it is this channel, and a post or reaction goes to this thread."""
_CARRIES_PRIVATE_CONTENT = (
    "this conversation has read another private channel or direct message, so it can write only in its own "
    "thread. The person can ask for that post in the channel that it is meant for"
)
_LEAVES_A_PRIVATE_PLACE = "This conversation is private, and this would be seen outside it."


class SlackCall(BaseModel):
    method: Annotated[str, WithJsonSchema({"type": "string", "enum": list(_METHODS)})]
    arguments: Annotated[Arguments, WithJsonSchema({"type": "object"})] = Arguments()

    @property
    def only_reads(self) -> bool:
        return self.method.startswith(("conversations.", "users."))

    @model_validator(mode="after")
    def _fits_its_method(self) -> Self:
        if self.method not in _METHODS:
            raise ValueError(f"the methods are {', '.join(_METHODS)}")
        needs, takes = _METHODS[self.method]
        given = {
            name
            for name, value in self.arguments.model_dump(exclude_defaults=True).items()
            if str(value).strip()
        }
        if missing := needs - given:
            raise ValueError(f"{self.method} needs {' and '.join(sorted(missing))}")
        if spare := given - needs - takes:
            raise ValueError(f"{self.method} takes no {' or '.join(sorted(spare))}")
        return self


async def _call(context: ToolContext, call: SlackCall) -> ToolResult:
    attempt, runtime = context.attempt, context.runtime
    methods = Methods(context, Reach(runtime, attempt, await runtime.audiences.place(attempt)))
    if call.method.startswith("conversations."):
        return await methods.read(call.method, call.arguments)
    writes = {"chat.postMessage": methods.post, "chat.update": methods.update, "reactions.add": methods.react}
    return await writes.get(call.method, methods.look_up)(call.arguments)


def _check(call: SlackCall, attempt: StepAttempt) -> None:
    if attempt.is_in_the_background and not call.only_reads:
        raise BadArguments({"method": "a background task can only read Slack. Put it in your result"})


def _stays_in_its_thread(call: SlackCall, permissions: Permissions) -> bool:
    given = call.arguments
    if not permissions.channel or given.channel not in ("", permissions.channel):
        return False
    if call.method == "reactions.add":
        return True
    is_here = given.thread_ts == permissions.thread or not (given.thread_ts or given.channel)
    return call.method == "chat.postMessage" and bool(permissions.thread) and is_here


def _effect(call: SlackCall, permissions: Permissions) -> Effect:
    if call.only_reads:
        return Effect.READ
    if _stays_in_its_thread(call, permissions):
        return Effect.WRITE
    if permissions.has_read_private:
        raise BadArguments({"channel": _CARRIES_PRIVATE_CONTENT})
    return Effect.SEND


def _why_the_asker_confirms(call: SlackCall, permissions: Permissions) -> str:
    leaves = call.method.startswith("chat.") and call.arguments.channel not in ("", permissions.channel)
    return _LEAVES_A_PRIVATE_PLACE if leaves and permissions.is_private else ""


SLACK_API = Tool(
    name="slack_api",
    description=_DESCRIPTION,
    arguments=typed(SlackCall),
    run=_call,
    title=lambda call: f"Slack: {call.method}",
    effect=_effect,
    is_idempotent=True,
    is_own=True,
    footprint=leaves_nothing,
    check=_check,
    discloses=_why_the_asker_confirms,
    is_offered=lambda attempt: (
        "slack" in attempt.agent.capabilities and bool(attempt.workspace.slack_team_id)
    ),
)
