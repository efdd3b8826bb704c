"""A volume's limit covers its tables and their trash, and the space of deleted data is given back."""

import random
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from alembic import command
from sqlalchemy import Text, cast, delete, select, update

from lockstitch.config.environment import Environment
from lockstitch.config.installation import open_database
from lockstitch.config.settings import Settings
from lockstitch.db.columns import now
from lockstitch.db.free_space import make_shrinkable
from lockstitch.db.migrate import alembic_config
from lockstitch.errors import LockstitchError
from lockstitch.maintenance.retention import tidy_up
from lockstitch.storage.tables import querying, store
from lockstitch.storage.tables.csv_writing import export_csv
from lockstitch.storage.tables.models import DataRow, Removal, RemovedRow
from lockstitch.storage.tables.store import tables_and_trash
from lockstitch.storage.volumes.files import within_quota, write_file
from lockstitch.storage.volumes.folders import Bundle, store_bundle
from lockstitch.storage.volumes.models import Volume
from tests.unit.storage.tables.conftest import Shelf

SMALL = Settings(volume_bytes=10_000)
EVERY_ROW = [{"field": "id", "op": ">", "value": 0}]


def save_within(tx, table, records, settings=SMALL):
    with within_quota(tx, settings, table.volume_id):
        return store.save(tx, table, records)


def measured(tx):
    return tuple(
        sum(len(cells) + 20 for cells in tx.scalars(select(cast(rows.cells, Text))))
        for rows in (DataRow, RemovedRow)
    )


def test_files_rows_and_trash_share_the_limit(shelf):
    table, long = shelf.table({"text": "text"}), [{"text": "x" * 4_000}]
    volume = shelf.run(lambda tx: tx.get_one(Volume, table.volume_id))
    shelf.run(write_file, SMALL, volume, "a.txt", bytes(4_000))
    shelf.run(save_within, table, long)
    with pytest.raises(LockstitchError, match=r"3\.9 KB of files, 3\.9 KB in tables, and 0 bytes of removed"):
        shelf.run(save_within, table, long)
    with pytest.raises(LockstitchError, match="at most"):
        shelf.run(save_within, table, [{"id": 1, "text": "x" * 8_000}])
    with pytest.raises(LockstitchError, match="at most"):
        shelf.run(write_file, SMALL, volume, "b.txt", bytes(4_000))
    with pytest.raises(LockstitchError, match=r"The table more cannot be imported: .* at most"):
        shelf.run(store_bundle, SMALL, volume, "p", Bundle(rows={"more": b"text\n" + b"x" * 4_000}))
    assert shelf.run(querying.query, table)["rows"] == [{"id": 1, **long[0]}]

    shelf.run(store.remove, table, where=EVERY_ROW, call_id=None)
    with pytest.raises(LockstitchError, match=r"3\.9 KB of removed rows"):
        shelf.run(save_within, table, long)
    shelf.run(lambda tx: tx.execute(update(Removal).values(created_at=now() - timedelta(days=31))))
    shelf.run(store.empty_trash)
    assert shelf.run(save_within, table, long) == [2]


def test_a_volume_that_is_over_its_limit_can_shrink(shelf):
    table = shelf.table({"text": "text"})
    shelf.run(store.save, table, [{"text": "x" * 20_000}])
    assert shelf.run(save_within, table, [{"id": 1, "text": "x" * 15_000}]) == [1]


def churn(shelf, seed):
    chance, table, removals = random.Random(seed), shelf.table({"text": "text", "n": "number"}), []
    for _ in range(30):
        ids = [row["id"] for row in shelf.run(querying.query, table)["rows"]]
        record = {"text": "".join(chance.choices('aя😀"\n', k=chance.randrange(30))), "n": chance.random()}
        match chance.randrange(4):
            case 0 if ids:
                removals.append(shelf.run(store.remove, table, ids=chance.sample(ids, 1), call_id=None))
            case 1 if len(removals) > 1:
                shelf.run(store.revert, removals.pop().id, shelf.person)
            case _:
                changes = [record | {"id": each} for each in chance.choices(ids, k=2)] if ids else []
                shelf.run(store.save, table, [record, *changes])
        yield table


@pytest.mark.parametrize("seed", range(3))
def test_the_counts_are_always_what_is_stored(shelf, seed):
    for table in churn(shelf, seed):
        assert shelf.run(tables_and_trash, table.volume_id) == shelf.run(measured)


def test_an_upgrade_counts_what_an_earlier_release_stored(shelf):
    *_, table = churn(shelf, 0)

    def upgrade(tx):
        connection = tx.connection()
        for name in ("data_tables", "removals"):
            connection.exec_driver_sql(f"alter table {name} drop column byte_count")
        command.stamp(alembic_config(connection), "0021")
        command.upgrade(alembic_config(connection), "0023")

    shelf.run(upgrade)
    assert all(sizes := shelf.run(measured))
    assert shelf.run(tables_and_trash, table.volume_id) == sizes


def test_a_page_or_an_export_that_is_too_long_is_refused_early(shelf, monkeypatch):
    monkeypatch.setattr(querying, "MAX_PAGE_CHARACTERS", 1_000)
    table = shelf.table({"text": "text"})
    shelf.run(store.save, table, [{"text": "x" * 100}] * 20)
    with pytest.raises(LockstitchError, match="Set limit to 5"):
        shelf.run(querying.query, table)
    with pytest.raises(LockstitchError, match="1000 bytes at most"):
        shelf.run(export_csv, table, 1_000)


@pytest.mark.parametrize("is_older", [False, True])
async def test_the_file_shrinks_once_its_data_is_deleted(tmp_path, is_older):
    environment, path = Environment(home=tmp_path), tmp_path / "lockstitch.db"
    with closing(await open_database(environment)) as database:
        shelf = Shelf(database)
        kept, large = shelf.table({"text": "text"}), shelf.table({"text": "text"})
        shelf.run(store.save, kept, [{"text": "Kept."}])
        shelf.run(store.save, large, [{"text": "x" * 30_000}] * 300)
    if is_older:  # Releases up to 0.4.0 made their files so.
        with closing(sqlite3.connect(path)) as older:
            older.executescript("pragma auto_vacuum = none; vacuum")
    assert path.stat().st_size > 9_000_000

    with closing(await open_database(environment)) as database:
        make_shrinkable(database.engine)
        await database.write(lambda tx: tx.execute(delete(Volume).filter_by(id=large.volume_id)))
        await tidy_up(database)
        assert sum(each.stat().st_size for each in tmp_path.glob("lockstitch.db*")) < 2_000_000
        assert (await database.read(querying.query, kept))["rows"] == [{"id": 1, "text": "Kept."}]
