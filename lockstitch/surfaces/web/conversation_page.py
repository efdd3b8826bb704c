"""A conversation from any surface, to be read but not answered."""

from collections import defaultdict
from dataclasses import dataclass, replace

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import (
    Conversation,
    Message,
    MessageKind,
    MessageState,
    Origin,
    SurfaceName,
)
from lockstitch.conversations.web_channels import thread_path
from lockstitch.identity.models import Person
from lockstitch.surfaces.slack.formatting.links import message_link
from lockstitch.surfaces.web.answer_log import may_read
from lockstitch.surfaces.web.cards import CardView
from lockstitch.surfaces.web.chats import chat_key
from lockstitch.surfaces.web.conversation_list import Overview, overviews, titles
from lockstitch.surfaces.web.transcript import Turn, load_earlier


@dataclass(frozen=True)
class Exchange:
    """An answer, with the messages that it answered."""

    messages: list[Message]
    turn: Turn


@dataclass(frozen=True)
class ConversationView:
    overview: Overview
    # The answer that ends the page before, or 0.
    earlier: int
    # Each answer's id and cost.
    answers: list[tuple[int, str]]
    # When False, all that follows is left out.
    shows_text: bool
    title: str = ""
    exchanges: tuple[Exchange, ...] = ()
    slack_link: str | None = None
    chat: str | None = None
    thread: str | None = None


def load_conversation(
    tx: Session, reader: Person, conversation_id: int, through: int, is_shut_out: bool
) -> ConversationView | None:
    """Load a page of a conversation, or None if there is none that this person may know of."""
    if not (found := overviews(tx, reader.workspace_id, [conversation_id])):
        return None
    title = None if is_shut_out else titles(tx, reader, [conversation_id]).get(conversation_id)
    if title is None and not reader.is_admin:
        return None
    conversation = found[0].conversation
    turns, _, earlier = load_earlier(tx, conversation_id, through)
    costs = [(turn.reply.answer_id, turn.reply.footer.cost) for turn in turns]
    if title is None:
        return ConversationView(found[0], earlier, costs, shows_text=False)
    turns = [turn for turn in turns if _is_shown(tx, reader, conversation, turn.reply.answer_id)]
    said = _messages(tx, [turn.reply.answer_id for turn in turns])
    is_a_chat = conversation.surface is SurfaceName.WEB and conversation.origin is Origin.PERSON
    return ConversationView(
        found[0],
        earlier if earlier > conversation.closed_through else 0,
        costs,
        shows_text=True,
        title=title,
        exchanges=tuple(Exchange(said[turn.reply.answer_id], _to_read(turn)) for turn in turns),
        slack_link=_slack_link(conversation),
        chat=chat_key(conversation) if is_a_chat and not conversation.closed_through else None,
        thread=thread_path(tx, conversation),
    )


def _is_shown(tx: Session, reader: Person, conversation: Conversation, answer_id: int) -> bool:
    """Whether a reader sees an answer. A run's owner who never wrote in its thread reads the run alone."""
    if answer_id <= conversation.closed_through:
        return False
    if not conversation.origin.is_a_run or tx.get_one(Answer, answer_id).asker_id == reader.id:
        return True
    return may_read(tx, reader, conversation.id, answer_id)


def _messages(tx: Session, answer_ids: list[int]) -> dict[int | None, list[Message]]:
    """Load these answers' messages, without what was copied in from elsewhere for the model."""
    is_of_the_thread = or_(
        Message.state == MessageState.ASKED,
        (Message.state == MessageState.CONTEXT)
        & Message.copy_of.is_(None)
        & (Message.kind == MessageKind.TEXT),
    )
    found = select(Message).where(Message.answer_id.in_(answer_ids), is_of_the_thread)
    said = defaultdict(list)
    for message in tx.scalars(found.order_by(Message.sent_at, Message.id)):
        said[message.answer_id].append(message)
    return said


def _slack_link(conversation: Conversation) -> str | None:
    if conversation.surface is not SurfaceName.SLACK:
        return None
    if conversation.thread:
        return message_link(conversation.channel, conversation.thread)
    return f"https://slack.com/archives/{conversation.channel}"


def _to_read(turn: Turn) -> Turn:
    """Strip a turn of its buttons, which work only where the conversation takes place."""
    return replace(turn.with_cards(CardView.read_only), removals=(), undoables=())
