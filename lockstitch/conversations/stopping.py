"""What `stop` does in a conversation where no answer is running."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from lockstitch.conversations.models import Conversation, Message, MessageKind, MessageState, NoticeKind
from lockstitch.conversations.queries import add_notice, set_aside, tell_author
from lockstitch.runs.cancelling import cancel_later_work

NOTHING_TO_STOP = "I am not working on anything here, so there is nothing to stop."
HELD_DROPPED = "I will not answer what was waiting here for the pause to end."


def stop_the_rest(tx: Session, conversation: Conversation, stop: Message, held: Sequence[Message]) -> None:
    """`held` is what a pause holds, which would otherwise be answered long after someone said stop."""
    stop.state = MessageState.HANDLED
    if not stop.text:
        # The button is offered only while a status shows, so that status is stale.
        add_notice(tx, stop, NoticeKind.CLEAR_STATUS)
    elif stop.addresses_agent or not conversation.is_channel:
        dropped = [message for message in held if _is_dropped(message, stop)]
        for message in dropped:
            set_aside(tx, message)
        said = ([HELD_DROPPED] if dropped else []) + cancel_later_work(tx, conversation, stop.author)
        tell_author(tx, stop, " ".join(said) or NOTHING_TO_STOP)


def _is_dropped(message: Message, stop: Message) -> bool:
    """A finished task's report is kept, and a wait is only for its own person or an admin to call off."""
    if message.sent_at >= stop.sent_at or message.state not in (MessageState.NEW, MessageState.WAITING):
        return False
    if message.kind is MessageKind.RESUMPTION:
        return message.author_id == stop.author_id or stop.author.is_admin
    return message.kind is not MessageKind.REPORT
