"""Ends a run, and says what came of it."""

from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer, Ending
from lockstitch.db.columns import now
from lockstitch.delivery.posts import draw_run_card
from lockstitch.runs.models import Outcome, Run, RunState
from lockstitch.runs.queries import lock_run

_THREAD_IS_GONE = ("invalid_thread_ts", "thread_not_found", "cannot_reply_to_message")
_OUTCOMES = {
    Ending.COMPLETE: Outcome.DONE,
    Ending.QUIET: Outcome.QUIET,
    Ending.STOPPED: Outcome.CANCELLED,
    Ending.WITHDRAWN: Outcome.CANCELLED,
    Ending.SET_ASIDE: Outcome.CANCELLED,
}


def end_run(tx: Session, run: Run) -> bool:
    """Ends a run whose answer is finished, or that is to have none. False if it had ended already."""
    conversation = lock_run(tx, run)
    if run.state is RunState.ENDED:
        return False
    if run.outcome is None:
        run.outcome, run.reason = _outcome_of(tx.get_one(Answer, run.answer_id))
    run.state, run.ended_at, conversation.run_is_open = RunState.ENDED, now(), False
    draw_run_card(tx, run)
    return True


def _outcome_of(answer: Answer) -> tuple[Outcome, str]:
    if (answer.delivery_error or "").endswith(_THREAD_IS_GONE):
        return Outcome.CANCELLED, "Someone deleted its thread."
    if answer.delivery_error:
        return Outcome.UNDELIVERED, f"{answer.delivery_error}."
    if answer.out_of_credit:
        return Outcome.SKIPPED, answer.ending_note
    outcome = _OUTCOMES.get(answer.ending or Ending.FAILED, Outcome.FAILED)
    if answer.ending is Ending.STOPPED:
        return outcome, answer.ending_note.removeprefix("Stopped.").strip()
    return outcome, "" if outcome is Outcome.QUIET else answer.ending_note
