"""A message that holds a code from the console, which links its author's Slack account."""

from sqlalchemy.orm import Session

from lockstitch.conversations.models import Message, MessageKind
from lockstitch.identity.people import NOT_INVITED, refusal_for
from lockstitch.identity.sign_in import is_admins_code, link_slack_account

LINKED = "Your Slack account is now linked to your Lockstitch sign-in."
BAD_CODE = "That code is wrong, used or expired. Get a new one from the Lockstitch console."


def links_an_admin(tx: Session, message: Message) -> bool:
    """An admin needs no invitation, so neither does the account that is about to be theirs."""
    is_shut_out = message.kind is MessageKind.LINK and refusal_for(message.author) == NOT_INVITED
    return is_shut_out and is_admins_code(tx, message.text, message.workspace_id)


def link_account(tx: Session, message: Message) -> str:
    """Returns what to tell its author."""
    if not link_slack_account(tx, message.text, message.author):
        return BAD_CODE
    tx.flush()
    tx.refresh(message.author)
    return LINKED
