"""The counters from which tables take their next id: PostgreSQL's sequences, and SQLite's AUTOINCREMENT."""

from sqlalchemy import Connection, Table, column, delete, func, insert, inspect, select, table, text
from sqlalchemy.orm import Session

from lockstitch.db.columns import Base

_IDS_SKIPPED = 100_000
_SQLITE = table("sqlite_sequence", column("name"), column("seq"))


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
