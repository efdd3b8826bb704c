"""Decisions that come straight from the console or the command line, and not through the inbox."""

from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest
from lockstitch.approvals.verdicts import Verdict, decide
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.queue import Queue
from lockstitch.identity.models import Person


def decide_directly(tx: Session, request: HumanRequest, person_id: int, verdict: Verdict) -> str | None:
    """Returns why nothing was changed, or None if the decision counts."""
    conversation = tx.get_one(Conversation, request.conversation_id, with_for_update={"key_share": True})
    queue = Queue(tx, conversation)
    if any(map(queue.may_settle, queue.admit())):
        return "A decision made in Slack came first, and its author is being checked. Try again in a moment."
    return decide(tx, request.id, tx.get_one(Person, person_id), verdict)
