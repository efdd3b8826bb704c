"""An installation's database as it stands, whichever release made it: its tables and their id counters.

The counters are PostgreSQL's sequences and SQLite's AUTOINCREMENT.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Table, column, delete, func, insert, inspect, select, table, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from lockstitch.config.environment import Environment
from lockstitch.config.installation import database_place
from lockstitch.db.cipher import KEY_FILE, Cipher, key_in
from lockstitch.db.columns import Base
from lockstitch.db.installed_tables import reflect, stored_versions
from lockstitch.db.tables import METADATA
from lockstitch.errors import LockstitchError
from lockstitch.text import one_line

_IDS_SKIPPED = 100_000
_SQLITE = table("sqlite_sequence", column("name"), column("seq"))


def may_exist(url: URL) -> bool:
    """Whether there can be a database to read. Connecting would make a SQLite file that is missing."""
    return url.get_backend_name() != "sqlite" or Path(str(url.database)).exists()


def stored_cipher(environment: Environment) -> Cipher:
    if not (environment.encryption_key or (environment.home / KEY_FILE).exists()):
        raise LockstitchError(
            f"The encryption key is missing. Put it at {environment.home / KEY_FILE}, "
            "or set LOCKSTITCH_ENCRYPTION_KEY to it."
        )
    return Cipher(environment.encryption_key or key_in(environment.home))


def stored_tables(connection: Connection) -> list[Table]:
    """Our tables and installed features', without search indexes or whatever else shares the database."""
    known = {*METADATA.tables, *(name for feature in stored_versions(connection) for name in feature.tables)}
    return [
        table
        for table in reflect(connection)
        if table.name in known
        # An older release's table, which a migration has yet to drop.
        or any(key.name == f"fk_{table.name}_workspace_id" for key in table.foreign_key_constraints)
    ]


@contextmanager
def explaining_failure(url: URL, what: str) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        # PostgreSQL's further lines quote the row.
        cause = one_line(str(getattr(error, "orig", error)).partition("\n")[0], 300).rstrip(".")
        raise LockstitchError(f"The database at {database_place(url)} cannot be {what}: {cause}.") from None


def last_id(connection: Connection, counted: Table) -> int | None:
    """The last id that a table has given out, or None if its ids are not counted."""
    if (ids := counted.autoincrement_column) is None:
        return None
    given = None
    if connection.dialect.name != "sqlite":
        sequence = func.pg_get_serial_sequence(counted.name, ids.name)
        given = connection.scalar(select(func.pg_sequence_last_value(sequence)))
    elif inspect(connection).has_table(_SQLITE.name):
        given = connection.scalar(select(_SQLITE.c.seq).where(_SQLITE.c.name == counted.name))
    return int(max(given or 0, connection.scalar(select(func.max(ids))) or 0))


def count_on_from(connection: Connection, counted: Table, last: int) -> None:
    if (ids := counted.autoincrement_column) is None or not last:
        return
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.setval(func.pg_get_serial_sequence(counted.name, ids.name), last)))
    elif connection.scalar(
        text("select sql like '%autoincrement%' from sqlite_master where name = :name"),
        {"name": counted.name},
    ):
        connection.execute(delete(_SQLITE).where(_SQLITE.c.name == counted.name))
        connection.execute(insert(_SQLITE).values(name=counted.name, seq=last))


def skip_ids(tx: Session, model: type[Base]) -> None:
    """After a restore, passes over every id that may have been given out since the backup."""
    counted, connection = model.metadata.tables[model.__tablename__], tx.connection()
    count_on_from(connection, counted, (last_id(connection, counted) or 0) + _IDS_SKIPPED)
