"""Keeps an answer to 20 Slack messages: 19 of text, and a file that holds all of it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.attempts import StepAttempt, fence
from lockstitch.conversations.reply import Reply
from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.storage.models import File
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import SlackClient
from lockstitch.surfaces.slack.formatting.blocks import Block, paragraph
from lockstitch.surfaces.slack.formatting.splitting import cut
from lockstitch.surfaces.slack.outbound.uploads import Uploader

T = TypeVar("T")

MOST_MESSAGES = 19
FILE_NAME = "answer.md"

# An answer that is stopped may fill this many, so that a short one is not turned into a file.
_MESSAGES_AFTER_A_STOP = 3
# More than the messages hold.
_MOST_CHARACTERS = 200_000
_QUICKLY_READ = 2_000


async def showable(reply: Reply, write: Callable[[Reply], str]) -> str:
    """Applies `write` to as much of the reply as could be shown, off the event loop if that is long."""
    return await _off_the_loop(reply.text, partial(write, replace(reply, text=reply.text[:_MOST_CHARACTERS])))


async def message_end(text: str, start: int) -> int:
    return await _off_the_loop(text, partial(cut, text, start))


@dataclass(eq=False)
class Overflow:
    database: Database
    client: SlackClient
    attempt: StepAttempt

    async def begins_after(self, messages: int, *, already_posted: int) -> bool:
        """Whether no further message may follow that many."""
        if messages >= MOST_MESSAGES:
            return True
        return messages >= max(_MESSAGES_AFTER_A_STOP, already_posted) and await self.database.read(
            self._is_stopped
        )

    async def attach(self, reply: Reply, thread: str | None, *, text_is_left: bool) -> list[Block]:
        """Posts the file, once, if one is needed. Returns what the last message should say of it."""
        if not text_is_left and len(reply.text) <= _MOST_CHARACTERS:
            return []
        file_id = await self.database.write(self._store, reply.text.encode(errors="replace"))
        try:
            await Uploader(self.database, self.client).send(
                file_id, self.attempt.conversation.channel, thread
            )
            note = f"This answer goes on. All of it is in the file {FILE_NAME}."
        except TryLater:
            raise
        except LockstitchError as refusal:
            note = f"This answer goes on, and all of it can be read in the console. {refusal}"
        return [paragraph("rich_text_quote", f"{note} {reply.ending_note}".strip())]

    def _is_stopped(self, tx: Session) -> bool:
        return tx.scalar(select(Answer.requested_ending).filter_by(id=self.attempt.answer.id)) is not None

    def _store(self, tx: Session, data: bytes) -> int:
        fence(tx, self.attempt)
        place = {"conversation_id": self.attempt.conversation.id, "answer_id": self.attempt.answer.id}
        if not (
            file := tx.scalar(select(File).filter_by(**place, name=FILE_NAME, call_id=None, message_id=None))
        ):
            content = {"name": FILE_NAME, "media_type": "text/markdown", "size": len(data), "data": data}
            tx.add(file := File(workspace_id=self.attempt.workspace.id, **place, **content))
            tx.flush()
        return file.id


async def _off_the_loop(text: str, work: Callable[[], T]) -> T:
    return work() if len(text) <= _QUICKLY_READ else await asyncio.to_thread(work)
