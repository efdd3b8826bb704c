"""Posts a message once, however often it is asked to and wherever the last try was cut off."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy.orm import Session

from lockstitch.conversations.models import Conversation
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.delivery.models import Post
from lockstitch.faults import fault_point
from lockstitch.identity.models import Workspace
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.cards.blocks import fields_digest
from lockstitch.surfaces.slack.client import RateLimited, Refused, SlackClient
from lockstitch.surfaces.slack.inbound.messages import ts_time
from lockstitch.surfaces.slack.outbound.doubles import look_again, remove_later
from lockstitch.surfaces.slack.outbound.markers import find_marked, let_settle, marker_metadata


@dataclass(frozen=True)
class Poster:
    database: Database
    client: SlackClient
    workspace: Workspace

    async def send(self, post: Post, channel: str, thread: str | None, fields: dict[str, Any]) -> Post:
        """Returns the post with its `ts`. Raises TryLater or Refused."""
        if post.ts:
            return post
        if post.sent_at:
            await let_settle(post.sent_at)
            if found := await self._find(post):
                return await self.database.write(confirm, post, found[0])
        if seconds := self.client.seconds_blocked("chat.postMessage", channel):
            raise RateLimited("Slack rations chat.postMessage", seconds)
        claimed = await self.database.write(_claim, post, channel, thread, fields_digest(fields))
        ts = await self._post(claimed, fields, earlier_try=post.sent_at)
        return await self.database.write(confirm, claimed, ts)

    async def _post(self, post: Post, fields: dict[str, Any], earlier_try: datetime | None) -> str:
        fault_point("before_own_post")
        try:
            posted = await self.client.call(
                "chat.postMessage",
                channel=post.channel,
                thread_ts=post.thread,
                metadata=marker_metadata(post.marker),
                unfurl_links=False,
                unfurl_media=False,
                **fields,
            )
        except (TryLater, Refused) as trouble:
            if not (isinstance(trouble, TryLater) and trouble.may_have_happened):
                await self.database.write(_unclaim, post, earlier_try)
            raise
        fault_point("after_own_post")
        return str(posted["ts"])

    async def _find(self, post: Post) -> list[str]:
        return await find_marked(
            self.client, self.workspace, post.channel or "", post.thread, post.marker, post.created_at
        )


def _lock(tx: Session, seen: Post) -> Post:
    return tx.get_one(Post, seen.id, with_for_update={"key_share": True}, populate_existing=True)


def _claim(tx: Session, seen: Post, channel: str, thread: str | None, digest: str) -> Post:
    if (post := _lock(tx, seen)).sent_at != seen.sent_at or post.ts:
        raise TryLater("Another attempt is posting this message")
    if post.sent_at:
        look_again(tx, post.workspace_id, post.marker, post.channel, post.thread)
    post.channel, post.thread, post.sent_at, post.shown_digest = channel, thread, now(), digest
    return post


def _unclaim(tx: Session, claimed: Post, earlier_try: datetime | None) -> None:
    if (post := _lock(tx, claimed)).sent_at == claimed.sent_at:
        post.sent_at = earlier_try


def confirm(tx: Session, seen: Post, ts: str) -> Post:
    if seen.conversation_id and not seen.thread:
        conversation = tx.get_one(Conversation, seen.conversation_id, with_for_update={"key_share": True})
        if not (conversation.thread or conversation.is_channel):
            # Just before it, so that this message is not read back as something said before we joined.
            conversation.thread, conversation.joined_at = ts, ts_time(ts) - timedelta(microseconds=1)
    post = _lock(tx, seen)
    post.ts = post.ts or ts
    if post.ts != ts:
        remove_later(tx, post.workspace_id, post.channel or "", ts)
    return post
