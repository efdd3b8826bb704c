"""Every approval, who decided what about it, and what came of it, as plain data.

Questions and their answers are conversation, so they are no part of this record.
"""

import csv
import io
import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlalchemy import false, select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import Card, CardState, HumanRequest, RequestKind, RequestState, Role
from lockstitch.approvals.wording import plain_name, status_line
from lockstitch.config.models import Agent, AgentVersion
from lockstitch.contracts.names import cards_id
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.web_channels import asked_by
from lockstitch.db.database import Database
from lockstitch.db.records import Record, person_record, time_record
from lockstitch.identity.models import Person
from lockstitch.storage.tables.csv_writing import inert

_REQUEST_COLUMNS = (
    "id",
    "kind",
    "state",
    "outcome",
    "agent",
    "conversation",
    "tool",
    "opened_at",
    "settled_at",
)
_DECISION_COLUMNS = ("choice", "decided_by", "decided_by_id", "via", "decided_at", "arguments", "text")
_COLUMNS = (*_REQUEST_COLUMNS, "requester", "requester_id", "first_arguments", *_DECISION_COLUMNS)
CSV_HEADING = ",".join(_COLUMNS) + "\r\n"


@dataclass(frozen=True)
class FailedDelivery:
    request: int
    workflow_id: str
    tool: str
    place: str
    to: str
    attempts: int
    error: str
    failed_at: datetime
    is_pending: bool


def audit_records(
    tx: Session,
    workspace_id: int,
    *,
    after: int = 0,
    limit: int = 500,
    pending_only: bool = False,
    questions_for: Person | None = None,
) -> list[Record]:
    """One page, oldest first. The last record's id is the next page's `after`.

    `questions_for` adds the questions that were put to that person, for their own eyes.
    """
    query = (
        select(HumanRequest, Conversation.workflow_id, Agent.handle)
        .join(Conversation, Conversation.id == HumanRequest.conversation_id)
        # Through the answer, as a conversation can pass to another agent.
        .join(Answer, Answer.id == HumanRequest.answer_id)
        .join(AgentVersion, AgentVersion.id == Answer.agent_version_id)
        .join(Agent, Agent.id == AgentVersion.agent_id)
        .where(HumanRequest.workspace_id == workspace_id, HumanRequest.id > after)
        .where(
            (HumanRequest.kind != RequestKind.QUESTION)
            | (asked_by(questions_for) if questions_for else false())
        )
    )
    if pending_only:
        query = query.where(HumanRequest.state == RequestState.PENDING)
    return [_record(*row) for row in tx.execute(query.order_by(HumanRequest.id).limit(limit))]


async def audit_pages(
    database: Database, workspace_id: int, *, pending_only: bool = False, questions_for: Person | None = None
) -> AsyncIterator[list[Record]]:
    """Each is read in a transaction of its own, so that a slow reader holds nothing."""
    after, read = 0, partial(audit_records, pending_only=pending_only, questions_for=questions_for)
    while page := await database.read(read, workspace_id, after=after):
        yield page
        after = page[-1]["id"]


def csv_lines(record: Record) -> str:
    """One for each decision, with no cell that a spreadsheet would run."""
    lines = io.StringIO()
    csv.writer(lines).writerows(map(_cell, row) for row in _rows(record))
    return lines.getvalue()


def failed_deliveries(tx: Session, workspace_id: int, limit: int) -> Sequence[FailedDelivery]:
    """The newest first."""
    query = (
        select(Card, HumanRequest.tool, HumanRequest.state, Conversation.workflow_id)
        .join(HumanRequest, HumanRequest.id == Card.request_id)
        .join(Conversation, Conversation.id == HumanRequest.conversation_id)
        .where(Card.workspace_id == workspace_id)
    )
    failed = query.where(Card.state == CardState.FAILED).order_by(Card.failed_at.desc()).limit(limit)
    return [
        FailedDelivery(
            request=card.request_id,
            workflow_id=cards_id(conversation),
            tool=tool,
            place=card.place.value,
            to=card.recipient.name if card.recipient else card.channel or "the admin",
            attempts=card.failures,
            error=card.error or "",
            failed_at=card.failed_at or card.created_at,
            is_pending=state is RequestState.PENDING,
        )
        for card, tool, state, conversation in tx.execute(failed)
    ]


def _record(request: HumanRequest, conversation: str, agent: str) -> Record:
    return {
        "id": request.id,
        "kind": request.kind,
        "state": request.state,
        "status": status_line(request, plain_name),
        "outcome": request.outcome,
        "agent": agent,
        "conversation": conversation,
        "tool": request.tool,
        "requester": person_record(request.requester),
        "opened_at": time_record(request.created_at),
        "settled_at": time_record(request.settled_at),
        "hold_reason": request.hold_reason or None,
        "first_arguments": json.loads(request.first_arguments),
        "arguments": json.loads(request.arguments),
        "revision": request.revision,
        "anyone_may_decide": request.anyone_may_decide,
        "approvals_needed": request.approvals_needed,
        "approvers": _approvers(request),
        "decisions": [
            {
                "choice": each.choice,
                "by": person_record(each.person),
                "via": each.via,
                "at": time_record(each.created_at),
                "revision": each.revision,
                "arguments": json.loads(each.arguments),
                "text": each.text or None,
            }
            for each in request.decisions
        ],
        "cards": [
            {
                "place": card.place,
                "channel": card.channel,
                "ts": card.ts,
                "state": card.state,
                "error": card.error,
            }
            for card in request.cards
        ],
    }


def _approvers(request: HumanRequest) -> list[Record]:
    """An installer who is on the list anyway is given once."""
    listed = {each.person_id for each in request.approvers if each.role is Role.LISTED}
    return [
        person_record(each.person) | {"role": each.role}
        for each in request.approvers
        if each.role is Role.LISTED or each.person_id not in listed
    ]


def _rows(record: Record) -> list[list[object]]:
    request = [*map(record.get, _REQUEST_COLUMNS), *record["requester"].values(), record["first_arguments"]]
    decisions = [
        [each["choice"], *each["by"].values(), each["via"], each["at"], each["arguments"], each["text"]]
        for each in record["decisions"]
    ]
    return [[*request, *decision] for decision in decisions or [[None] * len(_DECISION_COLUMNS)]]


def _cell(value: object) -> str:
    return inert(json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value or ""))
