"""Has a message sent to Slack. Each has a key, and a second one with that key is not sent."""

import secrets
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.conversations.notifications import notify
from lockstitch.conversations.workflow_outbox import post_wake, store_wake
from lockstitch.db.database import insert_if_absent
from lockstitch.delivery.models import Post
from lockstitch.identity.models import Person
from lockstitch.runs.models import Run


def find_post(tx: Session, key: str) -> Post | None:
    return tx.scalar(select(Post).where(Post.key == key))


def intend_post(tx: Session, /, workspace_id: int, key: str, **fields: Any) -> Post:
    """The post with that key, made now if there is none. The caller sends it."""
    insert_if_absent(tx, Post, workspace_id=workspace_id, key=key, marker=secrets.token_hex(12), **fields)
    return tx.scalars(select(Post).where(Post.key == key)).one()


def tell(
    tx: Session,
    person: Person,
    key: str,
    text: str,
    *,
    about_channel: str | None = None,
    headline: str = "Something needs your attention",
    path: str | None = None,
) -> None:
    """By direct message. Someone with no Slack account is notified on the web, with `headline` and `path`."""
    if person.slack_user_id:
        queue_post(
            tx, person.workspace_id, key, recipient_id=person.id, text=text, about_channel=about_channel
        )
    else:
        notify(tx, person, key, headline, text, path)


def say_in_thread(tx: Session, conversation: Conversation, key: str, **fields: Any) -> None:
    """Does nothing unless the conversation has a place in Slack."""
    if conversation.surface is SurfaceName.SLACK and (conversation.thread or conversation.is_channel):
        queue_post(tx, conversation.workspace_id, key, conversation_id=conversation.id, **fields)


def reword_post(tx: Session, key: str, text: str, button: dict[str, str] | None = None) -> None:
    if post := find_post(tx, key):
        post.text, post.button = text, button
        _wake(tx, post)


def draw_run_card(tx: Session, run: Run) -> None:
    """Post a background task's card, or bring it up to date."""
    if run.parent_id is None:
        return
    if card := find_post(tx, key := f"run/{run.id}/card"):
        _wake(tx, card)
    else:
        say_in_thread(tx, tx.get_one(Conversation, run.parent_id), key, run_id=run.id)


def queue_post(tx: Session, workspace_id: int, key: str, **fields: Any) -> None:
    if not find_post(tx, key):
        _wake(tx, intend_post(tx, workspace_id, key, **fields))


def _wake(tx: Session, post: Post) -> None:
    post.is_due = True
    store_wake(tx, post_wake(tx, post))
