"""Every table at once, so that these tests cover one that is added later."""

from datetime import UTC, datetime

from sqlalchemy import JSON, Boolean, Enum, LargeBinary, MetaData, NullPool, Text, create_engine, select

from lockstitch.config.installation import stored_url
from lockstitch.db.columns import StorableText, UtcDateTime
from lockstitch.db.tables import METADATA

ID = 70
SECRET = "a stored secret"


def fill(tx, cipher):
    """One row in each table, with a value in each column that can have one."""
    filled = set()
    for table in METADATA.sorted_tables:
        known = [
            column for column in table.c if all(key.column.table in filled for key in column.foreign_keys)
        ]
        tx.execute(table.insert().values({column.name: _value(column, cipher) for column in known}))
        filled.add(table)


def _value(column, cipher):
    match column.type:
        case Enum():
            return list(column.type.enum_class)[-1]
        case StorableText() | Text():
            return cipher.seal(SECRET) if column.name.startswith("sealed_") else 'Grüße, "walrus"\n\u2028😀'
        case UtcDateTime():
            return datetime(2020, 2, 29, 23, 59, 59, 999_999, UTC)
        case JSON():
            return {"z": [None, 1.5, "é"], "a": 2**62}
        case LargeBinary():
            return bytes(range(256))
        case Boolean():
            return True
    return ID


def contents(environment):
    with create_engine(stored_url(environment), poolclass=NullPool).connect() as connection:
        return {
            name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in METADATA.tables.items()
        }


def cells(environment):
    """Each column's name with each of its values, as text. SQLite's search indexes are among them."""
    with create_engine(stored_url(environment), poolclass=NullPool).connect() as connection:
        (found := MetaData()).reflect(connection)
        return [
            (f"{table.name}.{name}", str(value))
            for table in found.tables.values()
            for row in connection.execute(select(table)).mappings()
            for name, value in row.items()
        ]


def places_of(environment, *texts):
    return {place for place, value in cells(environment) if any(text in value for text in texts)}
