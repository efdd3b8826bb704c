"""Works out what a message means while its conversation waits for a person."""

from datetime import datetime
from enum import Enum, auto

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import (
    Card,
    CardPlace,
    CardState,
    HumanRequest,
    RequestKind,
    RequestState,
    Via,
)
from lockstitch.approvals.queries import find_card
from lockstitch.approvals.verdicts import Verdict, decide
from lockstitch.approvals.wording import plain_name, status_line
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Choice, Conversation, Message, MessageState, SurfaceName
from lockstitch.conversations.queries import tell_author

SEVERAL_WAITING = "That could mean more than one request, so nothing was done. Please use the buttons."


class Meaning(Enum):
    USED = auto()  # It was a verdict or an answer, and has had its effect.
    NOT_YET_CLEAR = auto()  # Until Slack confirms the card, we cannot tell whether it was showing.
    ORDINARY = auto()  # It has nothing to do with the requests, and waits its turn if it is for the agent.
    BEHIND_A_QUESTION = auto()
    WITHDRAWS = auto()  # If it turns out to be for the agent.


def apply_click(tx: Session, click: Message) -> None:
    """Applies a button, a modal, or a word typed under a card outside the conversation's own thread."""
    card = find_card(tx, click.card_marker or "")
    assert card and click.choice
    if click.card_revision is None:
        click.state = MessageState.HANDLED
        tell_author(tx, click, SEVERAL_WAITING)
        return
    _use(
        tx,
        click,
        card.request_id,
        Verdict(click.choice, Via.SLACK, click.card_revision, click.text, click.id),
    )
    click.text = ""  # The decision holds it now.


def read_reply(tx: Session, conversation: Conversation, answer: Answer, message: Message) -> Meaning:
    """Reads a message as a verdict or a question's answer, and applies it if it is one.

    It counts only for a request that was showing when it was written, and only if just one was.
    """
    everything = select(HumanRequest).where(
        HumanRequest.answer_id == answer.id, HumanRequest.announced_at.is_not(None)
    )
    requests = tx.scalars(everything.order_by(HumanRequest.id)).all()
    pending = [request for request in requests if request.state is RequestState.PENDING]
    question = next((request for request in pending if request.kind is RequestKind.QUESTION), None)
    may_answer = question is not None and message.author_id == question.requester_id
    if (message.choice or may_answer) and any(_may_have_shown(each, message.sent_at) for each in pending):
        return Meaning.NOT_YET_CLEAR

    via = Via.SLACK if conversation.surface is SurfaceName.SLACK else Via.WEB
    has_approvals = any(request.kind is RequestKind.APPROVAL for request in requests)
    if message.choice and has_approvals and pending != [question]:
        waiting = [request for request in requests if was_pending(request, message.sent_at)]
        revision = _revision_seen(conversation, waiting[0], message.sent_at) if len(waiting) == 1 else None
        if revision is not None:
            _use(tx, message, waiting[0].id, Verdict(message.choice, via, revision, message_id=message.id))
        else:
            message.state = MessageState.HANDLED
            tell_author(tx, message, _why_no_verdict(requests[-1], len(waiting)))
        return Meaning.USED
    if question is None:
        return Meaning.WITHDRAWS if pending else Meaning.ORDINARY
    if not may_answer:
        return Meaning.BEHIND_A_QUESTION
    if _revision_seen(conversation, question, message.sent_at) is None:
        return Meaning.WITHDRAWS if question.is_undelivered else Meaning.ORDINARY
    if message.addresses_other and not message.mentions_agent:
        return Meaning.ORDINARY
    words = message.text or "Sent a file."
    if decide(tx, question.id, message.author, Verdict(Choice.ANSWER, via, 1, words, message.id)):
        return Meaning.ORDINARY
    message.state, message.answer_id = MessageState.HANDLED, answer.id
    return Meaning.USED


def was_pending(request: HumanRequest, at: datetime) -> bool:
    return request.settled_at is None or request.settled_at > at


def was_showing(card: Card, at: datetime) -> bool:
    return card.state is CardState.POSTED and card.posted_at is not None and card.posted_at < at


def revision_shown(card: Card, at: datetime) -> int:
    """The revision of the arguments that the card showed at that time. 0 is none, so it never counts."""
    return 0 if card.redrawn_at and card.redrawn_at > at else card.shown_revision


def _revision_seen(conversation: Conversation, request: HumanRequest, at: datetime) -> int | None:
    """The revision that the conversation showed at that time, or None if the request was not showing."""
    if conversation.surface is SurfaceName.SLACK:
        cards = (card for card in request.cards if card.place is CardPlace.THREAD and was_showing(card, at))
        return next((revision_shown(card, at) for card in cards), None)
    if request.announced_at is None or request.announced_at > at:
        return None
    return 0 if request.edited_at and request.edited_at > at else request.revision


def _may_have_shown(request: HumanRequest, at: datetime) -> bool:
    """Whether an unconfirmed card may have been showing. A later try means that it was not found."""
    in_thread = (card for card in request.cards if card.place is CardPlace.THREAD)
    unconfirmed = (card for card in in_thread if card.state is CardState.UNCONFIRMED)
    return any(not card.failures or (card.posted_at and card.posted_at <= at) for card in unconfirmed)


def _why_no_verdict(newest: HumanRequest, waiting: int) -> str:
    if waiting > 1:
        return SEVERAL_WAITING
    if waiting:
        return "No card was showing here when you wrote that, so it does not count."
    return f"Nothing is waiting for approval. {status_line(newest, plain_name)}"


def _use(tx: Session, message: Message, request_id: int, verdict: Verdict) -> None:
    refusal = decide(tx, request_id, message.author, verdict)
    message.state = MessageState.HANDLED
    if refusal:
        tell_author(tx, message, str(refusal))
