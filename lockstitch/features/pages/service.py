"""Stores pages, up to the workspace's cap, and erases them with the copies that their calls left."""

import json
from collections.abc import Iterable

from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest
from lockstitch.config.agents import lock_workspace
from lockstitch.config.store import settings_of
from lockstitch.conversations.answer_models import Step, ToolCall
from lockstitch.db.columns import now
from lockstitch.db.database import leave_no_trace
from lockstitch.db.rules import count
from lockstitch.errors import LockstitchError
from lockstitch.features.pages.models import Page
from lockstitch.features.pages.settings import PageSettings

NOT_KEPT = "[The page's HTML is not kept in this conversation.]"


def store_page(tx: Session, page: Page) -> Page:
    """Stores a page. A call that is made again gets the page that it made before.

    Whoever adds or erases a page locks the workspace, so that two cannot both take the last place.
    """
    most = settings_of(lock_workspace(tx, page.workspace_id)).of(PageSettings).pages_per_workspace
    if page.call_id and (made_before := tx.scalar(select(Page).filter_by(call_id=page.call_id))):
        return made_before
    purge_expired(tx, page.workspace_id)
    if count(tx, Page.workspace_id == page.workspace_id) >= most:
        raise LockstitchError(
            f"Not published: the workspace has reached its limit of {most} pages. "
            "An admin can make room with `lockstitch pages delete`."
        )
    tx.add(page)
    tx.flush()
    return page


def purge_expired(tx: Session, workspace_id: int) -> None:
    lock_workspace(tx, workspace_id)
    expired = select(Page).where(Page.workspace_id == workspace_id, Page.expires_at <= now())
    erase_pages(tx, tx.scalars(expired).all())


def erase_pages(tx: Session, pages: Iterable[Page]) -> None:
    for page in pages:
        if page.call_id:
            erase_from_transcript(tx, page.call_id)
            _erase_from_approval(tx, page.call_id)
        tx.delete(page)
        leave_no_trace(tx, indexed=())


def erase_from_transcript(tx: Session, call_id: int) -> None:
    """Replaces the page's HTML with a placeholder in the call that published it, as the model will see it."""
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


def _erase_from_approval(tx: Session, call_id: int) -> None:
    if request := tx.scalar(select(HumanRequest).filter_by(call_id=call_id)):
        request.first_arguments = _without_html(request.first_arguments)
        request.arguments = _without_html(request.arguments)
        for decision in request.decisions:
            decision.arguments = _without_html(decision.arguments)


def _without_html(arguments: str) -> str:
    return json.dumps(json.loads(arguments) | {"html": NOT_KEPT}, ensure_ascii=False)
