"""Transactions on SQLite or PostgreSQL.

A transaction is a plain function of a session, run whole on a thread. It cannot await, so no lock is ever
held across a network call, and cancelling its caller cannot cut it in half.
"""

import asyncio
import contextvars
import shutil
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, Insert, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from lockstitch.db.cipher import Cipher
from lockstitch.db.columns import Base
from lockstitch.db.full_text import INDEXED_TABLES, forget_erased_words
from lockstitch.errors import DISK_FULL, LockstitchError, database_trouble

P = ParamSpec("P")
T = TypeVar("T")
CommitListener = Callable[[Mapping[str, Any]], Awaitable[object]]

_THREADS = 4
_SCAN_THREADS = 2
# A process that freezes or is cut off in a transaction would otherwise hold its locks for hours.
_LONGEST_PAUSE_MS = 20_000
_ERASES = "erases"
_WAIT_FOR_WRITER_SECONDS = 30
_WAIT_FOR_READERS_MS = 2_000
# A restore looks for it among PostgreSQL's connections.
APPLICATION_NAME = "lockstitch"
_LEAST_FREE_BYTES = 4 * 2**20
_FULL_FOR_SECONDS = 15


def database_url(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise LockstitchError(
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME. Unset it to use SQLite."
        )
    return url.set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, url: URL, cipher: Cipher) -> None:
        self.url = url
        self.cipher = cipher
        is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(url) if is_sqlite else _postgres_engine(url)
        # A read sees one moment. By default PostgreSQL would show each of its queries newer rows.
        snapshot = {"read_only": True} if is_sqlite else {"isolation_level": "REPEATABLE READ"}
        self._read_engine = self.engine.execution_options(**snapshot)
        self._readers = ThreadPoolExecutor(_THREADS, "db-read")
        self._scanners = ThreadPoolExecutor(_SCAN_THREADS, "db-scan")
        # SQLite has one writer; waiting in line here is faster and fairer than its busy handler.
        self._writers = ThreadPoolExecutor(1 if is_sqlite else _THREADS, "db-write")
        self._full_until = 0.0
        self._listeners: list[CommitListener] = []

    def on_commit(self, listener: CommitListener) -> None:
        """Call `listener` with `tx.info` after each write has committed. `write` waits for it."""
        self._listeners.append(listener)

    async def write(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a transaction that may change rows, and then the commit listeners."""
        result, info = await self._run(
            self._writers, self.engine, lambda tx: (work(tx, *args, **kwargs), tx.info)
        )
        for listener in self._listeners:
            await listener(info)
        return result

    async def read(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._readers, self._read_engine, lambda tx: work(tx, *args, **kwargs))

    async def scan(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """A read that grows with people's data. It has its own threads, so no answer queues behind it."""
        return await self._run(self._scanners, self._read_engine, lambda tx: work(tx, *args, **kwargs))

    async def _run(self, threads: ThreadPoolExecutor, engine: Engine, work: Callable[[Session], T]) -> T:
        def transact() -> T:
            with Session(engine, expire_on_commit=False) as tx, tx.begin():
                result = work(tx)
                if erases := _ERASES in tx.info and engine.dialect.name == "sqlite":
                    forget_erased_words(tx, tx.info[_ERASES])
            if erases:
                _empty_journal(engine)
            return result

        context = contextvars.copy_context()  # So that what it logs names its workflow.
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, context.run, transact)
        except Exception as error:
            if database_trouble(error) == DISK_FULL:
                self._full_until = time.monotonic() + _FULL_FOR_SECONDS
            raise

    def is_full(self) -> bool:
        """A server's disk cannot be seen, so a write that it lately refused has to tell."""
        path = self.url.database if self.engine.dialect.name == "sqlite" else None
        return (
            shutil.disk_usage(path).free < _LEAST_FREE_BYTES if path else time.monotonic() < self._full_until
        )

    def close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        self._scanners.shutdown()
        self.engine.dispose()


def leave_no_trace(tx: Session, indexed: Collection[str] = INDEXED_TABLES) -> None:
    """Say that this transaction erases text, which SQLite's journal and indexes would otherwise keep.

    `indexed` are the searchable tables that it is erased from, each of which takes time to merge.
    """
    tx.info.setdefault(_ERASES, set()).update(indexed)


def insert_if_absent(tx: Session, table: type[Base], **values: Any) -> None:
    tx.flush()
    tx.connection().execute(_insert_if_absent(tx.get_bind().dialect.name, table), values)


@cache
def _insert_if_absent(dialect: str, table: type[Base]) -> Insert:
    return (sqlite.insert if dialect == "sqlite" else postgresql.insert)(table).on_conflict_do_nothing()


def _empty_journal(engine: Engine) -> None:
    """Every writer waits meanwhile, so a reader as slow as a backup is left for housekeeping to outlast."""
    with closing(engine.raw_connection()) as connection:
        cursor = connection.cursor()
        cursor.execute(f"pragma busy_timeout = {_WAIT_FOR_READERS_MS}")
        try:
            cursor.execute("pragma wal_checkpoint(truncate)")
        finally:
            cursor.execute(f"pragma busy_timeout = {_WAIT_FOR_WRITER_SECONDS * 1_000}")


def _postgres_engine(url: URL) -> Engine:
    engine = create_engine(
        url,
        hide_parameters=True,
        pool_size=2 * _THREADS,
        pool_pre_ping=True,
        connect_args={"connect_timeout": 5, "application_name": APPLICATION_NAME},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute(f"set idle_in_transaction_session_timeout = {_LONGEST_PAUSE_MS}")
        connection.commit()

    return engine


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(
        url, hide_parameters=True, pool_size=_THREADS + 1, connect_args={"timeout": _WAIT_FOR_WRITER_SECONDS}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None
        if not connection.execute("pragma page_count").fetchone()[0]:
            connection.execute("pragma auto_vacuum=incremental")  # Only a new file takes it.
        for pragma in ("journal_mode=wal", "synchronous=full", "foreign_keys=on", "secure_delete=on"):
            connection.execute(f"pragma {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # SQLite ignores FOR UPDATE, so a writer takes the whole lock before it reads.
        read_only = connection.get_execution_options().get("read_only")
        connection.connection.cursor().execute("begin" if read_only else "begin immediate")

    return engine
