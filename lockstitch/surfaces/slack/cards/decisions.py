"""Puts decisions made on a card into the inbox of the card's conversation."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.access.people import slack_person
from lockstitch.conversations.inbox import Incoming, find_message, receive
from lockstitch.conversations.queue import Queue
from lockstitch.conversations.requests.records import lock_request, redraw
from lockstitch.conversations.requests.replies import revision_seen, was_showing
from lockstitch.conversations.requests.wording import deciders
from lockstitch.db.conversation_tables import Conversation, MessageKind
from lockstitch.db.request_tables import Card, CardPlace, CardState, Request, RequestKind, RequestState
from lockstitch.db.workspace_tables import Person, Workspace
from lockstitch.surfaces.slack.cards.schedule import confirm_post
from lockstitch.surfaces.slack.messages import SlackMessage


def store_decision(tx: Session, card: Card, person_id: int, incoming: Incoming) -> None:
    """It takes effect here and now, unless Slack must first be asked who the person is."""
    conversation_id = tx.scalars(select(Request.conversation_id).where(Request.id == card.request_id)).one()
    conversation = tx.get_one(Conversation, conversation_id, with_for_update={"key_share": True})
    incoming = replace(incoming, addresses_agent=True, card_marker=card.marker)
    if receive(tx, conversation, tx.get_one(Person, person_id), incoming):
        Queue(tx, conversation).admit()


def note_click(tx: Session, seen: Card, ts: str, revision: int) -> None:
    """A click shows that a card exists, and that it still has buttons."""
    request, _ = lock_request(tx, seen.request_id)
    card = next(each for each in request.cards if each.id == seen.id)
    if (
        card.state is not CardState.POSTED
        or request.state is not RequestState.PENDING
        or revision != request.revision
    ):
        confirm_post(tx, card, ts)
        card.shown_digest = None
        redraw(tx, request)


def take_reply_to_card(
    tx: Session, workspace: Workspace, channel: str, message: SlackMessage, *, is_direct: bool
) -> bool:
    """Deal with a message at a card that stands outside its conversation's thread. False if it is none."""
    incoming = message.incoming
    is_top_level = message.thread == incoming.external_id
    if not (incoming.choice or incoming.addresses_agent) or (
        is_top_level and not (is_direct and incoming.choice)
    ):
        return False
    here = (
        select(Card, Request).join(Request).where(Card.workspace_id == workspace.id, Card.channel == channel)
    )
    if is_top_level:
        here = here.where(Request.state == RequestState.PENDING, Request.kind == RequestKind.APPROVAL)
    else:
        here = here.where(Card.thread == message.thread, Card.place != CardPlace.THREAD)
    if stored := find_message(tx, workspace.id, channel, incoming.external_id):
        return stored.card_marker is not None
    shown = [
        (card, request)
        for card, request in tx.execute(here.order_by(Card.id))
        if was_showing(card, incoming.sent_at)
    ]
    if not shown:
        return False
    author = slack_person(tx, workspace.id, message.author_id, message.bot_name)
    pending = {
        request.id: (card, request) for card, request in shown if request.state is RequestState.PENDING
    }
    card, request = list(pending.values())[-1] if pending else shown[-1]
    if card.place is CardPlace.ROUTE and not (request.anyone_may_decide or author in deciders(request)):
        return True  # Others have no say in a route's thread.
    if not incoming.choice or incoming.deleted or incoming.edited_at:
        return False
    revision = revision_seen(request, incoming.sent_at) if len(pending) <= 1 else None
    verdict = Incoming(
        incoming.external_id,
        incoming.sent_at,
        kind=MessageKind.DECISION,
        choice=incoming.choice,
        card_revision=revision,
        channel=channel,
    )
    store_decision(tx, card, author.id, verdict)
    return True
