"""Wakes whoever shows something live, such as an open chat, when a commit may have changed it.

A wake names topics (a conversation, a web channel or a person) and holds no content: the watcher reads SQL
again. Writers say nothing, so they cannot forget. `Recorder` works the topics out from the rows that a
transaction loaded and the tables that it wrote, and if it cannot tell, it wakes everyone.

A wake travels in one of three ways:

- Within a process, straight after the commit.
- On PostgreSQL, by a NOTIFY that is part of the transaction. Each process has one listener.
- On SQLite, each process polls `PRAGMA data_version`, which says only that another process has written.
"""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from sqlalchemy import URL, Engine, event, func, select
from sqlalchemy.orm import Session

from lockstitch.db.columns import Base

log = logging.getLogger(__name__)

EVERYTHING = "*"
# What a conversation's page is drawn from. The tables of its files and costs change only along with these.
SHOWN_TABLES = frozenset(
    {"conversations", "messages", "answers", "steps", "tool_calls", "requests", "notices", "runs"}
)

_NOTIFY_CHANNEL = "lockstitch_changes"
_MOST_TOPICS = 100  # A NOTIFY holds 8,000 bytes.
_MOST_REMEMBERED = 10_000
_POLL_SECONDS = 0.1
_UNHURRIED_SECONDS = 2.0
_RECONNECT_SECONDS = 1.0
_LINGER_SECONDS = 30
# So that a listener learns of a connection that died without a word.
_KEEPALIVES: dict[str, Any] = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}


def conversation_topic(conversation_id: int) -> str:
    return f"conversation:{conversation_id}"


def channel_topic(channel_id: int | str) -> str:
    """It is woken by the channel's conversations too."""
    return f"channel:{channel_id}"


def person_topic(person_id: int) -> str:
    """It is woken when the person may have lost their access."""
    return f"person:{person_id}"


def wake_only(conversation_id: int, *, and_its_channel: bool = True) -> None:
    """Say which conversation the running transaction changes. This only ever spares needless wakes."""
    if recorder := _recorder.get(None):
        recorder.conversations.add(conversation_id)
        recorder.wakes_channels = and_its_channel


class Watch:
    """Collects the wakes for some topics, so that none is missed between one `wait` and the next."""

    def __init__(self, topics: Collection[str]) -> None:
        self._topics = {EVERYTHING, *topics}
        self._changed: set[str] = set()
        self._has_changed = asyncio.Event()
        # If False, another process's writes to SQLite, which may concern anyone, wake it only now and then.
        self.is_urgent = True

    def add(self, topics: Iterable[str]) -> None:
        """Watch these too. A new one counts as changed, as a wake for it may just have passed."""
        added = set(topics) - self._topics
        self._topics |= added
        self.wake(added)

    def wake(self, topics: Iterable[str]) -> None:
        if ours := self._topics.intersection(topics):
            self._changed |= ours
            self._has_changed.set()

    async def wait(self, seconds: float, unless: asyncio.Event | None = None) -> set[str]:
        """Return the topics that have changed: none if the time ran out, or once `unless` is set."""
        waits = [asyncio.create_task(each.wait()) for each in (self._has_changed, unless) if each]
        try:
            await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in waits:
                each.cancel()
        if unless and unless.is_set():
            return set()
        changed, self._changed = self._changed, set()
        self._has_changed.clear()
        return changed


class Changes:
    """The watches of one process. It listens to other processes only while it has any."""

    def __init__(self, url: URL, name: str, data_version: Callable[[], Awaitable[object]]) -> None:
        self._url = url
        self._name = name
        self._data_version = data_version
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self._sender = secrets.token_hex(8)
        self._watches: set[Watch] = set()
        self._listener: asyncio.Task[None] | None = None
        self._topics_by_conversation: dict[int, tuple[str, ...]] = {}

    @contextmanager
    def watch(self, *topics: str) -> Iterator[Watch]:
        """Enter this before the first read."""
        self._watches.add(watch := Watch(topics))
        if not self._listener or self._listener.done():
            self._listener = asyncio.create_task(self._poll() if self._is_sqlite else self._listen())
        try:
            yield watch
        finally:
            self._watches.remove(watch)

    def wake(self, topics: Collection[str]) -> None:
        for watch in self._watches:
            watch.wake(topics)

    def close(self) -> None:
        if self._listener:
            self._listener.cancel()

    @contextmanager
    def recording(self, tx: Session) -> Iterator[set[str]]:
        """Surround a transaction's work. The set is filled at the end, for `wake` once it has committed."""
        _recorder.set(recorder := Recorder(self._topics_by_conversation))
        yield (topics := set[str]())
        tx.flush()
        topics |= recorder.topics(tx)
        if topics and not self._is_sqlite:
            named = topics if len(topics) <= _MOST_TOPICS else [EVERYTHING]
            tx.execute(select(func.pg_notify(_NOTIFY_CHANNEL, " ".join([self._sender, *named]))))

    async def _poll(self) -> None:
        # For each watch, the version that it was last woken for, and when.
        seen: dict[Watch, tuple[object, float]] = {}
        version = None
        while self._watches:
            with suppress(Exception):  # A watcher meets the same trouble at its next read.
                before, version, moment = version, await self._data_version(), time.monotonic()
                seen = {watch: seen.get(watch, (before, -math.inf)) for watch in self._watches}
                for watch, (last, woken_at) in seen.items():
                    if version != last and (watch.is_urgent or moment - woken_at >= _UNHURRIED_SECONDS):
                        seen[watch] = version, moment
                        watch.wake([EVERYTHING])
            await asyncio.sleep(_POLL_SECONDS)

    async def _listen(self) -> None:
        import psycopg  # Not at start, and never with SQLite.

        address = self._url.set(drivername="postgresql").render_as_string(hide_password=False)
        while self._watches:
            try:
                async with await psycopg.AsyncConnection.connect(
                    address, autocommit=True, connect_timeout=5, application_name=self._name, **_KEEPALIVES
                ) as connection:
                    await connection.execute(f"listen {_NOTIFY_CHANNEL}")
                    self.wake([EVERYTHING])  # Nothing was heard until now.
                    while self._watches:
                        async for notification in connection.notifies(timeout=_LINGER_SECONDS):
                            sender, _, topics = notification.payload.partition(" ")
                            if sender != self._sender:
                                self.wake(topics.split())
            except psycopg.Error as error:
                log.debug("Lost the connection that listens for changes: %s", type(error).__name__)
                await asyncio.sleep(_RECONNECT_SECONDS)


class Recorder:
    """Notes what one transaction touches. It knows tables by name, as their classes lie in higher layers."""

    def __init__(self, topics_by_conversation: dict[int, tuple[str, ...]]) -> None:
        # Shared by the process, so that a transaction need not read a conversation to learn where it is.
        self._known = topics_by_conversation
        self._channels: set[str] = set()
        self._people: set[str] = set()
        self._written: set[str] = set()
        self.conversations: set[int] = set()
        self.wakes_channels = True

    def note_row(self, row: Base) -> None:
        fields = vars(row)  # Unlike an attribute, this loads nothing.
        match row.__tablename__, fields:
            case "conversations", {"id": number, "surface": surface, "origin": origin, "channel": channel}:
                self.conversations.add(number)
                self._remember(number, surface, origin, channel)
            case "web_channels", {"id": number}:
                self._channels.add(channel_topic(number))
            case "people", {"id": number}:
                self._people.add(person_topic(number))
            case _, {"conversation_id": int(number)}:
                self.conversations.add(number)

    def note_write(self, table: str, *, is_insert: bool) -> None:
        if not (is_insert and table in ("people", "tokens")):
            self._written.add(table)

    def topics(self, tx: Session) -> set[str]:
        written = self._written
        if not written:
            return set()
        is_unexplained = bool(written & SHOWN_TABLES and not self.conversations)
        if is_unexplained or "tokens" in written or ("people" in written and not self._people):
            return {EVERYTHING}
        found = self._channels | (self._people if "people" in written else set())
        for number in self.conversations:
            found.update(self._topics_of(tx, number)[: None if self.wakes_channels else 1])
        return found

    def _topics_of(self, tx: Session, number: int) -> tuple[str, ...]:
        if (known := self._known.get(number)) is not None:
            return known
        columns = Base.metadata.tables["conversations"].c
        place = select(columns.surface, columns.origin, columns.channel).where(columns.id == number)
        found = tx.execute(place).first()
        return self._remember(number, *found) if found else (conversation_topic(number),)

    def _remember(self, number: int, surface: str, origin: str, channel: str) -> tuple[str, ...]:
        topics: tuple[str, ...] = (conversation_topic(number),)
        if surface == "web_channel":
            topics += (channel_topic(channel.partition(":")[2]),)
        elif (surface, origin) == ("slack", "person"):
            topics = ()  # No page follows it, so an answer in Slack pays for no NOTIFY.
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[number] = topics
        return topics


# Each transaction runs in a context of its own.
_recorder: ContextVar[Recorder] = ContextVar("recorder")


class RecordedSession(Session):
    """The session of a write."""


@event.listens_for(RecordedSession, "loaded_as_persistent")
def _note_loaded(_: Session, row: Base) -> None:
    _recorder.get().note_row(row)


@event.listens_for(RecordedSession, "after_flush")
def _note_flushed(tx: Session, _: object) -> None:
    for row in (*tx.new, *tx.dirty):
        _recorder.get().note_row(row)


def record_statements(engine: Engine) -> None:
    """Tell the running transaction's recorder of each statement that changed rows, however it was built."""

    @event.listens_for(engine, "after_cursor_execute")
    def note(_: object, cursor: Any, __: object, ___: object, context: Any, ____: object) -> None:
        # SQLite counts the rows of a statement with RETURNING only as they are fetched.
        if context.is_crud and (cursor.rowcount or cursor.description) and (recorder := _recorder.get(None)):
            recorder.note_write(context.compiled.statement.table.name, is_insert=context.isinsert)
