"""Approvals and questions, under the same rules as in the console."""

from pydantic import Field
from sqlalchemy import ColumnElement, exists, false, true
from sqlalchemy.orm import Session
from starlette.exceptions import HTTPException

from api.management import results
from api.management.operation import Arguments, Caller, Id, PagedById, operation, page_of
from lockstitch.approvals.forms import MOST_FIELDS
from lockstitch.approvals.models import IS_FOR_APPROVERS, HumanRequest, Via
from lockstitch.approvals.verdicts import LONGEST_REASON
from lockstitch.conversations.models import Choice, Conversation
from lockstitch.db.records import Record
from lockstitch.errors import LockstitchError
from lockstitch.identity.token_models import Scope
from lockstitch.surfaces.web.cards import NO_SUCH_REQUEST, VALUE, decide_on_the_web
from lockstitch.surfaces.web.chats import LONGEST_MESSAGE
from lockstitch.surfaces.web.queries import find_request, request_record, request_records, token_had_a_say

_ITS_OWN = (
    "This token wrote in the conversation that made the request, or a question there was answered with one "
    "of your tokens, so it cannot decide it."
)


class Requests(PagedById):
    pending: bool = Field(default=True, description="False lists settled ones too.")


class OneRequest(Arguments):
    id: Id


class Approval(OneRequest):
    revision: Id = Field(description="Of the arguments that you read.")


class Rejection(OneRequest):
    reason: str = Field(default="", max_length=LONGEST_REASON)


class Answer(OneRequest):
    text: str | None = Field(default=None, pattern=r"\S", max_length=LONGEST_MESSAGE)
    values: dict[str, str] | None = Field(
        default=None, max_length=MOST_FIELDS, description="In place of `text`, a form's values by label."
    )


@operation("GET /approvals", results.Page[results.Request], Scope.READ, Scope.APPROVALS)
async def list_approvals(caller: Caller, given: Requests) -> Record:
    """List the approvals and questions that you asked for or may decide, the newest first."""
    records = await caller.services.database.read(
        request_records,
        caller.person,
        _within_reach(caller),
        pending=given.pending,
        limit=given.limit + 1,
        before=given.cursor,
    )
    return page_of(records, given.limit, "id")


@operation("GET /approvals/{id}", results.Request, Scope.READ, Scope.APPROVALS)
async def get_approval(caller: Caller, given: OneRequest) -> Record:
    """Read an approval or a question."""
    return await caller.services.database.read(
        lambda tx: request_record(tx, _request(tx, caller, given), caller.person)
    )


@operation("POST /approvals/{id}/approve", results.Request, Scope.APPROVALS)
async def approve(caller: Caller, given: Approval) -> Record:
    """Let a tool call run."""
    return await _decide(caller, given, Choice.APPROVE, given.revision, "")


@operation("POST /approvals/{id}/reject", results.Request, Scope.APPROVALS)
async def reject(caller: Caller, given: Rejection) -> Record:
    """Refuse a tool call. The agent is told the reason."""
    return await _decide(caller, given, Choice.REJECT, None, given.reason)


# A follow-up answers a question too, and an answer lets nothing run.
@operation("POST /approvals/{id}/answer", results.Request, Scope.CHAT, Scope.APPROVALS, for_agents=False)
async def answer_question(caller: Caller, given: Answer) -> Record:
    """Answer a question that the agent has put to you."""
    if (given.text is None) == (given.values is None):
        raise LockstitchError("Give either `text` or, for a form, `values`.")
    values = {VALUE + label: value for label, value in (given.values or {}).items()}
    return await _decide(caller, given, Choice.ANSWER, None, given.text or "", **values)


def _within_reach(caller: Caller) -> ColumnElement[bool]:
    """An outside agent sees the requests of outside agents' conversations, and any that it may decide."""
    if not caller.is_an_agent:
        return true()
    is_its_own = exists().where(
        Conversation.id == HumanRequest.conversation_id, Conversation.is_outside_agents
    )
    may_decide = IS_FOR_APPROVERS if Scope.APPROVALS in caller.token.scopes else false()
    return is_its_own | may_decide


def _request(tx: Session, caller: Caller, given: OneRequest) -> HumanRequest:
    if not (request := find_request(tx, caller.person, _within_reach(caller), given.id)):
        raise HTTPException(404, NO_SUCH_REQUEST)
    return request


async def _decide(
    caller: Caller, given: OneRequest, choice: Choice, revision: int | None, text: str, **values: str
) -> Record:
    def decide(tx: Session) -> tuple[str | None, Record]:
        request, person = _request(tx, caller, given), caller.person
        if choice is not Choice.ANSWER and token_had_a_say(tx, caller.token, request.conversation_id):
            raise HTTPException(403, _ITS_OWN)
        refusal = decide_on_the_web(
            tx, person, request.id, choice, revision or request.revision, {"text": text, **values}, Via.API
        )
        tx.flush()
        return refusal, request_record(tx, request, person)

    # What a refused decision has found out, such as that the agent was changed, is committed too.
    refusal, record = await caller.services.workflow_client.commit(decide)
    if refusal:
        raise HTTPException(409, refusal)
    return record
