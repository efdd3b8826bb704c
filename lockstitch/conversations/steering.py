"""Lets the asker's newer messages join the answer that is running."""

from sqlalchemy.orm import Session

from lockstitch.conversations.answers import take_request
from lockstitch.conversations.attempts import StepAttempt, fenced_answer
from lockstitch.conversations.models import MessageKind, MessageState
from lockstitch.conversations.queries import lock_conversation, pending_messages
from lockstitch.conversations.workflow_outbox import wake_conversation


def steer(tx: Session, attempt: StepAttempt, steps_taken: int) -> None:
    conversation = lock_conversation(tx, attempt.conversation.workflow_id)
    assert conversation
    answer = fenced_answer(tx, attempt)
    for message in pending_messages(tx, conversation.id):
        if message.author_id != answer.asker_id or answer.requested_ending:
            continue
        # A command or a choice of model is taken singly, and what follows it keeps its place.
        if (
            message.state is not MessageState.WAITING
            or message.kind is not MessageKind.TEXT
            or message.models
            or message.command
        ):
            return
        take_request(tx, answer, message)
        message.after_step = steps_taken
        wake_conversation(tx, conversation)
