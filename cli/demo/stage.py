"""All that a scene can use: the workspace, its people, the script, the product and the screen."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Self

from aiohttp import web

from cli.demo.product import Product
from cli.demo.releases import Releases
from cli.demo.screen import Screen
from cli.demo.thread import Thread
from lockstitch.errors import LockstitchError
from slacksim import Gate, Message, ScriptedModel, SlackSim
from slacksim.model.server import Reply
from slacksim.serving import LocalServer

# Long enough for a person to see the task line while it runs.
_LOADING_SECONDS = 1.2

MANAGER = "U0MANAGER"

_FRAME_SECONDS = 0.04
# Longer than a silent model takes to be given up on.
_PATIENCE_SECONDS = 300


class Stalled(LockstitchError):
    pass


class StatusPage:
    """A page on loopback for the agent to read."""

    def __init__(self) -> None:
        # Drawn by lot, so that a reply can hold it only if the page was read.
        self.text = (
            f"Release {1000 + secrets.randbelow(9000)} is live in every region, with no open incident."
        )
        self.visits = 0
        self._server = LocalServer(0)

    async def __aenter__(self) -> Self:
        await self._server.start([web.get("/status", self._serve)])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._server.stop()

    @property
    def host(self) -> str:
        return f"127.0.0.1:{self._server.port}"

    @property
    def url(self) -> str:
        return f"http://{self.host}/status"

    async def _serve(self, _: web.Request) -> web.Response:
        self.visits += 1
        await asyncio.sleep(_LOADING_SECONDS)
        return web.Response(text=self.text)


@dataclass
class Stage:
    slack: SlackSim
    script: ScriptedModel
    is_scripted: bool
    page: StatusPage
    releases: Releases
    product: Product
    screen: Screen
    threads: list[Thread] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.engineer = self.slack.add_user("engineer")
        self.manager = self.slack.add_user("manager", id=MANAGER)
        self.channel = self.slack.add_channel("releases")

    async def mention(self, user: str, text: str, *replies: Reply, expect: str | None = None) -> Thread:
        """Starts a thread. `replies` and `expect` count only when the model is the scripted one."""
        self.script.on(text.partition("<")[0], *replies)
        root = await self.slack.say(user, self.channel, f"<@{self.slack.bot_user_id}> {text}")
        self.threads.append(thread := Thread(self.slack, root, [expect if self.is_scripted else None]))
        return thread

    async def follow_up(
        self, thread: Thread, text: str, *replies: Reply, expect: str | None = None
    ) -> Message:
        self.script.on(text, *replies)
        thread.expected.append(expect if self.is_scripted else None)
        return await self.slack.say(thread.root.user, self.channel, text, thread=thread.root.ts)

    @asynccontextmanager
    async def watching(self, thread: Thread) -> AsyncIterator[None]:
        async def keep_drawing(redraw: Callable[[], None]) -> None:
            while True:
                redraw()
                await asyncio.sleep(_FRAME_SECONDS)

        with self.screen.watching(thread) as redraw:
            drawing = asyncio.create_task(keep_drawing(redraw))
            try:
                yield
            finally:
                drawing.cancel()

    async def watch_to_the_end(self, thread: Thread) -> None:
        async with self.watching(thread):
            while card := await self.next_card(thread):
                await self.go_along_with(thread, card)

    async def next_card(self, thread: Thread) -> Message | None:
        """The card that waits, or None once the thread is finished."""
        await self.until(lambda: thread.is_at_rest or thread.waiting_card, "a card or the end of the reply")
        return thread.waiting_card

    async def go_along_with(self, thread: Thread, card: Message) -> None:
        """Answers or approves any card, as a real model may ask for something at any time."""
        if not card.buttons:
            await self.slack.say(thread.root.user, self.channel, "As you see fit.", thread=thread.root.ts)
        else:
            action_id = card.buttons[0][1]
            await self.slack.click(
                self.manager if action_id == "approve" else thread.root.user, card, action_id
            )
        await self.until(lambda: thread.waiting_card is not card, "the card to be settled")

    async def until(self, is_so: Callable[[], object], what: str) -> None:
        began = time.monotonic()
        while not is_so():
            self.product.check_alive()
            last_activity = max([began, *(call.at for call in self.slack.calls_to("chat.appendStream")[-1:])])
            if time.monotonic() - last_activity > _PATIENCE_SECONDS:
                raise Stalled(f"The demo gave up waiting for {what}.")
            await asyncio.sleep(_FRAME_SECONDS)

    def hold_the_ending(self) -> Gate:
        """Keeps the next answer from ending, so that even the fastest model can be caught in the middle."""
        return self.slack.hold("chat.stopStream")

    async def until_mid_answer(self, thread: Thread, ending: Gate, characters: int) -> None:
        await self.until(lambda: len(thread.text) >= characters or ending.args, "the answer to get going")
