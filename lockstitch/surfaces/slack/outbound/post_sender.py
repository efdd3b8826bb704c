"""Sends a post that has a workflow of its own: a direct message, a note in a thread, or a task's card."""

import logging
from dataclasses import dataclass
from typing import Any

from sqlalchemy import update
from sqlalchemy.orm import Session

from lockstitch.conversations.models import Conversation
from lockstitch.conversations.workflow_outbox import take_wakes
from lockstitch.db.database import Database
from lockstitch.delivery.models import Post
from lockstitch.delivery.posts import find_post
from lockstitch.identity.models import Person, Workspace
from lockstitch.runs.models import Run
from lockstitch.surfaces.slack.cards.blocks import fields_digest
from lockstitch.surfaces.slack.client import Refused, SlackClients
from lockstitch.surfaces.slack.formatting.post_blocks import note_fields, run_card_fields
from lockstitch.surfaces.slack.outbound.doubles import Doubles, is_a_removal
from lockstitch.surfaces.slack.outbound.poster import Poster

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Due:
    workspace: Workspace
    post: Post
    fields: dict[str, Any]
    to: Person | Conversation | None  # None if it only removes a double.


@dataclass(frozen=True)
class Outbox:
    database: Database
    clients: SlackClients
    console_url: str

    async def send(self, workflow_id: str) -> None:
        """Passing trouble is raised, for Temporal to try again."""
        if not (due := await self.database.write(self._take, workflow_id)):
            return
        try:
            if due.to:
                await self._show(due, due.to)
            else:
                await Doubles(self.database, self.clients.of(due.workspace), due.workspace).carry_out(
                    due.post
                )
        except Refused as refusal:
            log.warning("%s has been given up. %s.", workflow_id, refusal)
        await self.database.write(_note_shown, due.post.id, fields_digest(due.fields))

    async def _show(self, due: _Due, to: Person | Conversation) -> None:
        client, post = self.clients.of(due.workspace), due.post
        if isinstance(to, Conversation):
            channel, thread = to.channel, to.thread or None
        else:
            opened = await client.call("conversations.open", users=to.slack_user_id)
            channel, thread = opened["channel"]["id"], None
        post = await Poster(self.database, client, due.workspace).send(post, channel, thread, due.fields)
        if post.shown_digest != fields_digest(due.fields):
            await client.call("chat.update", channel=channel, ts=post.ts, **due.fields)

    def _take(self, tx: Session, workflow_id: str) -> _Due | None:
        take_wakes(tx, workflow_id)
        if not (post := find_post(tx, workflow_id.partition("/")[2])):
            return None
        if is_a_removal(post):
            return _Due(tx.get_one(Workspace, post.workspace_id), post, {}, None)
        run = tx.get_one(Run, post.run_id) if post.run_id else None
        return _Due(
            tx.get_one(Workspace, post.workspace_id),
            post,
            run_card_fields(run, self.console_url) if run else note_fields(post),
            tx.get_one(Person, post.recipient_id)
            if post.recipient_id
            else tx.get_one(Conversation, post.conversation_id),
        )


def _note_shown(tx: Session, post_id: int, digest: str) -> None:
    tx.execute(update(Post).where(Post.id == post_id).values(is_due=False, shown_digest=digest))
