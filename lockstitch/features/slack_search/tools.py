"""The `search_slack` tool. Slack's terms forbid keeping what it finds, so it seals its answer."""

import datetime
import json
import re
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.prompt.message_format import zone_named
from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, only_reads, typed
from lockstitch.config.model_list import meets_policy, model_list
from lockstitch.conversations.attempts import StepAttempt, under_zero_retention
from lockstitch.conversations.models import Message, SurfaceName
from lockstitch.errors import LockstitchError
from lockstitch.features.slack_search.settings import SlackSearchSettings
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import RateLimited, Refused, SlackClient
from lockstitch.surfaces.slack.directory import Directory
from lockstitch.surfaces.slack.formatting.message_text import readable
from lockstitch.surfaces.slack.inbound.messages import ts_time
from lockstitch.surfaces.slack.install.manifest import has_agent_view
from lockstitch.surfaces.slack.surface import SlackSurface
from lockstitch.text import one_line

_LONGEST_MATCH = 1_500
_GO_ON = "Say so, and go on with what you have."
_NO_PROVIDER = (
    "Searching Slack is off, as only a provider that retains no data may see the results. "
    "An admin can name one in `zero_retention_providers`."
)
_CHOSEN_MODEL = (
    "Slack's results may go only to a provider that retains no data, and the chosen model's is not marked "
    "so. The person can ask again without choosing a model."
)
_NO_TOKEN = (
    "Slack allows a search only for a direct message or a mention that has just arrived. "
    "Ask the person to mention you in a new message."
)
_REFUSALS = {
    "missing_scope": (
        "The Slack app lacks the scope search:read.public. An admin can add it, and reinstall the app."
    ),
    "feature_not_enabled": (
        "Slack has not entitled this app or workspace to search. "
        "It does not let an app search that is distributed outside its Marketplace."
    ),
    "invalid_action_token": _NO_TOKEN,
    "query_too_long": "The query is too long for Slack. Try a shorter one.",
}
_MOST_SUGGESTED = 10


class SearchSlack(BaseModel):
    query: Annotated[str, Field(pattern=r"\S", max_length=1_000, description="Keywords or a question")]
    channel: Annotated[str, Field(max_length=100)] = ""
    person: Annotated[str, Field(max_length=100)] = ""
    after: datetime.date | None = None
    before: datetime.date | None = None


def _why_unavailable(attempt: StepAttempt) -> str:
    if attempt.asker.standing.is_external:
        return "Slack is never searched for guests or people from other companies."
    settings = attempt.settings.model_copy(update={"provider_policy": "zero_retention"})
    if not all(meets_policy(settings, model_id) for model_id in attempt.answer.models):
        return _CHOSEN_MODEL
    fallbacks = attempt.agent.fallback_models
    its_own = [attempt.agent.model, *(settings.fallback_models if fallbacks is None else fallbacks)]
    candidates = [*its_own, *model_list(under_zero_retention(attempt.workspace)).allowed]
    return (
        "" if any(model_id and meets_policy(settings, model_id) for model_id in candidates) else _NO_PROVIDER
    )


async def _search(context: ToolContext, arguments: SearchSlack) -> ToolResult:
    attempt, runtime = context.attempt, context.runtime
    if not (await runtime.audiences.now(attempt)).has_only_members:
        raise LockstitchError("Not searched: guests or people from other companies may be able to read this.")
    if not (sealed := await context.database.read(_newest_token, attempt.answer.id)):
        raise LockstitchError(_NO_TOKEN)
    try:
        results = await _ask_slack(context, arguments, context.database.cipher.unseal(sealed))
    except RateLimited:
        raise LockstitchError(f"Slack rations searching, and allows no more just now. {_GO_ON}") from None
    except TryLater:
        raise LockstitchError(f"Slack's search did not answer. {_GO_ON}") from None
    except Refused as refusal:
        raise LockstitchError(f"{_REFUSALS.get(refusal.code, f'{refusal}.')} {_GO_ON}") from None
    found = [*map(_message, results.get("messages") or []), *map(_file, results.get("files") or [])]
    if not found:
        return ToolResult("Nothing was found in the public channels.", is_outside_content=False)
    lines = [json.dumps(each, ensure_ascii=False) for each in found[: attempt.settings.search_results]]
    return ToolResult("\n".join([*lines, "Link to those that you use."]), is_transient=True, given="")


async def _ask_slack(context: ToolContext, arguments: SearchSlack, token: str) -> dict[str, Any]:
    attempt, slack = context.attempt, context.runtime.surface(SlackSurface)
    client, zone = slack.clients.of(attempt.workspace), zone_named(attempt.answer.asker_zone)
    modifiers = [
        await channel_modifier(client, arguments.channel),
        await person_modifier(slack.directory, attempt, arguments.person),
    ]

    def seconds(day: datetime.date | None, time: datetime.time) -> int | None:
        """Returns that time of that day, in seconds.

        Both days count, as a model that is asked about one day gives it for both.
        """
        return max(int(datetime.datetime.combine(day, time, zone).timestamp()), 1) if day else None

    async def search(*content_types: str) -> dict[str, Any]:
        reply = await client.call(
            "assistant.search.context",
            query=" ".join(filter(None, [arguments.query.strip(), *modifiers])),
            action_token=token,
            channel_types=["public_channel"],
            content_types=list(content_types),
            after=seconds(arguments.after, datetime.time.min),
            before=seconds(arguments.before, datetime.time.max),
            limit=attempt.settings.search_results,
        )
        return dict(reply.get("results") or {})

    try:
        return await search("messages", "files")
    except Refused as refusal:
        if refusal.code != "missing_scope":
            raise
    return await search("messages")  # Files take a scope of their own.


def _newest_token(tx: Session, answer_id: int) -> str | None:
    held = select(Message.sealed_action_token).filter_by(answer_id=answer_id)
    newest = held.where(Message.sealed_action_token.is_not(None)).order_by(Message.sent_at.desc())
    return tx.scalar(newest.limit(1))


def _message(found: dict[str, Any]) -> dict[str, object]:
    return {
        "in": f"#{found.get('channel_name')}",
        "from": found.get("author_name"),
        "at": f"{ts_time(found['message_ts']):%Y-%m-%d}",
        "link": found.get("permalink"),
        "text": one_line(readable({"text": found.get("content")}).text, _LONGEST_MATCH),
    }


def _file(found: dict[str, Any]) -> dict[str, object]:
    return {
        "file": found.get("title"),
        "from": found.get("author_name"),
        "link": found.get("permalink"),
        "text": one_line(str(found.get("content") or ""), _LONGEST_MATCH),
    }


SEARCH_SLACK = Tool(
    name="search_slack",
    description="Search Slack's public channels. After it, this answer has no web and saves nothing.",
    arguments=typed(SearchSlack),
    run=_search,
    title=lambda _: "Searching Slack",
    effect=only_reads,
    seals=True,
    stays_inside=True,
    most_per_answer=lambda settings: settings.of(SlackSearchSettings).answer_slack_searches,
    is_offered=lambda attempt: (
        attempt.settings.of(SlackSearchSettings).slack_search
        and has_agent_view(attempt.workspace.slack_scopes)
        and attempt.run is None
        and attempt.conversation.surface is SurfaceName.SLACK
    ),
    why_unavailable=_why_unavailable,
)


async def channel_modifier(client: SlackClient, given: str) -> str:
    if not (name := given.strip().strip("<#>").partition("|")[0]):
        return ""
    if re.fullmatch(r"C[A-Z0-9]{8,30}", name):
        return f"in:<#{name}>"
    which = {"types": "public_channel", "exclude_archived": True}
    if found := await client.find_channel(name, "conversations.list", **which):
        return f"in:<#{found}>"
    raise LockstitchError("There is no public channel of that name, and only public ones can be searched.")


async def person_modifier(directory: Directory, attempt: StepAttempt, given: str) -> str:
    if not (name := given.strip().strip("<@>")):
        return ""
    if name.casefold() in ("me", attempt.asker.name.casefold()):
        return f"from:<@{attempt.asker.slack_user_id}>"
    people = {user: each.name for user, each in (await directory.people(attempt.workspace)).items()}
    exact = [
        user for user, known_as in people.items() if name == user or name.casefold() == known_as.casefold()
    ]
    fitting = exact or [user for user, known_as in people.items() if name.casefold() in known_as.casefold()]
    if len(fitting) == 1:
        return f"from:<@{fitting[0]}>"
    choices = ", ".join(f"{people[user]} ({user})" for user in fitting[:_MOST_SUGGESTED])
    raise LockstitchError(f"That could be: {choices}. Give one id." if fitting else "Nobody has that name.")
