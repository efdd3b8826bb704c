"""Handles Slack's word of a revoked token or an uninstall, which comes in any order and may be late."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import SelectBase, delete, select, union
from sqlalchemy.orm import Session

from lockstitch.approvals.queries import stop_running_answer
from lockstitch.contracts.signals import AccessEnded
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import ChatShare, Conversation, Message, MessageState
from lockstitch.conversations.queries import pending_messages, set_aside
from lockstitch.conversations.workflow_outbox import signal_conversation
from lockstitch.db.database import Database
from lockstitch.db.outbox import fault_point_before_signals
from lockstitch.hooks import features
from lockstitch.identity.models import Outage, Workspace
from lockstitch.runs.models import Outcome, Run, RunState
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.inbound.events import workspace_of_event
from lockstitch.surfaces.slack.install.connection import check_bot_token


class _Timed(BaseModel):
    event_time: int


@dataclass(frozen=True)
class Uninstalls:
    database: Database
    clients: SlackClients

    def takes(self, payload: Mapping[str, Any]) -> bool:
        match payload:
            case {"type": "event_callback", "event": {"type": "app_uninstalled" | "tokens_revoked"}}:
                return True
        return False

    async def accept(self, payload: Mapping[str, Any]) -> None:
        """Checks the token first. While it works, the event is about an earlier installation."""
        if not (workspace := await self.database.read(workspace_of_event, payload)):
            return
        checked = await check_bot_token(self.database, self.clients, workspace.id)
        if payload["event"]["type"] == "app_uninstalled":
            await self.database.write(_uninstall, checked, _Timed.model_validate(payload).event_time)


def _uninstall(tx: Session, checked: Workspace, event_time: int) -> None:
    fault_point_before_signals(tx, "after_uninstall")
    if not _is_news(tx.get_one(Workspace, checked.id), checked, event_time):
        return
    # The workspace is locked last, as everywhere. If it has changed meanwhile, all of this is undone.
    _end_waiting_work(tx, checked.id)
    workspace = tx.get_one(Workspace, checked.id, with_for_update={"key_share": True}, populate_existing=True)
    if not _is_news(workspace, checked, event_time):
        raise TryLater("The connection to Slack changed while an uninstall was being handled")
    workspace.slack_outage, workspace.slack_catch_up_from = Outage.UNINSTALLED, None
    if workspace.is_tenant:  # Its people leave with the app, and installing it again opens no old link.
        tx.execute(delete(ChatShare).filter_by(workspace_id=workspace.id))


def _is_news(workspace: Workspace, checked: Workspace, event_time: int) -> bool:
    since = workspace.slack_token_since
    return (
        workspace.slack_outage is Outage.DEAD_TOKEN
        and workspace.sealed_slack_bot_token == checked.sealed_slack_bot_token
        and (since is None or event_time >= int(since.timestamp()))
    )


def _end_waiting_work(tx: Session, workspace_id: int) -> None:
    for feature in features():
        feature.on_uninstall(tx, workspace_id)
    busy: SelectBase = union(
        select(Answer.conversation_id).where(Answer.finished_at.is_(None)),
        select(Message.conversation_id).where(Message.state.in_([MessageState.NEW, MessageState.WAITING])),
        select(Run.conversation_id).where(Run.state != RunState.ENDED),
    )
    ours = select(Conversation).where(Conversation.workspace_id == workspace_id, Conversation.id.in_(busy))
    for conversation in tx.scalars(ours.order_by(Conversation.id).with_for_update(key_share=True)).all():
        for message in pending_messages(tx, conversation.id):
            set_aside(tx, message)
        stop_running_answer(tx, conversation.id)
        unbegun = select(Run).filter_by(conversation_id=conversation.id, answer_id=None, outcome=None)
        if run := tx.scalar(unbegun):
            run.outcome, run.reason = Outcome.CANCELLED, "The Slack app was uninstalled."
        signal_conversation(tx, conversation, AccessEnded())
