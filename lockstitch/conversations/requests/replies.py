"""What a message means while its conversation waits for a person."""

from datetime import datetime
from enum import Enum, auto

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.records import tell_author
from lockstitch.conversations.requests.records import find_card
from lockstitch.conversations.requests.verdicts import Verdict, decide
from lockstitch.conversations.requests.wording import plain_name, status_line
from lockstitch.db.answer_tables import Answer
from lockstitch.db.conversation_tables import Choice, Conversation, Message, MessageState, SurfaceName
from lockstitch.db.request_tables import Card, CardPlace, CardState, Request, RequestKind, RequestState, Via

SEVERAL_WAITING = "Several requests are waiting, so a word cannot say which you mean. Please use the buttons."


class Meaning(Enum):
    USED = auto()  # It was a verdict or an answer, and has had its effect.
    ORDINARY = auto()  # It has nothing to do with the requests, and waits its turn if it is for the agent.
    BEHIND_A_QUESTION = auto()
    WITHDRAWS = auto()  # If it turns out to be for the agent.


def apply_click(tx: Session, click: Message) -> None:
    """A button, a modal, or a word typed under a card that stands outside the conversation's own thread."""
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
    everything = select(Request).where(Request.answer_id == answer.id, Request.announced_at.is_not(None))
    requests = tx.scalars(everything.order_by(Request.id)).all()
    pending = [request for request in requests if request.state is RequestState.PENDING]
    seen = [request for request in pending if _has_seen(conversation, request, message)]
    via = Via.SLACK if conversation.surface is SurfaceName.SLACK else Via.WEB
    question = next((request for request in pending if request.kind is RequestKind.QUESTION), None)

    if (
        message.choice
        and any(request.kind is RequestKind.APPROVAL for request in requests)
        and pending != [question]
    ):
        if len(pending) == 1 and seen:
            revision = revision_seen(seen[0], message.sent_at)
            _use(tx, message, seen[0].id, Verdict(message.choice, via, revision, message_id=message.id))
        else:
            message.state = MessageState.HANDLED
            tell_author(tx, message, _why_no_verdict(requests[-1], len(pending)))
        return Meaning.USED
    if question is None:
        return Meaning.WITHDRAWS if pending else Meaning.ORDINARY
    if message.author_id != question.requester_id:
        return Meaning.BEHIND_A_QUESTION
    if question not in seen:
        return Meaning.WITHDRAWS if question.is_undelivered else Meaning.ORDINARY
    if message.addresses_other and not message.mentions_agent:
        return Meaning.ORDINARY
    if decide(tx, question.id, message.author, Verdict(Choice.ANSWER, via, 1, message.text, message.id)):
        return Meaning.ORDINARY
    message.state, message.answer_id = MessageState.HANDLED, answer.id
    return Meaning.USED


def revision_seen(request: Request, sent_at: datetime) -> int:
    """A word typed before an edit was not about the edited arguments."""
    return request.revision - bool(request.edited_at and request.edited_at > sent_at)


def was_showing(card: Card, at: datetime) -> bool:
    is_up = card.state in (CardState.POSTED, CardState.UNCONFIRMED)
    return is_up and card.posted_at is not None and card.posted_at < at


def _has_seen(conversation: Conversation, request: Request, message: Message) -> bool:
    if conversation.surface is not SurfaceName.SLACK:
        return request.announced_at is not None and request.announced_at < message.sent_at
    return any(
        card.place is CardPlace.THREAD and was_showing(card, message.sent_at) for card in request.cards
    )


def _why_no_verdict(newest: Request, pending: int) -> str:
    if pending > 1:
        return SEVERAL_WAITING
    if pending:
        return "You wrote that before the card was showing, so it does not count."
    return f"Nothing is waiting for approval. {status_line(newest, plain_name)}"


def _use(tx: Session, message: Message, request_id: int, verdict: Verdict) -> None:
    refusal = decide(tx, request_id, message.author, verdict)
    message.state = MessageState.HANDLED
    if refusal:
        tell_author(tx, message, refusal)
