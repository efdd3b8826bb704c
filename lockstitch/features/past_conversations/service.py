"""Finds messages, the agent's replies and shared files, among the channels that it is given."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer, Step
from lockstitch.conversations.audience import WEB_CHANNEL
from lockstitch.conversations.models import Conversation, Message, MessageKind, MessageState
from lockstitch.db.full_text import best_matches, words_in
from lockstitch.storage.models import File
from lockstitch.text import one_line

_EXCERPT = 600
_STEM = 5


@dataclass(frozen=True)
class Scope:
    workspace_id: int
    channels: Collection[str]
    # Whose web chats are searched too, if anyone's.
    person_id: int | None
    # The answer that searches, whose own request would always match.
    answer_id: int


@dataclass(frozen=True)
class Match:
    score: float
    at: datetime
    conversation: Conversation
    # None for the agent.
    author: str | None
    excerpt: str
    ts: str = ""
    file: File | None = None


def find_matches(tx: Session, scope: Scope, query: str, most: int) -> list[Match]:
    """Finds the matches, the best first, and among equals the newest."""
    matches = [match for find in (_messages, _replies, _files) for match in find(tx, scope, query, most)]
    return sorted(matches, key=lambda match: (match.score, match.at), reverse=True)[:most]


def _messages(tx: Session, scope: Scope, query: str, most: int) -> list[Match]:
    ids = (
        select(Message.id)
        .join(Conversation)
        .where(_within(scope, Message.author_id == scope.person_id))
        .where(Message.channel == Conversation.channel, Message.kind == MessageKind.TEXT)
        .where(Message.state != MessageState.RETURNED)
        .where(Message.answer_id.is_distinct_from(scope.answer_id) | (Message.state != MessageState.ASKED))
    )
    matches = {}
    for message_id, score in best_matches(tx, ids, query, 2 * most).items():
        message = tx.get_one(Message, message_id)
        # A fork or a trigger's run holds copies, which count as one with their original.
        matches[message.channel, message.source_id] = _match(tx, score, query, message)
    return list(matches.values())


def _replies(tx: Session, scope: Scope, query: str, most: int) -> list[Match]:
    ids = (
        select(Step.id)
        .join(Answer)
        .join(Conversation)
        .where(_within(scope, Answer.asker_id == scope.person_id), Answer.id != scope.answer_id)
    )
    found = select(Step.text, Step.created_at, Conversation).select_from(Step).join(Answer).join(Conversation)
    matches = []
    for step_id, score in best_matches(tx, ids, query, most).items():
        text, at, conversation = tx.execute(found.where(Step.id == step_id)).one()
        matches.append(Match(score, at, conversation, None, _excerpt(text, query)))
    return matches


def _files(tx: Session, scope: Scope, query: str, most: int) -> list[Match]:
    ids = (
        select(File.id)
        .join(Message, Message.id == File.message_id)
        .join(Conversation, Conversation.id == File.conversation_id)
        .where(_within(scope, Message.author_id == scope.person_id))
    )
    matches = {}
    for file_id, score in best_matches(tx, ids, query, most).items():
        file = tx.get_one(File, file_id)
        matches[file.slack_file_id] = _match(tx, score, query, tx.get_one(Message, file.message_id), file)
    return list(matches.values())


def _match(tx: Session, score: float, query: str, message: Message, file: File | None = None) -> Match:
    """A match in a person's message, or in a file that came with it."""
    holder = file or message
    conversation, excerpt = tx.get_one(Conversation, holder.conversation_id), _excerpt(holder.text, query)
    return Match(score, message.sent_at, conversation, message.author.name, excerpt, message.source_id, file)


def _within(scope: Scope, is_theirs: ColumnElement[bool]) -> ColumnElement[bool]:
    where: ColumnElement[bool] = Conversation.channel.in_(scope.channels)
    if scope.person_id:
        where = where | ((Conversation.channel == WEB_CHANNEL) & is_theirs)
    return (Conversation.workspace_id == scope.workspace_id) & where


def _excerpt(text: str, query: str) -> str:
    """The part of the text around the longest word of the query that shows in it."""
    stems = (re.escape(word[:_STEM]) for word in sorted(words_in(query), key=len, reverse=True))
    found = next(filter(None, (re.search(rf"(?i)\b{stem}", text) for stem in stems)), None)
    start = max(found.start() - _EXCERPT // 3, 0) if found and len(text) > _EXCERPT else 0
    return "…" * bool(start) + one_line(text[start : start + 2 * _EXCERPT], _EXCERPT)
