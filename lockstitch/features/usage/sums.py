"""Sums the model calls themselves, which takes as long as there are calls."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, Text, case, cast, exists, func, literal, select
from sqlalchemy.orm import aliased

from lockstitch.billing.caps import AGENTS_OWN_ORIGINS
from lockstitch.config.models import Agent, AgentVersion
from lockstitch.config.schema import PROVIDERS
from lockstitch.conversations.answer_models import Answer, Usage
from lockstitch.conversations.models import Conversation, Message
from lockstitch.identity.models import Person
from lockstitch.identity.token_models import ApiToken

Split = Literal["model", "provider", "agent", "person", "token"]

NO_TOKEN = "no API token"

# A webhook's or a trigger's answer names an asker, but is charged to its agent.
_IS_A_PERSONS = Usage.message_id.is_not(None) | Answer.origin.not_in(AGENTS_OWN_ORIGINS)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def period_of(moment: Any, starts: Sequence[date]) -> ColumnElement[int]:
    """Its place among the starts, of which the newest is first."""
    return case(*((moment >= midnight(start), at) for at, start in enumerate(starts)))


def sum_calls(
    workspace_id: int,
    starts: Sequence[date],
    split: Split | None,
    *conditions: ColumnElement[bool],
    person_id: int | None = None,
) -> Select[int, str, int, int | None, int]:
    """Period, name, requests, cost and unpriced tokens."""
    unpriced_tokens = case((Usage.nano_usd.is_(None), Usage.input_tokens + Usage.output_tokens), else_=0)
    calls = (
        select(
            period_of(Usage.created_at, starts).label("period"),
            _name(split).label("name"),
            case((_is_first(split, by_person=person_id is not None), Usage.answer_id)).label("request"),
            Usage.nano_usd,
            unpriced_tokens.label("tokens"),
        )
        .select_from(Usage)
        .outerjoin(Answer, Answer.id == Usage.answer_id)
        .where(Usage.workspace_id == workspace_id, *conditions)
    )
    if person_id is not None:
        calls = calls.where(Usage.person_id == person_id, _IS_A_PERSONS)
    if split == "agent":
        calls = (
            calls.join(Person, Person.id == Usage.person_id)
            .outerjoin(AgentVersion, AgentVersion.id == Answer.agent_version_id)
            .outerjoin(Message, Message.id == Usage.message_id)
            .outerjoin(Conversation, Conversation.id == Message.conversation_id)
            .outerjoin(Agent, Agent.id == func.coalesce(AgentVersion.agent_id, Conversation.agent_id))
        )
    if split == "token":
        calls = calls.outerjoin(ApiToken, ApiToken.id == Answer.api_token_id)
    each = calls.subquery().c
    return select(
        each.period, each.name, func.count(each.request), func.sum(each.nano_usd), func.sum(each.tokens)
    ).group_by(each.period, each.name)


def _is_first(split: Split | None, *, by_person: bool) -> ColumnElement[bool]:
    """An answer counts on the day of its first call, so that days add up to weeks and months."""
    other = aliased(Usage)
    earlier = exists().where(other.answer_id == Usage.answer_id, other.id < Usage.id)
    if split == "model":
        earlier = earlier.where(other.model == Usage.model)
    if split == "provider":
        earlier = earlier.where(_provider(other) == _provider(Usage))
    if split == "person" or by_person:
        earlier = earlier.where(other.person_id == Usage.person_id)
    return ~earlier


def _provider(call: type[Usage]) -> ColumnElement[str]:
    return case(*((call.model.startswith(f"{each}:"), each) for each in PROVIDERS), else_=call.model)


def _name(split: Split | None) -> ColumnElement[str]:
    match split:
        case "model":
            return Usage.model.expression
        case "provider":
            return _provider(Usage)
        case "agent":
            # An ambient judgement has no answer or message. Only its stand-in's name tells whose it was.
            return func.coalesce(Agent.handle, func.replace(Person.name, "the agent ", ""))
        case "person":  # By id, as two can have one name, and a name can change or be erased.
            return case((_IS_A_PERSONS, cast(Usage.person_id, Text)), else_="")
        case "token":  # With its id, as two can have one name.
            return func.coalesce(ApiToken.name + " (" + cast(ApiToken.id, Text) + ")", NO_TOKEN)
        case None:
            return literal("")
