"""The backup file, and what goes wrong with it."""

import asyncio
import gzip
import json
import random
import resource
import signal
import stat
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from cryptography.fernet import Fernet
from sqlalchemy import delete, select, text

from cli.maintenance import backups
from cli.run_lock import lock_home
from lockstitch.config.environment import Environment
from lockstitch.config.installation import open_database
from lockstitch.conversations.models import Message
from lockstitch.db.full_text import INDEXED_TABLES, best_matches
from lockstitch.db.tables import METADATA
from lockstitch.errors import LockstitchError
from lockstitch.features.memory.models import Note
from lockstitch.identity.models import Person
from lockstitch.maintenance import backup as backup_module
from lockstitch.maintenance.backup import back_up
from lockstitch.maintenance.restore import check_backup
from tests.support.all_tables import ID, contents
from tests.support.storage import deliver

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def saved(filled, tmp_path):
    back_up(filled, path := tmp_path / "saved.backup")
    return path


def restore(environment, path, *, replace=False):
    return asyncio.to_thread(backups.restore, environment, path, replace=replace, is_moving=True)


def elsewhere(environment, database_url=None):
    key = (environment.home / "encryption.key").read_text()
    return Environment(environment.home.with_name("new"), database_url=database_url, encryption_key=key)


async def change(environment, work):
    with closing(await open_database(environment)) as database:
        return await database.write(work)


def rewritten(path, edit):
    lines = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    return gzip.compress("".join(json.dumps(line) + "\n" for line in edit(lines)).encode())


@pytest.mark.parametrize("into", ["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
async def test_every_table_comes_back_as_it_was_with_its_search_and_its_ids(filled, saved, into, postgres):
    new = elsewhere(filled, postgres.new_database() if into == "postgresql" else None)

    await restore(new, saved)

    assert contents(new) == contents(filled)
    assert all(contents(new).values())
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600

    def use(tx):
        tx.add(person := Person(workspace_id=1, name="next"))
        tx.flush()
        found = [best_matches(tx, select(METADATA.tables[name].c.id), "walrus", 5) for name in INDEXED_TABLES]
        return person.id, list(map(list, found))

    assert await change(new, use) == (ID + 1, [[ID]] * len(INDEXED_TABLES))
    with pytest.raises(Exception, match=r"(?i)foreign key"):
        await change(new, lambda tx: tx.execute(delete(Person)))


@pytest.mark.full
@on_sqlite
async def test_the_id_of_a_deleted_note_is_not_given_out_again_after_a_move(filled, tmp_path, postgres):
    await change(filled, lambda tx: tx.execute(delete(Note)))
    back_up(filled, tmp_path / "saved")

    await restore(new := elsewhere(filled, postgres.new_database()), tmp_path / "saved")

    assert await change(new, lambda tx: tx.scalar(text("select nextval('notes_id_seq')"))) == ID + 1


@pytest.mark.full
async def test_what_is_written_during_a_backup_is_neither_held_up_nor_in_it(
    database, database_url, tmp_path, monkeypatch
):
    environment, loop, threads = (
        Environment(tmp_path, database_url=database_url),
        asyncio.get_running_loop(),
        [],
    )
    await database.write(deliver, "1.0")
    before = contents(environment)

    def write_between_tables(_):
        threads.append(ts := f"{len(threads) + 2}.0")
        asyncio.run_coroutine_threadsafe(database.write(deliver, ts, thread=ts, user=f"U{ts}"), loop).result(
            60
        )

    monkeypatch.setattr(backup_module, "fault_point", write_between_tables)
    await asyncio.to_thread(back_up, environment, tmp_path / "saved")

    await restore(new := replace(elsewhere(environment), home=tmp_path / "new"), tmp_path / "saved")
    assert contents(new) == before
    assert len(contents(environment)[Message.__tablename__]) == len(METADATA.tables) + 1


async def test_nothing_is_overwritten_unasked_or_while_in_use(filled, saved):
    await change(filled, lambda tx: tx.add(Person(workspace_id=1, name="since")))
    since, file = contents(filled), saved.read_bytes()

    with pytest.raises(LockstitchError, match="exists"):
        back_up(filled, saved)
    with pytest.raises(LockstitchError, match="not a file that a backup may replace"):
        back_up(filled, filled.home / "encryption.key", replace=True)
    with pytest.raises(LockstitchError, match="Add --replace"):
        await restore(filled, saved)
    with lock_home(filled.home), pytest.raises(LockstitchError, match="Another `lockstitch run`"):
        await restore(filled, saved, replace=True)
    with closing(await open_database(filled)), pytest.raises(LockstitchError, match="Stop all of its"):
        await restore(filled, saved, replace=True)

    assert (contents(filled), saved.read_bytes()) == (since, file)


@pytest.mark.full
@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_a_connection_that_is_just_closing_does_not_stop_a_restore(filled, saved, monkeypatch):
    before, leaving = contents(filled), await open_database(filled)
    await leaving.write(lambda tx: tx.add(Person(workspace_id=1, name="since")))

    def close_and_wait(seconds):
        leaving.close()
        time.sleep(seconds)

    monkeypatch.setattr("lockstitch.maintenance.restore.time", SimpleNamespace(sleep=close_and_wait))
    await restore(filled, saved, replace=True)

    assert contents(filled) == before


async def test_a_database_of_a_newer_release_can_be_replaced_to_go_back(filled, saved):
    before = contents(filled)
    await change(filled, lambda tx: tx.execute(text("update alembic_version set version_num = '9999'")))
    with pytest.raises(LockstitchError, match="newer Lockstitch"):
        back_up(filled, saved, replace=True)

    await restore(filled, saved, replace=True)

    await change(filled, lambda tx: None)
    assert contents(filled) == before


@on_sqlite
async def test_a_ruined_database_file_can_be_replaced(filled, saved):
    before = contents(filled)
    (filled.home / "lockstitch.db").write_bytes(b"ruined" * 1_000)
    (filled.home / "lockstitch.db-wal").write_bytes(b"ruined" * 1_000)

    await restore(filled, saved, replace=True)

    assert contents(filled) == before
    assert stat.S_IMODE((filled.home / "lockstitch.db").stat().st_mode) == 0o600
    assert list(filled.home.glob(".*")) == []


@pytest.mark.full
async def test_a_backup_that_cannot_be_used_says_why_and_changes_nothing(filled, saved, tmp_path):
    before, whole, bad = contents(filled), saved.read_bytes(), tmp_path / "bad"
    orphan = lambda line: [ID + 1, *line[1:]] if isinstance(line, list) and "Lockstitch" not in line else line  # noqa: E731
    cases = [
        (b"", "is no backup"),
        (gzip.compress(b"Dear diary"), "is no backup"),
        (whole[: len(whole) // 2], "ends too soon"),
        (whole[:-1], "ends too soon"),
        (rewritten(saved, lambda lines: lines[:-1]), "ends too soon"),
        (rewritten(saved, lambda lines: [lines[0] | {"revision": "9999"}, *lines[1:]]), "newer Lockstitch"),
        (rewritten(saved, lambda lines: [lines[0] | {"format": 2, "taken_at": 0}]), "newer Lockstitch"),
        (rewritten(saved, lambda lines: [*lines[:-3], lines[-1]]), "lacks the table"),
        (rewritten(saved, lambda lines: map(orphan, lines)), "cannot be written"),
    ]
    for data, why in cases:
        bad.write_bytes(data)
        with pytest.raises(LockstitchError, match=f"{why}.* Nothing was restored"):
            await restore(filled, bad, replace=True)
    with pytest.raises(LockstitchError, match="No such file"):
        await restore(filled, tmp_path / "missing", replace=True)
    wrong_key = replace(filled, encryption_key=Fernet.generate_key().decode())
    with pytest.raises(LockstitchError, match="another encryption key"):
        await restore(wrong_key, saved, replace=True)
    with pytest.raises(LockstitchError, match="another key"):
        back_up(wrong_key, tmp_path / "unmade")
    with pytest.raises(LockstitchError, match="key is missing"):
        await restore(replace(filled, home=tmp_path / "unmade"), saved)

    assert contents(filled) == before
    assert not (tmp_path / "unmade").exists()


@on_sqlite
def test_any_changed_byte_is_noticed(filled, saved):
    whole, chance = saved.read_bytes(), random.Random(1)
    for _ in range(100):
        # The first ten bytes are gzip's own, and mostly mean nothing.
        (spoilt := bytearray(whole))[chance.randrange(10, len(whole))] ^= 0xFF
        saved.write_bytes(spoilt)
        try:
            check_backup(filled, saved)
        except LockstitchError as error:
            assert "damaged" in str(error) or "newer Lockstitch" in str(error)
        else:  # It was a code that the compressed stream never uses.
            assert gzip.decompress(spoilt) == gzip.decompress(whole)


def command(environment, *arguments, largest_file=resource.RLIM_INFINITY, fault=""):
    variables = {"LOCKSTITCH_HOME": str(environment.home), "DATABASE_URL": environment.database_url or ""}
    return subprocess.run(
        [sys.executable, "-B", "-m", "cli", *map(str, arguments)],
        env=variables | {"LOCKSTITCH_FAULT": fault},
        cwd=environment.home,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file)),
        capture_output=True,
        text=True,
    )


@pytest.mark.full
@on_sqlite
async def test_a_disk_that_takes_no_more_leaves_the_last_backup_and_the_database(filled, saved):
    noise = random.Random(1).randbytes(300_000)
    await change(filled, lambda tx: tx.execute(METADATA.tables["files"].update().values(data=noise)))
    before, file = contents(filled), saved.read_bytes()

    backing_up = command(filled, "backup", saved, "--replace", largest_file=100_000)
    restoring = command(filled, "restore", saved, "--replace", "--moving", largest_file=100_000)

    assert backing_up.stderr == f"Error: {saved} cannot be written: File too large. No backup was made.\n"
    assert "cannot be written: disk I/O error" in restoring.stderr
    assert restoring.stderr.endswith("Nothing was restored.\n")
    assert (contents(filled), saved.read_bytes()) == (before, file)
    assert list(saved.parent.rglob("*.partial*")) == []


@pytest.mark.full
async def test_a_kill_halfway_leaves_the_last_backup_and_the_database(filled, saved):
    then = contents(filled)
    await change(filled, lambda tx: tx.add(Person(workspace_id=1, name="since")))
    since, file = contents(filled), saved.read_bytes()

    assert command(filled, "backup", saved, "--replace", fault="mid_backup").returncode == -signal.SIGKILL
    assert command(filled, "restore", saved, "--replace", fault="mid_restore").returncode == -signal.SIGKILL

    assert (contents(filled), saved.read_bytes()) == (since, file)
    await restore(filled, saved, replace=True)
    assert contents(filled) == then
    assert list(filled.home.glob(".*")) == []
