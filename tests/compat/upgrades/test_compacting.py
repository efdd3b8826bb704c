"""The rewrite of an earlier release's SQLite file loses nothing, whatever happens to it."""

import asyncio
import shutil
import signal
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from lockstitch.config.environment import Environment
from lockstitch.config.installation import open_database
from lockstitch.db.free_space import make_shrinkable

pytestmark = pytest.mark.full

# No file of this process can pass a megabyte, so its rewrite is cut off within the journal.
CUT_OFF = """
import resource, signal, sys
from sqlalchemy import create_engine
from lockstitch.db.free_space import make_shrinkable

engine = create_engine(f"sqlite:///{sys.argv[1]}", connect_args={"isolation_level": None})
with engine.connect() as connection:
    connection.exec_driver_sql("pragma temp_store = memory")
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
make_shrinkable(engine)
"""


@pytest.fixture
async def path(tmp_path):
    with tarfile.open(Path(__file__).with_name("0.4.0") / "home.tar.xz") as home:
        home.extractall(tmp_path, filter="data")
    (await open_database(Environment(home=tmp_path))).close()
    with closing(sqlite3.connect(tmp_path / "lockstitch.db")) as connection:
        connection.executescript("create table bulk as select randomblob(5000000) as data")
    return tmp_path / "lockstitch.db"


def state(path):
    """Whether it can shrink, and all that it holds."""
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("pragma integrity_check").fetchall() == [("ok",)]
        tables = connection.execute("select name from sqlite_master where type = 'table'").fetchall()
        rows = {name: connection.execute(f"select * from {name}").fetchall() for (name,) in tables}
        return bool(connection.execute("pragma auto_vacuum").fetchone()[0]), rows


async def compact(path):
    with closing(await open_database(Environment(home=path.parent))) as database:
        make_shrinkable(database.engine)


@pytest.mark.parametrize(
    ("handler", "status"), [("SIG_DFL", -signal.SIGXFSZ), ("SIG_IGN", 0)], ids=["killed", "a write fails"]
)
async def test_one_that_is_cut_off_changes_nothing_and_is_made_again(path, handler, status):
    _, rows = state(path)
    child = await asyncio.create_subprocess_exec(sys.executable, "-B", "-c", CUT_OFF, path, handler)

    assert await child.wait() == status
    if status:
        assert path.with_suffix(".db-wal").stat().st_size == 2**20
    assert state(path) == (False, rows)
    await compact(path)
    assert state(path) == (True, rows)


async def test_it_does_not_begin_without_room(path, monkeypatch, caplog):
    usage = shutil.disk_usage(path)._replace(free=path.stat().st_size)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    await compact(path)

    assert not state(path)[0]
    assert "MB of free disk space" in caplog.text


async def test_a_command_leaves_the_file_alone_and_another_connection_goes_on_after_the_rewrite(path):
    with closing(sqlite3.connect(path)) as other:
        assert other.execute("pragma auto_vacuum").fetchone() == (0,)
        await compact(path)
        other.executescript("delete from bulk; insert into bulk values ('Later.')")

    can_shrink, rows = state(path)
    assert (can_shrink, rows["bulk"]) == (True, [("Later.",)])
