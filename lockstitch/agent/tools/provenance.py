"""Traces an address to whoever gave it to the model: a member, outside content, or nobody."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, repeat

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from lockstitch.agent.tools.definition import Permissions, ToolContext
from lockstitch.agent.tools.links import Mention, may_be_built_from, prose_of, stands_in, unescaped
from lockstitch.agent.tools.permissions import IS_FROM_OUTSIDE, in_view
from lockstitch.approvals.models import HumanRequest, RequestState
from lockstitch.conversations.answer_models import Answer, CallState, Step, ToolCall
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.models import Message, MessageKind, Origin
from lockstitch.identity.models import Person
from lockstitch.runs.models import Run
from lockstitch.storage.models import File

_WRITTEN_BY_THE_MODEL = (MessageKind.BACKGROUND, MessageKind.RESUMPTION, MessageKind.REPORT)


class Source(Enum):
    MEMBER = auto()
    OUTSIDE = auto()
    MODEL = auto()


@dataclass(frozen=True)
class _Written:
    """Something that the model wrote, and that a later result may hand back."""

    step_id: int
    text: str
    # Set if it went to a tool that cannot tell what in its results came from its arguments.
    connector: str = ""
    dictation: str = ""

    def accounts_for(self, address: str, connector: str) -> bool:
        was_told = self.dictation and connector == self.connector
        return bool(was_told and may_be_built_from(address, self.dictation)) or stands_in(address, self.text)


def trace(
    tx: Session, context: ToolContext, permissions: Permissions, addresses: Collection[str]
) -> tuple[dict[str, Source], set[str]]:
    """Finds who gave each address, and which of them this answer has opened before."""
    is_shown, answers = in_view(tx, context.attempt)
    sources = dict.fromkeys(addresses, Source.MODEL)
    # Such a name can carry data only to a stranger who has told the model of their site.
    opened = {each for each in addresses if not isinstance(each, Mention)}
    harmless = {each: each.site for each in addresses if isinstance(each, Mention) and each not in opened}

    def credit(source: Source, text: str, echoes: Iterable[_Written] = (), connector: str = "") -> None:
        text = unescaped(text)
        for address, so_far in sources.items():
            is_news = so_far not in (source, Source.MEMBER) and stands_in(address, text)
            if is_news and not any(each.accounts_for(address, connector) for each in echoes):
                sources[address] = source
        lowered = text.casefold() if harmless and source is Source.OUTSIDE else ""
        for mention in [each for each, site in harmless.items() if site in lowered]:
            del harmless[mention]

    for source, text in _texts_shown(tx, context, permissions, is_shown, answers):
        credit(source, text)
    answer_ids = tx.scalars(answers).all()
    written = list(_written(tx, answer_ids))
    given = func.coalesce(ToolCall.given, ToolCall.result)
    results = select(ToolCall.step_id, ToolCall.tool, given, ToolCall.is_outside_content).join(Step)
    results = results.where(
        Step.answer_id.in_(answer_ids), ToolCall.is_outside_content | (ToolCall.given != "")
    )
    with tx.execute(results.order_by(ToolCall.id).execution_options(yield_per=4)) as rows:
        for step_id, tool, text, is_outside in rows:
            if Source.MODEL not in sources.values():
                break
            echoes = [each for each in written if is_outside and each.step_id <= step_id]
            credit(Source.OUTSIDE if is_outside else Source.MEMBER, text, echoes, _connector_of(tool))
    return sources | dict.fromkeys(harmless, Source.MEMBER), _opened_already(tx, context.attempt, addresses)


def _texts_shown(
    tx: Session,
    context: ToolContext,
    permissions: Permissions,
    is_shown: ColumnElement[bool],
    answers: Select[int],
) -> Iterator[tuple[Source, str]]:
    """Each text that the model may have seen, but for the results of calls, with whose it is."""
    attempt = context.attempt
    # The agent's own replies come back as messages when a thread is forked or read anew.
    is_anothers = Person.slack_user_id.is_distinct_from(attempt.workspace.slack_bot_user_id or "")
    messages = select(Message.text, IS_FROM_OUTSIDE).join(Message.author)
    messages = messages.where(is_shown, is_anothers, Message.kind.not_in(_WRITTEN_BY_THE_MODEL))
    for text, is_from_outside in tx.execute(messages):
        yield Source.OUTSIDE if is_from_outside else Source.MEMBER, text
    attached = messages.with_only_columns(File.text, maintain_column_froms=True).join(File)
    saved = (text for read in context.runtime.trusted_texts for text in read(tx, attempt.workspace.id))
    # What it opened before any stranger had spoken to it was its own idea, and has left already.
    its_own = select(ToolCall.arguments).join(Step).where(Step.answer_id.in_(answers))
    its_own = its_own.where(~ToolCall.follows_outside_content, ToolCall.links_followed.is_not(None))
    opened = (str(json.loads(arguments).get("url")) for arguments in tx.scalars(its_own))
    of_members = [attempt.agent.instructions, *permissions.given_texts, *opened]
    yield from zip(repeat(Source.MEMBER), chain(of_members, saved))
    yield from zip(repeat(Source.OUTSIDE), chain(permissions.outside_texts, tx.scalars(attached)))


def _opened_already(tx: Session, attempt: StepAttempt, addresses: Collection[str]) -> set[str]:
    calls = select(ToolCall.arguments).join(Step).where(Step.answer_id == attempt.answer.id)
    opening = calls.where(ToolCall.links_followed.is_not(None), ToolCall.state != CallState.NOT_RUN)
    made = "\n".join(tx.scalars(opening))
    return {each for each in addresses if stands_in(each, made)}


def _written(tx: Session, answer_ids: Collection[int]) -> Iterator[_Written]:
    steps = select(Step.id).where(Step.answer_id.in_(answer_ids))
    for step_id, text in tx.execute(steps.add_columns(Step.text).where(Step.text != "")):
        yield _Written(step_id, text)
    is_unvouched = ToolCall.is_outside_content & ToolCall.given.is_(None)
    calls = steps.join(ToolCall).where(ToolCall.follows_outside_content | is_unvouched, ToolCall.attempts > 0)
    for step_id, tool, arguments, links, dictates in tx.execute(
        calls.add_columns(ToolCall.tool, ToolCall.arguments, ToolCall.links_followed, is_unvouched)
    ):
        prose = prose_of(json.loads(arguments), opens_addresses=links is not None) if dictates else ""
        yield _Written(step_id, unescaped(arguments), _connector_of(tool), prose)


def _connector_of(tool: str) -> str:
    return tool.partition("__")[0]


def links_left(tx: Session, attempt: StepAttempt) -> int | None:
    """How many more addresses from outside content the answer may open. None once the asker has allowed more.

    Work that the model started itself counts with the request that led to it, or each would get its own ten.
    """
    answer = attempt.answer
    root_id = (attempt.run and attempt.run.parent_id) or answer.conversation_id
    asked = select(Answer.id).filter_by(conversation_id=root_id, origin=Origin.PERSON)
    request_id = tx.scalar(asked.where(Answer.id <= answer.id).order_by(Answer.id.desc()).limit(1)) or 0
    next_id = tx.scalar(asked.where(Answer.id > answer.id).order_by(Answer.id).limit(1)) or 2**62
    family = [root_id, *tx.scalars(select(Run.conversation_id).filter_by(parent_id=root_id))]
    calls = select(func.sum(ToolCall.links_followed)).join(Step).join(Answer)
    calls = calls.where(Answer.conversation_id.in_(family), Answer.id >= request_id, Answer.id < next_id)
    approved = (HumanRequest.call_id == ToolCall.id) & (HumanRequest.state == RequestState.APPROVED)
    if tx.scalar(calls.join(HumanRequest, approved)):
        return None
    followed = tx.scalar(calls.where(ToolCall.state != CallState.NOT_RUN)) or 0
    return attempt.settings.private_links - int(followed)
