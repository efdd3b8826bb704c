"""Gives the space of deleted data back to the disk. SQLite otherwise keeps its file at its largest size.

PostgreSQL's own autovacuum reuses such space, so nothing is done there.
"""

import logging
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import Engine
from sqlalchemy.orm import Session

from lockstitch.text import size_in_words

log = logging.getLogger(__name__)

# 4 MB, in one transaction, which every other writer waits for.
_PAGES_AT_ONCE = 1_000
_PUT_OFF = "The database could not be compacted (%s). It works as it is, and the next start tries again."


def release_some(tx: Session) -> bool:
    """Gives some free pages back to the disk. Returns False once there are no more."""
    if tx.get_bind().dialect.name != "sqlite":
        return False
    run = tx.connection().exec_driver_sql
    before = run("pragma freelist_count").scalar_one()
    for _ in range(min(before, _PAGES_AT_ONCE)):
        # Python's driver would run only the first step of a longer one.
        run("pragma incremental_vacuum(1)").close()
    return bool(0 < run("pragma freelist_count").scalar_one() < before)


def make_shrinkable(engine: Engine) -> None:
    """Rewrites, once, a file that was made without `auto_vacuum`. It stays usable if that fails.

    Every writer waits meanwhile, so it is for a server's start, and not for a command beside a running one.
    """
    if engine.dialect.name != "sqlite":
        return
    path = Path(str(engine.url.database))
    with closing(engine.raw_connection()) as connection:
        cursor = connection.cursor()
        if cursor.execute("pragma auto_vacuum").fetchone()[0]:
            return
        # SQLite makes a temporary copy, and then writes all of that to its journal.
        if shutil.disk_usage(path).free < (needed := 2 * path.stat().st_size):
            log.warning(_PUT_OFF, f"it needs {size_in_words(needed)} of free disk space")
            return
        log.info("Compacting the database, so that it can shrink. This is done once.")
        try:
            for statement in ("pragma auto_vacuum = incremental", "vacuum"):
                cursor.execute(statement)
        except sqlite3.OperationalError as error:
            log.warning(_PUT_OFF, str(error))
        with suppress(sqlite3.OperationalError):  # The hourly sweep empties the journal too.
            cursor.execute("pragma wal_checkpoint(truncate)")
