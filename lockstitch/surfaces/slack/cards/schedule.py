"""The SQL side of card delivery: which cards exist, what became of each attempt, and what is due when."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import (
    Card,
    CardPlace,
    CardState,
    HumanRequest,
    RequestKind,
    RequestState,
    Role,
    RouteThread,
)
from lockstitch.approvals.queries import lock_request
from lockstitch.approvals.succession import pass_to_new_installer
from lockstitch.conversations.models import Conversation, MessageState, SurfaceName
from lockstitch.conversations.queries import pending_messages
from lockstitch.conversations.workflow_outbox import take_wakes, wake_conversation
from lockstitch.db.columns import now
from lockstitch.identity.models import Person, Workspace
from lockstitch.surfaces.slack.cards.audience import MAY_BE_A_MEMBER, eligible, named_approvers
from lockstitch.surfaces.slack.cards.blocks import card_fields, fields_digest
from lockstitch.surfaces.slack.inbound.messages import ts_time
from lockstitch.surfaces.slack.outbound.doubles import look_again, remove_later

_TOO_FEW = "Too few of its approvers can decide it in Slack"
_NOT_CONNECTED = "Slack was disconnected, or no longer accepted the bot token"
_BEHIND_THE_ROOT = timedelta(seconds=5)


@dataclass(frozen=True)
class Post:
    """A post that has been claimed, as it is to be made."""

    card: Card
    fields: dict[str, Any]


def take_due(tx: Session, workflow_id: str) -> tuple[Workspace, Conversation, Sequence[HumanRequest]] | None:
    take_wakes(tx, workflow_id)
    query = select(Conversation).where(Conversation.workflow_id == workflow_id.partition("/")[2])
    if not (conversation := tx.scalar(query)):
        return None
    pass_to_new_installer(tx, conversation.id)
    due = select(HumanRequest).where(
        HumanRequest.conversation_id == conversation.id, HumanRequest.cards_due_at <= now()
    )
    return (
        tx.get_one(Workspace, conversation.workspace_id),
        conversation,
        tx.scalars(due.order_by(HumanRequest.id)).all(),
    )


def seconds_until_due(tx: Session, conversation_id: int) -> float | None:
    due = tx.scalar(
        select(func.min(HumanRequest.cards_due_at)).where(HumanRequest.conversation_id == conversation_id)
    )
    return None if due is None else max((due - now()).total_seconds(), 0.001)


def note_outage(tx: Session, request_id: int) -> None:
    """One failed card stands for those that cannot be posted, so that the console takes the decision.

    They stay due themselves, in case the request still waits when Slack is back.
    """
    request, _ = lock_request(tx, request_id)
    if request.state is not RequestState.PENDING or _outage_card(request):
        return
    conversation = tx.get_one(Conversation, request.conversation_id)
    channel = conversation.channel if conversation.surface is SurfaceName.SLACK else None
    if request.route_id:
        channel = tx.get_one(RouteThread, request.route_id).channel
    unposted = (card for card in request.cards if card.state in (CardState.DUE, CardState.UNCONFIRMED))
    if (channel and not request.is_planned) or any(card.place is not CardPlace.REMINDER for card in unposted):
        _add_failure(request, _NOT_CONNECTED, channel)


def plan(tx: Session, request_id: int, copies_for: Sequence[Person]) -> HumanRequest:
    """Add the cards that have fallen due: the first ones, or a reminder's."""
    request, _ = lock_request(tx, request_id)
    if request.state is RequestState.PENDING and (outdated := _outage_card(request)):
        request.cards.remove(outdated)
        tx.delete(outdated)
    if not request.is_planned and request.state is RequestState.PENDING:
        _add_first_cards(tx, request, copies_for)
    request.is_planned = True
    for card in request.cards:
        if card.state is CardState.DUE and request.state is not RequestState.PENDING:
            card.state = CardState.SKIPPED
    if request.remind_at and request.remind_at <= now():
        request.remind_at = None
        _remind(request, named_approvers(request))
    if request.escalate_at and request.escalate_at <= now():
        request.escalate_at, request.escalated = None, True
        _remind(request, [each.person for each in request.approvers if each.role is Role.BACKUP])
    return request


def has_work(request: HumanRequest, card: Card) -> bool:
    if card.state is CardState.POSTED:
        return card.shown_digest != fields_digest(card_fields(request, card))
    return card.state in (CardState.DUE, CardState.UNCONFIRMED)


def reschedule(tx: Session, request_id: int) -> None:
    request, _ = lock_request(tx, request_id)
    # A reply that came while a card was unconfirmed has been left for now.
    if any(message.state is MessageState.NEW for message in pending_messages(tx, request.conversation_id)):
        wake_conversation(tx, tx.get_one(Conversation, request.conversation_id))
    times = [card.retry_at or now() for card in request.cards if has_work(request, card)]
    request.cards_due_at = min(filter(None, [*times, request.remind_at, request.escalate_at]), default=None)


def claim_post(tx: Session, seen: Card, channel: str) -> Post | None:
    """None if the card should not be posted now. From here on, Slack may have it."""
    request, card = _lock(tx, seen)
    if card.posts != seen.posts or card.state is not seen.state:
        return None
    if card.state is CardState.UNCONFIRMED:
        look_again(tx, card.workspace_id, card.marker, card.channel, card.thread)
    if request.state is not RequestState.PENDING:
        card.state = CardState.SKIPPED
        return None
    if card.place is CardPlace.ROUTE:
        card.thread = tx.get_one(RouteThread, request.route_id).ts
        if card.thread is None and _root_is_unconfirmed(tx, request, card):
            card.retry_at = now() + _BEHIND_THE_ROOT
            return None
    card.may_be_doubled = card.may_be_doubled or card.state is CardState.UNCONFIRMED
    card.state, card.channel, card.posts, card.posted_at = (
        CardState.UNCONFIRMED,
        channel,
        card.posts + 1,
        now(),
    )
    fields = card_fields(request, card)
    card.shown_digest, card.shown_revision = fields_digest(fields), request.revision
    return Post(card, fields)


def confirm_post(tx: Session, seen: Card, ts: str) -> None:
    request, card = _lock(tx, seen)
    if card.ts:
        if card.ts != ts:
            remove_later(tx, card.workspace_id, card.channel or "", ts)
        return
    card.state, card.ts, card.thread, card.posted_at = CardState.POSTED, ts, card.thread or ts, ts_time(ts)
    card.failures, card.retry_at, card.error, card.failed_at = 0, None, None, None
    if card.may_be_doubled:
        card.shown_digest = None  # The copy that was found may be an older one.
    if card.place is CardPlace.ROUTE:
        route = tx.get_one(RouteThread, request.route_id)
        route.ts = route.ts or ts


def note_drawn(tx: Session, seen: Card, digest: str, revision: int) -> None:
    _, card = _lock(tx, seen)
    if card.shown_revision != revision:
        card.shown_revision, card.redrawn_at = revision, now()
    card.shown_digest, card.failures, card.retry_at = digest, 0, None


def note_not_sent(tx: Session, seen: Card) -> None:
    _, card = _lock(tx, seen)
    if card.state is CardState.UNCONFIRMED and card.posts == seen.posts:
        card.state = CardState.DUE


def note_failure(
    tx: Session,
    seen: Card,
    error: str,
    waits: Sequence[timedelta],
    *,
    lasting: bool,
    rationed_for: float | None,
) -> datetime | None:
    """Returns when to try again, or None if it has been given up."""
    request, card = _lock(tx, seen)
    if card.state is CardState.POSTED and seen.state is not CardState.POSTED:
        return now()  # Its echo has confirmed it.
    # A ration is no failure of this card's, so it spends no attempt, but it does not hold it up for ever.
    is_rationed = rationed_for is not None and now() - card.created_at < sum(waits, timedelta())
    if not is_rationed:
        card.failures += 1
    wait = timedelta(seconds=rationed_for or 0)
    card.retry_at = now() + (wait if is_rationed else max(wait, waits[min(card.failures, len(waits)) - 1]))
    is_up = card.state is CardState.POSTED
    if is_up and lasting and request.state is not RequestState.PENDING:
        card.shown_digest, card.retry_at = fields_digest(card_fields(request, card)), None
    # A card that shows old news is worth trying for as long as it takes.
    elif lasting or (not is_up and card.failures > len(waits)):
        card.state, card.error, card.failed_at, card.retry_at = CardState.FAILED, error, now(), None
    return card.retry_at


def _lock(tx: Session, seen: Card) -> tuple[HumanRequest, Card]:
    request, _ = lock_request(tx, seen.request_id)
    return request, next(card for card in request.cards if card.id == seen.id)


def _add_first_cards(tx: Session, request: HumanRequest, copies_for: Sequence[Person]) -> None:
    """Only those that it lacks, as a request is planned again when the installer changes."""
    had = {(card.place, card.recipient_id) for card in request.cards if card.state is not CardState.SKIPPED}
    conversation = tx.get_one(Conversation, request.conversation_id)
    is_in_thread = conversation.surface is SurfaceName.SLACK and not request.route_id
    if is_in_thread and (CardPlace.THREAD, None) not in had:
        _add(request, CardPlace.THREAD, channel=conversation.channel, thread=conversation.thread or None)
    if request.route_id and (CardPlace.ROUTE, None) not in had:
        _add(request, CardPlace.ROUTE, channel=tx.get_one(RouteThread, request.route_id).channel)
    for person in copies_for:
        if person.slack_user_id and (CardPlace.COPY, person.id) not in had:
            _add(request, CardPlace.COPY, recipient=tx.get_one(Person, person.id))
    if (
        is_in_thread
        and (CardPlace.COPY, None) not in had
        and _lacks_approvers_in_slack(request, conversation)
    ):
        _add_failure(request, _TOO_FEW)


def _add_failure(request: HumanRequest, error: str, channel: str | None = None) -> None:
    _add(request, CardPlace.COPY, state=CardState.FAILED, error=error, failed_at=now(), channel=channel)


def _outage_card(request: HumanRequest) -> Card | None:
    return next((card for card in request.cards if card.error == _NOT_CONNECTED), None)


def _lacks_approvers_in_slack(request: HumanRequest, conversation: Conversation) -> bool:
    if request.kind is not RequestKind.APPROVAL or (request.anyone_may_decide and not conversation.is_direct):
        return False
    able = [
        each for each in named_approvers(request) if each.slack_user_id and each.standing in MAY_BE_A_MEMBER
    ]
    return len(able) < request.approvals_needed


def _remind(request: HumanRequest, people: list[Person]) -> None:
    done = {each.person_id for each in request.decisions if each.revision == request.revision}
    for person in {each.id: each for each in eligible(request, people)}.values():
        if person.slack_user_id and person.id not in done and person.standing in MAY_BE_A_MEMBER:
            _add(request, CardPlace.REMINDER, recipient=person)


def _add(request: HumanRequest, place: CardPlace, **fields: Any) -> None:
    defaults = {"state": CardState.DUE, "recipient": None}
    request.cards.append(
        Card(
            workspace_id=request.workspace_id, marker=secrets.token_hex(12), place=place, **defaults | fields
        )
    )


def _root_is_unconfirmed(tx: Session, request: HumanRequest, card: Card) -> bool:
    siblings = (
        select(Card.id)
        .join(HumanRequest)
        .where(HumanRequest.route_id == request.route_id, Card.id != card.id)
    )
    unconfirmed = siblings.where(Card.place == CardPlace.ROUTE, Card.state == CardState.UNCONFIRMED)
    return tx.scalar(unconfirmed.limit(1)) is not None
