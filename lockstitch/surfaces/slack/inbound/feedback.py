"""Handles the thumbs under an answer. A click is stored at once, and a dialog then asks for a reason."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer, Feedback
from lockstitch.conversations.feedback import LONGEST_REASON, rate_answer, what_admins_will_see
from lockstitch.conversations.models import Conversation
from lockstitch.db.database import Database
from lockstitch.identity.models import Person, Workspace
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.formatting.blocks import FEEDBACK_ACTION, Block, modal, text_input
from lockstitch.surfaces.slack.inbound.clicks import Click, ClickResponder, Submission, is_meant_by, name_of

_VALUE = re.compile(r"(up|down):([0-9]{1,18})")
_REASON = "reason"


@dataclass(frozen=True)
class FeedbackInteractions:
    database: Database
    clients: SlackClients

    @staticmethod
    def takes(payload: Mapping[str, Any]) -> bool:
        return name_of(payload) == FEEDBACK_ACTION

    async def accept(self, payload: Mapping[str, Any]) -> None:
        if payload["type"] == "view_submission":
            await self.database.write(_store_reason, Submission.model_validate(payload))
            return
        click = Click.model_validate(payload)
        value = _VALUE.fullmatch(click.actions[0].value)
        if not value or not (workspace := await self.database.read(_workspace_of, click, int(value[2]))):
            return
        clickers = ClickResponder(self.database, self.clients, workspace)
        if person := await clickers.admitted(click):
            await self.database.write(rate_answer, int(value[2]), person, value[1] == "up")
            warning = await self.database.read(what_admins_will_see, int(value[2]), person)
            await clickers.open_dialog(click, _dialog(value[0], warning))


def _dialog(value: str, warning: str) -> Block:
    reason = text_input(_REASON, "Reason", "", LONGEST_REASON, hint=f"Your rating is saved. {warning}")
    return modal(FEEDBACK_ACTION, value, "Thank you", [reason], "Send")


def _workspace_of(tx: Session, click: Click, answer_id: int) -> Workspace | None:
    shown_here = (
        select(Answer.workspace_id).join(Conversation).where(Conversation.channel == click.channel.id)
    )
    rated = shown_here.where(
        Answer.id == answer_id, is_meant_by(click.container.message_ts, Answer.started_at)
    )
    return tx.scalar(select(Workspace).where(Workspace.id.in_(rated)))


def _store_reason(tx: Session, submission: Submission) -> None:
    """Stores the reason for a rating, if this person has given that rating."""
    if not (value := _VALUE.fullmatch(submission.view.private_metadata)):
        return
    rated = select(Person).join(Feedback).where(Feedback.answer_id == int(value[2]))
    if person := tx.scalar(rated.where(Person.slack_user_id == submission.user.id)):
        reason = submission.typed.get(_REASON, "")[:LONGEST_REASON]
        rate_answer(tx, int(value[2]), person, value[1] == "up", reason)
