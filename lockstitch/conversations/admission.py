"""Who may use the agent in a conversation. An admin can let guests and outsiders in, channel by channel."""

from sqlalchemy.orm import Session

from lockstitch.config.store import channel_of
from lockstitch.conversations.models import Conversation
from lockstitch.identity.models import MembershipStatus, Person, Workspace
from lockstitch.identity.people import NOT_INVITED, refusal_for


def refusal_in(tx: Session, conversation: Conversation, person: Person) -> str | None:
    """Why this person may not use the agent here, or None if they may."""
    return refusal_in_channel(tx.get_one(Workspace, conversation.workspace_id), conversation.channel, person)


def refusal_in_channel(workspace: Workspace, channel: str, person: Person) -> str | None:
    if person.standing.is_external:
        entry = channel_of(workspace, channel)
        if entry.guests if person.standing is MembershipStatus.GUEST else entry.outsiders:
            return NOT_INVITED if person.is_uninvited else None
    return refusal_for(person)
