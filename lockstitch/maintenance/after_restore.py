"""Allows for the time between a backup and its restore, in which anything that waited may have been done."""

from dataclasses import dataclass

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest, RequestKind, RequestState
from lockstitch.approvals.queries import redraw
from lockstitch.approvals.settling import conclude_call
from lockstitch.approvals.wording import MAY_BE_A_REPEAT
from lockstitch.contracts import names
from lockstitch.conversations.answer_models import CallState, Effect, ToolCall
from lockstitch.db.columns import now
from lockstitch.db.tables import METADATA
from lockstitch.features.schedules.firing import fire_task
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.workspaces.models import InstallLink
from lockstitch.identity.models import Token, TokenKind, Workspace
from lockstitch.maintenance.id_counters import count_on_from, last_id
from lockstitch.notifications.models import Delivery, DeliveryState

RESTORED = "Lockstitch was restored from a backup"
_UNKNOWN = (
    f"The outcome is unknown: {RESTORED} that was made before this call had finished, so it may or may not "
    "have had its effect. Do not repeat it: check, if you can, and say that the outcome is unknown."
)
_MAY_BE_ANSWERED = f"{RESTORED} after this was asked, so it may have been answered already."
_SKIPPED = f"{RESTORED} that was made before its time, so it may have run already."
_WAIT_NOTE = f"[{RESTORED}, so this may have been done already. Check the thread first.]"
# Buttons in Slack name notes and removals by id, also those that were made in the lost time.
_IDS_PASSED_OVER = 100_000


@dataclass(frozen=True)
class Doubts:
    writes: int
    requests: int
    tasks: int


def allow_for_lost_time(tx: Session) -> Doubts:
    doubts = Doubts(_give_up_writes(tx), _warn_on_cards(tx), _pass_over_due_tasks(tx))
    # A link that was used, or a session that was ended, must not come back.
    tx.execute(delete(Token).where(Token.kind != TokenKind.API))
    tx.execute(delete(InstallLink))
    tx.execute(update(Delivery).filter_by(state=DeliveryState.DUE).values(state=DeliveryState.DROPPED))
    for name in ("notes", "removals"):
        table, connection = METADATA.tables[name], tx.connection()
        count_on_from(connection, table, (last_id(connection, table) or 0) + _IDS_PASSED_OVER)
    for workspace in tx.scalars(select(Workspace)).all():
        workspace.restored_at, workspace.slack_catch_up_from = now(), None
        if workspace.slack_connected_at:  # Nothing from before then is caught up on.
            workspace.slack_connected_at = workspace.slack_heard_until = workspace.restored_at
    tx.flush()
    return doubts


def _give_up_writes(tx: Session) -> int:
    cleared = ToolCall.state.in_([CallState.QUEUED, CallState.PENDING, CallState.STARTED])
    calls = tx.scalars(select(ToolCall).where(cleared, ToolCall.effect != Effect.READ)).all()
    for call in calls:
        conclude_call(tx, call, CallState.UNKNOWN, _UNKNOWN)
    return len(calls)


def _warn_on_cards(tx: Session) -> int:
    pending = select(HumanRequest).filter_by(state=RequestState.PENDING)
    requests = tx.scalars(pending.where(HumanRequest.kind != RequestKind.SIGN_IN)).all()
    for request in requests:
        warning = _MAY_BE_ANSWERED if request.kind is RequestKind.QUESTION else MAY_BE_A_REPEAT
        if warning not in request.hold_reason:
            request.hold_reason = f"{warning} {request.hold_reason}".strip()
        redraw(tx, request)
    return len(requests)


def _pass_over_due_tasks(tx: Session) -> int:
    """A schedule's run is skipped. A wait goes on, as work that was asked for before the restore."""
    tasks = tx.scalars(select(ScheduledTask).where(ScheduledTask.due_at <= now())).all()
    for task in tasks:
        if task.recurrence is None:
            task.instruction = f"{task.instruction}\n\n{_WAIT_NOTE}"
            tx.flush()
        fire_task(tx, names.task_id(task.id), skip_because=_SKIPPED)
    return len(tasks)
