"""Erases the copies of a page's HTML that the call which made it has left in the conversation."""

import json

from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest
from lockstitch.conversations.answer_models import Step, ToolCall

NOT_KEPT = "[The page's HTML is not kept in this conversation.]"


def erase_from_transcript(tx: Session, call_id: int) -> None:
    if not (call := tx.get(ToolCall, call_id)):
        return
    if call.script_call_id:  # It is only in the log, where long arguments are a start of their JSON.
        call.arguments = _without_html("{}")
        return
    step = tx.get_one(Step, call.step_id, with_for_update={"key_share": True}, populate_existing=True)
    (response,) = ModelMessagesTypeAdapter.validate_json(step.response)
    assert isinstance(response, ModelResponse)
    # An approver's edit is quoted in the remark.
    call.arguments, call.remark = _without_html(call.arguments), ""
    response.tool_calls[step.calls.index(call)].args = call.arguments
    step.response = ModelMessagesTypeAdapter.dump_json([response]).decode()
    step.context_tokens = step.cached_tokens = 0  # The provider's count included the HTML.


def erase_from_approval(tx: Session, call_id: int) -> None:
    if request := tx.scalar(select(HumanRequest).filter_by(call_id=call_id)):
        request.first_arguments = _without_html(request.first_arguments)
        request.arguments = _without_html(request.arguments)
        for decision in request.decisions:
            decision.arguments = _without_html(decision.arguments)


def _without_html(arguments: str) -> str:
    return json.dumps(json.loads(arguments) | {"html": NOT_KEPT}, ensure_ascii=False)
