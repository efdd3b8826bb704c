"""The record of which Slack messages make up a reply, including posts whose outcome is unknown."""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import PartState, SlackPart
from lockstitch.conversations.attempts import StepAttempt, fence
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.surfaces.slack.client import PlaceClosed, SlackClient
from lockstitch.surfaces.slack.outbound.doubles import Doubles, look_again
from lockstitch.surfaces.slack.outbound.markers import let_settle


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Parts:
    """Every write checks that this attempt is still the newest."""

    def __init__(self, database: Database, client: SlackClient, attempt: StepAttempt) -> None:
        self._database = database
        self._client = client
        self._attempt = attempt
        self._loaded = attempt.number == 1  # The first attempt has nothing to find.
        self._exact: set[str] = set()
        self.showing: list[SlackPart] = []
        self.has_lost_a_post = False

    def is_exact(self, part: SlackPart) -> bool:
        """Whether Slack is known to show just what the part says."""
        return part.marker in self._exact

    def set_exact(self, part: SlackPart, exact: bool) -> None:
        (self._exact.add if exact else self._exact.discard)(part.marker)

    async def load(self, *, after_hand_over: bool = False) -> None:
        """Even the first attempt has parts to find once it has handed over, and its tools run."""
        if self._loaded and (self.showing or not after_hand_over):
            return
        number = self._attempt.number
        for part in await self._database.read(_answer_parts, self._attempt.answer.id):
            if part.state is PartState.ABANDONED:
                self.has_lost_a_post = True
                continue
            self.showing.append(part)
            handed_over = part.recorded_by_attempt in (number - 1, number)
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
        found = []
        with suppress(PlaceClosed):  # The next post will meet that too.
            found = await self._find(part)
        part.ts = await self._database.write(self._settle, part, found[0] if found else None)
        if not part.ts:
            self.showing.pop()
            self.has_lost_a_post = True

    async def _find(self, part: SlackPart) -> list[str]:
        doubles = Doubles(self._database, self._client, self._attempt.workspace)
        return await doubles.find_part(self._attempt.conversation, self._attempt.answer, part)

    def _settle(self, tx: Session, seen: SlackPart, found: str | None) -> str | None:
        """Its echo may have confirmed it meanwhile."""
        fence(tx, self._attempt)
        part, place = tx.get_one(SlackPart, seen.marker, with_for_update=True), self._attempt.conversation
        part.ts = part.ts or found
        if not part.ts:
            part.state = PartState.ABANDONED
            look_again(tx, part.workspace_id, part.marker, place.channel, place.thread or None)
        return part.ts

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
