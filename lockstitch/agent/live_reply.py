"""Shows a reply while the model writes it. The model never waits for the surface."""

import asyncio
from contextlib import suppress
from typing import Self

from lockstitch.conversations.reply import Reply
from lockstitch.surfaces.interface import ReplyWriter, TryLater

# A status lapses, and Slack drops it when it ends a stream.
_STATUS_RENEWED_SECONDS = 60


class LiveReply:
    """Sends the first words at once and then gathers. The final delivery makes good whatever fails here."""

    def __init__(self, writer: ReplyWriter, so_far: Reply, interrupted: asyncio.Event) -> None:
        self._writer = writer
        self._so_far = so_far
        self._interrupted = interrupted
        self._text = ""
        self._changed = asyncio.Event()
        self._closing = asyncio.Event()
        self.trouble: Exception | None = None

    def set_text(self, text: str) -> None:
        self._text = text
        self._changed.set()

    async def __aenter__(self) -> Self:
        if self._so_far.tasks:
            self._changed.set()
        self._pump = asyncio.create_task(self._run())
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._closing.set()
        self._changed.set()
        if error_type is asyncio.CancelledError:
            self._pump.cancel()
        # Otherwise a call in flight is left to finish, as cancelling it would hide whether it arrived.
        await asyncio.wait([self._pump])

    async def _run(self) -> None:
        try:
            await self._show_working()
            while not self._closing.is_set():
                if not await _wait(self._changed, _STATUS_RENEWED_SECONDS):
                    await self._show_working()
                elif not self._closing.is_set():
                    await self._show()
        except Exception as error:
            self.trouble = error
            self._interrupted.set()

    async def _show_working(self) -> None:
        with suppress(TryLater):
            await self._writer.show_working()

    async def _show(self) -> None:
        self._changed.clear()
        has_words = bool(self._text.strip())
        try:
            await self._writer.show(self._so_far.followed_by(self._text))
        except TryLater as trouble:
            self._changed.set()
            await _wait(self._closing, max(trouble.seconds or 0, self._writer.pause_seconds))
        else:
            if has_words:
                await _wait(self._closing, self._writer.pause_seconds)


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
