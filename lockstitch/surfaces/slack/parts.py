"""The record of which Slack messages make up a reply, including posts whose outcome is unknown."""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from lockstitch.conversations.attempts import Attempt, fence
from lockstitch.db.answer_tables import PartState, SlackPart
from lockstitch.db.columns import now
from lockstitch.db.conversation_tables import Origin
from lockstitch.db.database import Database
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import PlaceClosed, Refused, SlackClient
from lockstitch.surfaces.slack.history import read_thread
from lockstitch.surfaces.slack.markers import CLOCK_SKEW, find_marked, let_settle, marker_of
from lockstitch.surfaces.slack.messages import is_ours, time_ts, ts_time


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Parts:
    """Every write checks that this attempt is still the newest."""

    def __init__(self, database: Database, client: SlackClient, attempt: Attempt) -> None:
        self._database = database
        self._client = client
        self._attempt = attempt
        self._loaded = attempt.number == 1  # The first attempt has nothing to find.
        self._abandoned: list[SlackPart] = []
        self._exact: set[str] = set()
        self.showing: list[SlackPart] = []

    @property
    def has_lost_a_post(self) -> bool:
        return bool(self._abandoned)

    def is_exact(self, part: SlackPart) -> bool:
        """Whether Slack is known to show just what the part says."""
        return part.marker in self._exact

    def set_exact(self, part: SlackPart, exact: bool) -> None:
        (self._exact.add if exact else self._exact.discard)(part.marker)

    async def load(self) -> None:
        if self._loaded:
            return
        for part in await self._database.read(_answer_parts, self._attempt.answer.id):
            (self._abandoned if part.state is PartState.ABANDONED else self.showing).append(part)
            handed_over = part.recorded_by_attempt == self._attempt.number - 1
            self.set_exact(part, handed_over or part.state is PartState.SEALED)
        self._loaded = True

    async def intend(self, state: PartState, start: int) -> SlackPart:
        part = SlackPart(
            marker=secrets.token_hex(12),
            workspace_id=self._attempt.workspace.id,
            conversation_id=self._attempt.conversation.id,
            answer_id=self._attempt.answer.id,
            number=len(self.showing),
            state=state,
            created_at=now(),
            start=start,
            end=start,
            digest="",
            tasks={},
        )
        await self.save(part)
        self.showing.append(part)
        return part

    async def save(self, *parts: SlackPart) -> None:
        await self._database.write(self._save, parts)

    async def drop(self, part: SlackPart) -> None:
        await self._database.write(self._delete, part)
        self.showing.remove(part)

    async def hand_over(self) -> None:
        unsealed = [part for part in self.showing if part.state is not PartState.SEALED]
        for part in unsealed:
            part.recorded_by_attempt = self._attempt.number if self.is_exact(part) else None
        if unsealed:
            await self.save(*unsealed)

    async def settle_unconfirmed(self) -> None:
        """Find out whether the last post arrived, before anything more is posted."""
        if not self.showing or (part := self.showing[-1]).ts:
            return
        await let_settle(part.created_at)
        if found := await self._find([part]):
            part.ts = found[0]
        else:
            part.state = PartState.ABANDONED
            self._abandoned.append(self.showing.pop())
        await self.save(part)

    async def sweep(self) -> None:
        """Delete posts that turned up after we had given up on them and posted again."""
        if self._abandoned:
            with suppress(TryLater, Refused):
                for ts in await self._find(self._abandoned):
                    where = {"channel": self._attempt.conversation.channel, "ts": ts}
                    with suppress(Refused):
                        await self._client.call("chat.stopStream", **where, session_status="active")
                    await self._client.call("chat.delete", **where)

    async def _find(self, parts: Sequence[SlackPart]) -> list[str]:
        """A post carries its marker. A stream's start cannot: it is ours, and unknown to SQL."""
        conversation, since = self._attempt.conversation, self._attempt.answer.asked_at
        if not conversation.thread:  # The top level of a channel has no streams.
            workspace = self._attempt.workspace
            searches = (
                find_marked(self._client, workspace, conversation.channel, None, each.marker, each.created_at)
                for each in parts
            )
            return [ts for search in searches for ts in await search]
        if self._attempt.answer.origin is not Origin.PERSON:  # Then that time is not from Slack's clock.
            since = max(since - CLOCK_SKEW, conversation.joined_at or since)
        known = await self._database.read(_known_ts, conversation.id)
        read = await read_thread(
            self._client, conversation.channel, conversation.thread, oldest=time_ts(since)
        )
        markers = [None, *(part.marker for part in parts)]
        found = [
            raw["ts"]
            for raw in read.oldest_first()
            if is_ours(raw, self._attempt.workspace)
            and raw["ts"] not in known
            and not raw.get("files")  # An upload carries no marker either.
            and ts_time(raw["ts"]) > since
            and marker_of(raw) in markers
        ]
        if not found and isinstance(read.trouble, TryLater | PlaceClosed):
            raise read.trouble
        return found

    def _save(self, tx: Session, parts: Sequence[SlackPart]) -> None:
        fence(tx, self._attempt)
        tx.add_all(parts)

    def _delete(self, tx: Session, part: SlackPart) -> None:
        fence(tx, self._attempt)
        tx.execute(delete(SlackPart).where(SlackPart.marker == part.marker))


def _answer_parts(tx: Session, answer_id: int) -> list[SlackPart]:
    return list(
        tx.scalars(select(SlackPart).where(SlackPart.answer_id == answer_id).order_by(SlackPart.number))
    )


def _known_ts(tx: Session, conversation_id: int) -> set[str | None]:
    return set(tx.scalars(select(SlackPart.ts).where(SlackPart.conversation_id == conversation_id)))
