"""Cancels runs, and whatever else was left for later in a thread."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.approvals.queries import lock_answer
from lockstitch.contracts.signals import RunCancelled
from lockstitch.conversations.answer_models import Ending
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.workflow_outbox import person_label, signal_conversation
from lockstitch.hooks import features
from lockstitch.identity.models import Person
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.runs.models import Outcome, Run, RunState
from lockstitch.runs.queries import lock_run, status_line


def cancel_run(tx: Session, run: Run, person: Person, ending: Ending = Ending.STOPPED) -> str | None:
    """Asks a run to end. Returns why nothing was changed, or None if it will end."""
    if not (person.id == run.owner_id or person.is_admin):
        return f"Only {run.owner.name} or an admin can cancel this."
    conversation = lock_run(tx, run) if run.conversation_id else None
    if conversation is None or run.state is RunState.ENDED:
        return f"It has ended already. {status_line(run)}"
    if run.answer_id is None:
        run.outcome = run.outcome or Outcome.CANCELLED
    elif (answer := lock_answer(tx, run.answer_id)).ending:
        return "It has just finished."
    else:
        answer.requested_ending = answer.requested_ending or ending
    signal_conversation(tx, conversation, RunCancelled(run.id, person_label(person)))
    if person.is_admin and (run.webhook or person.id != run.owner_id):
        log_activity(tx, person, AuditAction.RUN_CANCELLED, run.id, f"run {run.id}", run.owner_id)
    return None


def cancel_later_work(tx: Session, conversation: Conversation, person: Person) -> list[str]:
    """Calls off what was left for later in a thread, and returns a sentence on what became of each thing."""
    said = [line for feature in features() for line in feature.on_stop(tx, conversation.id, person.id)]
    runs = select(Run).where(Run.parent_id == conversation.id, Run.state != RunState.ENDED)
    for run in tx.scalars(runs.order_by(Run.id)).all():
        said.append(f"The background task “{run.title}”: {cancel_run(tx, run, person) or 'cancelled.'}")
    return said
