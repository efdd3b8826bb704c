"""The replies that a script can give."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from slacksim.serving import Json


@dataclass(frozen=True)
class Call:
    """A tool call. Arguments given as a string are sent as they are, valid JSON or not."""

    name: str
    arguments: Json | str
    id: str | None = None

    @property
    def arguments_json(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Say:
    text: str = ""
    _: KW_ONLY
    calls: Sequence[Call] = ()
    thinking: str = ""
    chunk_size: int = 12
    delay: float = 0.0  # Seconds before each chunk.
    hold_after: int | None = None  # After this many characters, wait for `gate`, or for ever.
    gate: asyncio.Event | None = None
    break_after: int | None = None  # After this many characters, end with no finish reason.
    finish: Literal["length", "content_filter", "refusal"] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0  # Of the input.
    cache_written_tokens: int = 0
    cost: float | None = None
    sources: Sequence[tuple[str, str]] = ()  # Titles and URLs, cited if the request allows a web search.
    searches: int | None = None  # By default one, if there are sources.
    search_query: str = "scripted query"

    @property
    def breaks(self) -> bool:
        return self.break_after is not None

    @property
    def sent_text(self) -> str:
        return self.text[: self.break_after]

    def split(self, text: str) -> list[str]:
        return [text[start : start + self.chunk_size] for start in range(0, len(text), self.chunk_size)]

    async def chunks(self) -> AsyncIterator[str]:
        """The text, at the scripted pace."""
        text = self.sent_text
        before_hold = text[: self.hold_after]
        if not text:
            await asyncio.sleep(self.delay)
        for chunk in self.split(before_hold):
            await asyncio.sleep(self.delay)
            yield chunk
        if self.hold_after is not None:
            await (self.gate or asyncio.Event()).wait()
        for chunk in self.split(text[len(before_hold) :]):
            await asyncio.sleep(self.delay)
            yield chunk


@dataclass(frozen=True)
class Stream:
    """Events that are sent as they are, for a server that strays from the usual form."""

    events: Sequence[Json | str]


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = ""
    _: KW_ONLY
    retry_after: float | None = None
    code: str | None = None
    body: Json | str | None = None  # In place of the provider's usual shape.
