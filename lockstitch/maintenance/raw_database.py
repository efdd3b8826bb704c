"""An installation's database as it stands, whichever release made it. Nothing is created or migrated."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, Table
from sqlalchemy.exc import DBAPIError

from lockstitch.config.environment import Environment
from lockstitch.config.installation import database_place
from lockstitch.db.cipher import KEY_FILE, Cipher, key_in
from lockstitch.db.installed_tables import reflect, stored_versions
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
