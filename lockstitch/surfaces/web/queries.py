"""A web chat and its requests as plain data, for programs."""

import json

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import Decision, HumanRequest, RequestState, Via
from lockstitch.config.models import Agent
from lockstitch.conversations.models import Choice, Conversation, Message, MessageState, SurfaceName
from lockstitch.db.records import Record, time_record
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.identity.models import Person
from lockstitch.identity.token_models import ApiToken
from lockstitch.runs.models import Run
from lockstitch.surfaces.web.cards import CardView, concerns, view_of
from lockstitch.surfaces.web.chats import own_chat
from lockstitch.surfaces.web.transcript import TURNS_AT_ONCE, Said, Tail, Turn, latest_page_start, load_tail


def chat_record(tx: Session, person: Person, key: str, after: int = 0) -> Record:
    """With the turns after that one. Finished turns never change, so `cursor` is the next `after`."""
    chat = own_chat(tx, person, key)
    page = end = load_tail(tx, chat.conversation_id, after)
    if has_more := len(page.finished) > TURNS_AT_ONCE:
        end = load_tail(tx, chat.conversation_id, latest_page_start(tx, chat.conversation_id))
    passages = end.running.passages if end.running else ()
    cards = [card for passage in passages for card in passage.cards if card.state is RequestState.PENDING]
    return {
        "id": key,
        "agent": tx.get_one(Agent, chat.agent_id).handle,
        "title": chat.title,
        "state": _state(end, has_requests=bool(cards)),
        "turns": [_turn_record(turn) for turn in (*page.finished, page.running) if turn],
        "requests": [_card_record(card) for card in cards],
        "queued": [_words(each) for each in end.waiting if each.state is not MessageState.CONTEXT],
        "notes": list(end.notes),
        "cursor": page.cursor,
        "has_more": has_more,
    }


def request_records(
    tx: Session, reader: Person, among: ColumnElement[bool], *, pending: bool, limit: int, before: int | None
) -> list[Record]:
    """Those that they asked for or may decide, the newest first."""
    query = select(HumanRequest).where(
        HumanRequest.workspace_id == reader.workspace_id, concerns(reader), among
    )
    if pending:
        query = query.where(HumanRequest.state == RequestState.PENDING)
    if before:
        query = query.where(HumanRequest.id < before)
    return [
        request_record(tx, each, reader)
        for each in tx.scalars(query.order_by(HumanRequest.id.desc()).limit(limit)).all()
    ]


def find_request(
    tx: Session, reader: Person, among: ColumnElement[bool], request_id: int
) -> HumanRequest | None:
    return tx.scalar(select(HumanRequest).where(HumanRequest.id == request_id, concerns(reader), among))


def request_record(tx: Session, request: HumanRequest, reader: Person) -> Record:
    in_slack = tx.get_one(Conversation, request.conversation_id).surface is SurfaceName.SLACK
    return _card_record(view_of(request, reader, in_slack=in_slack))


def token_had_a_say(tx: Session, token: ApiToken, conversation_id: int | None) -> bool:
    """Whether it wrote in this conversation, or in one from which this one's run was started."""
    wrote = select(Message.id).filter_by(api_token_id=token.id)
    # An answer to a question does not record its token, so it counts for all of its person's.
    answered = select(Decision.id).filter_by(person_id=token.person_id, choice=Choice.ANSWER, via=Via.API)
    while conversation_id:
        for said in (wrote, answered.join(HumanRequest)):
            if tx.scalar(said.filter_by(conversation_id=conversation_id).limit(1)):
                return True
        if not (run := tx.scalar(select(Run).filter_by(conversation_id=conversation_id))):
            return False
        conversation_id = (
            tx.get_one(ScheduledTask, run.task_id).conversation_id if run.task_id else run.parent_id
        )
    return False


def _state(tail: Tail, *, has_requests: bool) -> str:
    is_unread = any(each.state is MessageState.NEW for each in tail.waiting)
    if (
        has_requests
        and tail.running
        and tail.running.is_waiting
        and not (is_unread or tail.running.is_stopping)
    ):
        return "waiting"
    return "working" if tail.is_busy else "idle"


def _words(said: Said) -> str:
    return said.text or ", ".join(file.name for file in said.files)


def _turn_record(turn: Turn) -> Record:
    return {
        "id": turn.reply.answer_id,
        "messages": [_words(each) for each in turn.said],
        "text": turn.reply.text + turn.live_text,
        "tools": [
            {"id": each.call_id, "title": each.title, "state": each.state, "at": each.at}
            for each in turn.reply.tasks
        ],
        "files": [each.name for each in turn.files],
        "widgets": [
            {
                "kind": each.widget["kind"],
                "title": each.caption,
                "file": each.name,
                "path": f"/widgets/{each.id}",
            }
            for each in turn.files
            if each.widget
        ],
        "finished": turn.is_finished,
        "ending": turn.reply.ending,
        "ending_note": turn.reply.ending_note,
        "models": list(turn.reply.footer.models),
        "cost": turn.reply.footer.cost,
    }


def _card_record(card: CardView) -> Record:
    return {
        "id": card.id,
        "kind": "sign_in" if card.sign_in_link else "question" if card.question else "approval",
        "state": card.state,
        "status": card.status,
        "asked_at": time_record(card.asked_at),
        "requester": card.requester,
        "tool": card.tool,
        "arguments": json.loads(card.arguments),
        "revision": card.revision,
        "hold_reason": card.hold_reason,
        "question": card.question or None,
        "options": list(card.options),
        "fields": [each.model_dump() for each in card.form],
        "choices": sorted(card.choices & {"approve", "reject", "answer"}),
        "sign_in_url": card.sign_in_link,
        "decided_in_slack": card.belongs_in_slack,
    }
