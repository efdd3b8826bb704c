"""Moves every encrypted value to the first key. At each instant, the keys together open them all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Column, String, select, tuple_, update
from sqlalchemy.orm import Session

from lockstitch.db.cipher import KEY_FILE, Cipher
from lockstitch.db.columns import StorableText
from lockstitch.db.database import Database, leave_no_trace
from lockstitch.db.installed_tables import installed_tables
from lockstitch.db.tables import METADATA
from lockstitch.errors import LockstitchError
from lockstitch.faults import fault_point
from lockstitch.identity.models import Workspace
from lockstitch.identity.sign_in import cookie_name
from lockstitch.maintenance.atomic_files import draft_of

SEALED_PREFIX = "sealed_"
_ROWS_AT_ONCE = 200


def sealed_columns(tx: Session) -> list[Column[Any]]:
    """The encrypted columns.

    The key check comes last, so that a start without the old key is refused while anything needs it.
    """
    columns = [
        column
        for table in [*METADATA.tables.values(), *installed_tables(tx.connection())]
        for column in table.columns
        if column.name.startswith(SEALED_PREFIX) and isinstance(column.type, StorableText | String)
    ]
    return sorted(columns, key=lambda column: column.name == "sealed_key_check")


async def reseal(database: Database) -> int:
    """Encrypts with the first key whatever has another. Returns how many values it changed."""
    newest, changed = Cipher(database.cipher.keys()[0]), 0
    await database.write(_fix_cookie_names)
    for column in await database.read(sealed_columns):
        after: Sequence[Any] | None = None
        while rows := await database.read(_page, column, after):
            for sealed, *key in rows:
                if not newest.opens(sealed):
                    fresh = newest.seal(database.cipher.unseal(sealed))
                    changed += await database.write(_swap, column, key, sealed, fresh)
                    fault_point("mid_rotation")
            after = rows[-1][1:]
    await database.write(leave_no_trace, ())
    return changed


@contextmanager
def changing_keys(home: Path) -> Iterator[None]:
    """Locks the key file. Of two changes at once, one would drop the key that the other has begun to use."""
    try:
        with FileLock(home / "keys.lock", timeout=0):
            yield
    except Timeout:
        raise LockstitchError("Another `lockstitch keys` command is running.") from None
    except OSError as error:
        raise LockstitchError(f"The keys in {home} cannot be changed: {error.strerror}.") from None


def store_keys(home: Path, keys: Sequence[str]) -> None:
    with draft_of((home / KEY_FILE).resolve(), replace=True) as draft:
        draft.write_text(",".join(keys))


def _fix_cookie_names(tx: Session) -> None:
    for workspace in tx.scalars(select(Workspace).filter_by(cookie_name=None).order_by(Workspace.id)).all():
        workspace.cookie_name = cookie_name(workspace)


def _page(tx: Session, column: Column[Any], after: Sequence[Any] | None) -> Sequence[Sequence[Any]]:
    key = column.table.primary_key
    rows = select(column, *key).where(column != "").order_by(*key).limit(_ROWS_AT_ONCE)
    return tx.execute(rows if after is None else rows.where(tuple_(*key) > tuple(after))).all()


def _swap(tx: Session, column: Column[Any], key: Sequence[Any], old: str, new: str) -> int:
    """Replaces one value, unless a running process has stored another meanwhile."""
    row = update(column.table).where(tuple_(*column.table.primary_key) == tuple(key), column == old)
    return tx.connection().execute(row.values({column: new})).rowcount
