"""Traces an address to whoever gave it to the model: a member, outside content, or nobody."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.agent.links import may_be_built_from, prose_of, stands_in
from lockstitch.agent.permissions import IS_FROM_OUTSIDE, in_view
from lockstitch.agent.tools import Permissions
from lockstitch.conversations.attempts import Attempt
from lockstitch.db.answer_tables import Answer, CallState, Step, ToolCall
from lockstitch.db.conversation_tables import Message, MessageKind, Origin
from lockstitch.db.request_tables import Request, RequestState
from lockstitch.db.run_tables import Run
from lockstitch.db.workspace_tables import Person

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
    dictation: str = ""

    def accounts_for(self, address: str, *, is_vouched_for: bool) -> bool:
        may_be_built = self.dictation and not is_vouched_for and may_be_built_from(address, self.dictation)
        return bool(may_be_built) or stands_in(address, self.text)


def trace(
    tx: Session, attempt: Attempt, permissions: Permissions, addresses: Collection[str]
) -> dict[str, Source]:
    sources = dict.fromkeys(addresses, Source.MODEL)

    def credit(
        source: Source, text: str, echoes: Iterable[_Written] = (), is_vouched_for: bool = True
    ) -> None:
        for address, so_far in sources.items():
            is_news = so_far not in (source, Source.MEMBER) and stands_in(address, text)
            if is_news and not any(e.accounts_for(address, is_vouched_for=is_vouched_for) for e in echoes):
                sources[address] = source

    is_shown, answers = in_view(tx, attempt)
    # The agent's own replies come back as messages when a thread is forked or read anew.
    is_anothers = Person.slack_user_id.is_distinct_from(attempt.workspace.slack_bot_user_id or "")
    messages = select(Message.text, IS_FROM_OUTSIDE).join(Message.author)
    messages = messages.where(is_shown, is_anothers, Message.kind.not_in(_WRITTEN_BY_THE_MODEL))
    for text, is_from_outside in tx.execute(messages):
        credit(Source.OUTSIDE if is_from_outside else Source.MEMBER, text)
    for text in (attempt.agent.instructions, *permissions.given_texts):
        credit(Source.MEMBER, text)
    for text in permissions.outside_texts:
        credit(Source.OUTSIDE, text)

    calls = select(ToolCall.step_id).join(Step).where(Step.answer_id.in_(answers))
    # What it opened before any stranger had spoken to it was its own idea, and has left already.
    its_own = calls.with_only_columns(ToolCall.arguments).where(
        ~ToolCall.follows_outside_content, ToolCall.links_followed.is_not(None)
    )
    for arguments in tx.scalars(its_own):
        credit(Source.MEMBER, str(json.loads(arguments).get("url")))
    written = list(_written(tx, tx.scalars(answers).all()))
    results = calls.add_columns(
        func.coalesce(ToolCall.given, ToolCall.result),
        ToolCall.given.is_not(None),
        ToolCall.is_outside_content,
    ).where(ToolCall.is_outside_content | ToolCall.given.is_not(None))
    with tx.execute(results.order_by(ToolCall.id).execution_options(yield_per=4)) as rows:
        for step_id, text, is_vouched_for, is_outside in rows:
            if Source.MODEL not in sources.values():
                break
            echoes = [each for each in written if is_outside and each.step_id <= step_id]
            credit(Source.OUTSIDE if is_outside else Source.MEMBER, text, echoes, is_vouched_for)
    return sources


def opened_already(tx: Session, attempt: Attempt, addresses: Collection[str]) -> set[str]:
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
    for step_id, arguments, links, dictates in tx.execute(
        calls.add_columns(ToolCall.arguments, ToolCall.links_followed, is_unvouched)
    ):
        prose = prose_of(json.loads(arguments), opens_addresses=links is not None) if dictates else ""
        yield _Written(step_id, arguments, prose)


def links_left(tx: Session, attempt: Attempt) -> int | None:
    """How many more addresses from outside content the answer may open. None once the asker has allowed more.

    Work that the model started itself counts with the request that led to it, or each would get its own ten.
    """
    answer = attempt.answer
    root_id = (attempt.run and attempt.run.parent_id) or answer.conversation_id
    asked = select(func.max(Answer.id)).filter_by(conversation_id=root_id, origin=Origin.PERSON)
    first_id = tx.scalar(asked.where(Answer.id <= answer.id)) or 0
    family = [root_id, *tx.scalars(select(Run.conversation_id).filter_by(parent_id=root_id))]
    calls = select(func.sum(ToolCall.links_followed)).join(Step).join(Answer)
    calls = calls.where(Answer.conversation_id.in_(family), Answer.id.between(first_id, answer.id))
    approved = (Request.call_id == ToolCall.id) & (Request.state == RequestState.APPROVED)
    if tx.scalar(calls.join(Request, approved)):
        return None
    followed = tx.scalar(calls.where(ToolCall.state != CallState.NOT_RUN)) or 0
    return attempt.settings.private_links - int(followed)
