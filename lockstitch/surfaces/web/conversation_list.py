"""The list of conversations: figures for each, and titles for those that the reader took part in."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import case, exists, func, select
from sqlalchemy.orm import Session

from lockstitch.config.models import Agent
from lockstitch.conversations.answer_models import Answer, Ending, Usage
from lockstitch.conversations.models import Conversation, Message
from lockstitch.identity.models import Person
from lockstitch.surfaces.web.answer_log import may_read
from lockstitch.surfaces.web.chats import first_request
from lockstitch.text import one_line

_TITLE_LENGTH = 120


@dataclass(frozen=True)
class Overview:
    """A conversation's figures and state. It holds nobody's words."""

    conversation: Conversation
    agent: str
    answers: int
    nano_usd: int
    unpriced_tokens: int
    state: str

    @property
    def may_close(self) -> bool:
        return self.state not in ("Closed", "Closing") and not self.conversation.run_is_open


def all_conversations(tx: Session, workspace_id: int, before: int, most: int) -> Sequence[int]:
    """List the ids of a workspace's answered conversations, the newest first."""
    answered = exists().where(Answer.conversation_id == Conversation.id)
    ours = select(Conversation.id).where(Conversation.workspace_id == workspace_id, Conversation.id < before)
    return tx.scalars(ours.where(answered).order_by(Conversation.id.desc()).limit(most)).all()


def own_conversations(tx: Session, person: Person, before: int, most: int) -> Sequence[int]:
    """List the ids of the answered conversations that a person wrote in, the newest first."""
    answered = exists().where(Answer.conversation_id == Message.conversation_id)
    wrote = select(Message.conversation_id).where(
        Message.author_id == person.id, Message.card_marker.is_(None)
    )
    newest = wrote.where(Message.conversation_id < before, answered).order_by(Message.conversation_id.desc())
    return tx.scalars(newest.distinct().limit(most)).all()


def overviews(tx: Session, workspace_id: int, ids: Collection[int]) -> list[Overview]:
    """Load the overviews of these conversations, the newest first."""
    of_these = Answer.conversation_id.in_(ids)
    counts = dict(
        tx.execute(
            select(func.max(Answer.id), func.count()).where(of_these).group_by(Answer.conversation_id)
        ).all()
    )
    latest = {each.conversation_id: each for each in tx.scalars(select(Answer).where(Answer.id.in_(counts)))}
    unpriced = case((Usage.nano_usd.is_(None), Usage.input_tokens + Usage.output_tokens), else_=0)
    spent = (
        select(Answer.conversation_id, func.sum(Usage.nano_usd), func.sum(unpriced))
        .join(Usage)
        .where(of_these)
    )
    costs: dict[int, tuple[int, int]] = defaultdict(lambda: (0, 0))
    for conversation_id, nano_usd, tokens in tx.execute(spent.group_by(Answer.conversation_id)):
        costs[conversation_id] = int(nano_usd or 0), int(tokens)
    found = select(Conversation, Agent.handle).join(Agent).where(Conversation.id.in_(latest))
    return [
        Overview(each, agent, counts[latest[each.id].id], *costs[each.id], _state(each, latest[each.id]))
        for each, agent in tx.execute(found.order_by(Conversation.id.desc()))
        if each.workspace_id == workspace_id
    ]


def titles(tx: Session, reader: Person, ids: Collection[int]) -> dict[int, str]:
    """Load the opening words of the conversations that a person may read. Erased ones are empty."""
    return {each: _opening(tx, each) for each in ids if may_read(tx, reader, each, None)}


def _opening(tx: Session, conversation_id: int) -> str:
    return one_line(first_request(tx, conversation_id), _TITLE_LENGTH)


def _state(conversation: Conversation, latest: Answer) -> str:
    if conversation.is_closing:
        return "Closing"
    if latest.id <= conversation.closed_through:
        return "Closed"
    if latest.finished_at is None:
        return "Waiting" if latest.waits_for_person else "Working"
    return "Failed" if latest.ending is Ending.FAILED else "Idle"
