"""Takes the decisions that come from the console, the API or the command line, and not through the inbox."""

from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest
from lockstitch.approvals.verdicts import Verdict, decide
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.queue import Queue
from lockstitch.errors import Conflict
from lockstitch.identity.models import Person


def submit_decision(tx: Session, request: HumanRequest, person_id: int, verdict: Verdict) -> Conflict | None:
    """Applies a decision, after any that came earlier through the inbox. Returns its refusal, if any."""
    conversation = tx.get_one(Conversation, request.conversation_id, with_for_update={"key_share": True})
    queue = Queue(tx, conversation)
    if any(map(queue.may_settle, queue.admit())):
        return Conflict(
            "A decision made in Slack came first, and its author is being checked. Try again in a moment."
        )
    return decide(tx, request.id, tx.get_one(Person, person_id), verdict)
