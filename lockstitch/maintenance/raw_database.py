"""An installation's database as it stands, whichever release made it. Nothing is created or migrated."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import JSON, URL, Connection, DateTime, MetaData, Table, event
from sqlalchemy.exc import DBAPIError

from lockstitch.config.environment import Environment
from lockstitch.config.installation import database_place
from lockstitch.db.cipher import KEY_FILE, Cipher, key_in
from lockstitch.db.columns import UtcDateTime
from lockstitch.db.tables import METADATA
from lockstitch.errors import LockstitchError
from lockstitch.text import one_line


def stored_cipher(environment: Environment) -> Cipher:
    if not (environment.encryption_key or (environment.home / KEY_FILE).exists()):
        raise LockstitchError(
            f"The encryption key is missing. Put it at {environment.home / KEY_FILE}, "
            "or set LOCKSTITCH_ENCRYPTION_KEY to it."
        )
    return Cipher(environment.encryption_key or key_in(environment.home))


def stored_tables(connection: Connection) -> list[Table]:
    """Ours, parents first. Search indexes are left out, and so is whatever else shares the database."""
    found = MetaData()

    @event.listens_for(found, "column_reflect")
    def use_our_types(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
        if isinstance(column["type"], DateTime):
            column["type"] = UtcDateTime()
        elif isinstance(column["type"], JSON):
            column["type"] = JSON(none_as_null=True)

    found.reflect(connection)
    return [
        table
        for table in found.sorted_tables
        if table.name in METADATA.tables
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
