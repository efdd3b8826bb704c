"""One message wakes an agent once.

Whether a person may wake it is known only when the run starts, so several runs can wait for the same wake.
"""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.identity.people import refusal_for
from lockstitch.runs.models import Outcome, Run, RunState
from lockstitch.runs.queries import lock_run


def is_spoken_for(tx: Session, wake_id: str) -> bool:
    """Whether a run has used this wake, or is going to."""
    return any(
        run.state is not RunState.WAITING or run.owner.slack_user_id is None or not refusal_for(run.owner)
        for run in _runs_for(tx, wake_id)
        if run.outcome is not Outcome.BARRED
    )


def has_lost_its_wake(tx: Session, run: Run) -> bool:
    """Call before locking the run: all that share its wake are locked here, in one order."""
    if run.wake_id is None:
        return False
    for each in _runs_for(tx, run.wake_id):
        lock_run(tx, each)
    others = (each for each in _runs_for(tx, run.wake_id) if each is not run)
    return any(each.answer_id or each.state is RunState.STARTING for each in others)


def _runs_for(tx: Session, wake_id: str) -> list[Run]:
    return list(tx.scalars(select(Run).filter_by(wake_id=wake_id).order_by(Run.conversation_id)))
