"""Changes tables: declares and drops them, saves rows all or none, and removes rows to a trash.

Each change locks its table, and keeps the running counts of rows and bytes that a volume's limit is held to.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, delete, func, insert, literal, select, update
from sqlalchemy.orm import Session

from lockstitch.db.columns import now
from lockstitch.db.database import leave_no_trace
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Person
from lockstitch.storage.tables.expressions import Expressions, Where, clauses_of
from lockstitch.storage.tables.models import DataRow, DataTable, Removal, RemovedRow
from lockstitch.storage.tables.schema import (
    MAX_FIELDS,
    MAX_INTEGER,
    MAX_ROW_CHARACTERS,
    MAX_ROWS,
    MAX_TABLES,
    Fields,
    Value,
    by_field,
    check_declaration,
    listed,
    quoted,
    row_id,
    stored_value,
    text_length,
)
from lockstitch.storage.volumes.models import Volume

MAX_RECORDS = 500
_MOST_EXPLAINED = 10
KEPT_FOR = timedelta(days=30)
_IDS_AT_ONCE = 5_000
# A row's ids and its entry in the index.
_ROW_OVERHEAD = 20


def create_table(
    tx: Session, volume: Volume, name: str, fields: Fields, required: Sequence[str] = ()
) -> DataTable:
    """Creates a table, or adds to one that exists. Fields and requirements that are left out stay."""
    check_declaration(name, fields, required)
    lock = select(Volume.id).where(Volume.id == volume.id).with_for_update(key_share=True)
    if tx.scalar(lock) is None:
        raise LockstitchError(f"The place for the table {name} no longer exists.")
    tables = {each.name: each for each in list_tables(tx, volume.id)}
    if name in tables:
        return _extend(current(tx, tables[name], lock=True), fields, required)
    if len(tables) >= MAX_TABLES:
        raise LockstitchError(f"There are {MAX_TABLES} tables here, which is the most. Use one of them.")
    table = DataTable(
        workspace_id=volume.workspace_id,
        volume_id=volume.id,
        name=name,
        fields=dict(fields),
        required=list(dict.fromkeys(required)),
    )
    tx.add(table)
    tx.flush()
    return table


def drop_table(tx: Session, table: DataTable) -> int:
    """Drops a table with its trash, and returns how many rows it had."""
    tx.delete(table := current(tx, table, lock=True))
    leave_no_trace(tx, indexed=())
    return table.row_count


def find_table(tx: Session, volume_id: int, name: str) -> DataTable:
    table = tx.scalar(select(DataTable).filter_by(volume_id=volume_id, name=name))
    if table is None:
        names = listed(each.name for each in list_tables(tx, volume_id))
        others = f"The tables here are {names}." if names else "There are no tables here yet."
        raise LockstitchError(f"There is no table {quoted(name)}. {others}")
    return table


def list_tables(tx: Session, volume_id: int) -> list[DataTable]:
    return sorted(tx.scalars(select(DataTable).filter_by(volume_id=volume_id)), key=lambda table: table.name)


def current(tx: Session, table: DataTable, *, lock: bool = False) -> DataTable:
    """Loads the table afresh, as the caller's copy may come from an earlier transaction."""
    fresh = select(DataTable).filter_by(id=table.id).execution_options(populate_existing=True)
    found = tx.scalar(fresh.with_for_update() if lock else fresh)
    if found is None:
        raise LockstitchError(f"The table {table.name} no longer exists.")
    return found


def _extend(table: DataTable, fields: Fields, required: Sequence[str]) -> DataTable:
    newly_required = [field for field in dict.fromkeys(required) if field not in table.required]
    # Rows in the trash count too, as they may come back.
    if table.last_row_id:
        for field, kind in fields.items():
            if table.fields.get(field, kind) != kind:
                raise LockstitchError(
                    f"{quoted(field)} is {table.fields[field]} in {table.name}, which has held rows, so it "
                    f"cannot become {kind}. Add a field or a table with another name."
                )
        if newly_required:
            raise LockstitchError(
                f"{table.name} has held rows, so {listed(newly_required)} cannot become required. "
                "Declare it as optional."
            )
    if len(merged := {**table.fields, **fields}) > MAX_FIELDS:
        raise LockstitchError(f"{table.name} would have {len(merged)} fields, and the most is {MAX_FIELDS}.")
    table.fields, table.required = merged, [*table.required, *newly_required]
    return table


def save(tx: Session, table: DataTable, records: Sequence[Mapping[str, Any]]) -> list[int]:
    """Saves records and gives their ids. One that has an id changes only the fields that it names."""
    if len(records) > MAX_RECORDS:
        raise LockstitchError(
            f"Nothing was saved. One save takes {MAX_RECORDS} records, not {len(records):,}: use batches."
        )
    table = current(tx, table, lock=True)
    named = _named_rows(tx, table, records)
    size_before = _size_of(named.values())
    added: dict[int, list[Value]] = {}
    ids: list[int] = []
    failures: dict[int, str] = {}
    for position, record in enumerate(records, 1):
        try:
            if not isinstance(record, Mapping):
                raise ValueError(f"must be an object of fields and values, not {quoted(record)}")
            if record.get("id") is None:
                ids.append(table.last_row_id + len(added) + 1)
                added[ids[-1]] = cells_of(table, record)
            else:
                ids.append(_known_id(record["id"], named))
                named[ids[-1]] = cells_of(table, by_field(table.fields, named[ids[-1]]) | dict(record))
        except ValueError as error:
            failures[position] = str(error)
    if failures:
        raise LockstitchError(_explained(table, failures))
    add_rows(tx, table, added)
    if named:
        changes = [{"table_id": table.id, "id": id, "cells": cells} for id, cells in named.items()]
        tx.execute(update(DataRow), changes)
        table.byte_count += _size_of(named.values()) - size_before
    return ids


def cells_of(table: DataTable, record: Mapping[str, Any]) -> list[Value]:
    """Turns a record into cells, or raises a ValueError that names each field at fault."""
    fields, required = table.fields, table.required
    cells, faults = [], []
    if unknown := [field for field in record if field not in fields and field != "id"]:
        faults.append(f"there is no field {listed(unknown, 5)}")
    for field, kind in fields.items():
        value = record.get(field)
        if value is None and field in required:
            faults.append(f"{quoted(field)} is required")
        try:
            cells.append(stored_value(kind, value))
        except ValueError as error:
            faults.append(f"{quoted(field)} {error}")
    if (length := text_length(cells)) > MAX_ROW_CHARACTERS:
        longest = max(fields, key=lambda field: text_length([record.get(field)]))
        faults.append(
            f"{quoted(longest)} brings the row to {length:,} characters; the most is {MAX_ROW_CHARACTERS:,}"
        )
    if faults:
        raise ValueError("; ".join(faults[:_MOST_EXPLAINED]))
    return cells


def add_rows(tx: Session, table: DataTable, rows: Mapping[int, list[Value]]) -> None:
    """Inserts rows. The caller holds the table's lock, and gives ids that it has never used."""
    if not rows:
        return
    _check_room(table, len(rows))
    shared = {"table_id": table.id, "workspace_id": table.workspace_id}
    values = [{**shared, "id": id, "cells": cells} for id, cells in rows.items()]
    tx.connection().execute(insert(DataRow), values)
    table.row_count += len(rows)
    table.byte_count += _size_of(rows.values())
    table.last_row_id = max(table.last_row_id, *rows)


def _check_room(table: DataTable, more: int) -> None:
    if table.row_count + more > MAX_ROWS:
        raise LockstitchError(
            f"{table.name} has {table.row_count:,} rows and no room for {more:,} more, as the most is "
            f"{MAX_ROWS:,}. Remove some first."
        )


def _named_rows(tx: Session, table: DataTable, records: Sequence[object]) -> dict[int, list[Value]]:
    ids = []
    for record in records:
        if isinstance(record, Mapping) and "id" in record:
            with suppress(ValueError):  # It is reported with the record's position.
                ids.append(row_id(record["id"]))
    rows = select(DataRow.id, DataRow.cells).where(DataRow.table_id == table.id, DataRow.id.in_(ids))
    return {row.id: row.cells for row in tx.execute(rows)} if ids else {}


def _known_id(value: object, rows: Mapping[int, object]) -> int:
    with suppress(ValueError):
        if (id := row_id(value)) in rows:
            return id
    raise ValueError(f'no row has the id {quoted(value)}; leave "id" out to add a row')


def _explained(table: DataTable, failures: Mapping[int, str]) -> str:
    positions = list(failures)
    lines = ["Nothing was saved. Counting from 1:"]
    lines += [f"Record {position}: {failures[position]}." for position in positions[:_MOST_EXPLAINED]]
    if others := positions[_MOST_EXPLAINED:]:
        lines.append(f"These records fail too: {listed(others, 50)}.")
    return "\n".join([*lines, f"The fields of {table.name} are {listed(table.fields)}."])


def remove(
    tx: Session,
    table: DataTable,
    *,
    ids: Sequence[int] | None = None,
    where: Where | None = None,
    call_id: int | None,
    conversation_id: int | None = None,
    person_id: int | None = None,
) -> Removal:
    """Moves rows to the trash. A call removes once: a repeat of it is given the first Removal."""
    if (ids is None) == (where is None) or not (ids or where):
        raise LockstitchError(
            "Nothing was removed. Give either ids or where, and not an empty one. For every row, use id > 0."
        )
    table = current(tx, table, lock=True)
    if call_id is not None and (earlier := tx.scalar(select(Removal).filter_by(call_id=call_id))):
        if earlier.table_id != table.id:
            raise LockstitchError(f"This call has removed rows of {earlier.table.name}. Make another call.")
        return earlier
    batches = _by_id(tx, table, ids) if ids else [Expressions(tx, table).matching(clauses_of(where or ()))]
    removal = Removal(
        workspace_id=table.workspace_id,
        table=table,
        call_id=call_id,
        conversation_id=conversation_id,
        person_id=person_id,
        count=0,
    )
    tx.add(removal)
    tx.flush()
    for matching in batches:
        rows = select(literal(removal.id), DataRow.id, DataRow.workspace_id, DataRow.cells).where(*matching)
        tx.execute(insert(RemovedRow).from_select(["removal_id", "id", "workspace_id", "cells"], rows))
        removal.count += tx.connection().execute(delete(DataRow).where(*matching)).rowcount
    removal.byte_count = _removed_size(tx, removal)
    table.row_count -= removal.count
    table.byte_count -= removal.byte_count
    empty_trash(tx)
    return removal


def revert(tx: Session, removal_id: int, person: Person) -> Removal:
    removal = tx.get(Removal, removal_id) if 0 < removal_id <= MAX_INTEGER else None
    if removal is None or removal.workspace_id != person.workspace_id:
        raise LockstitchError("These rows cannot be brought back, as their table no longer exists.")
    table = current(tx, removal.table, lock=True)
    tx.refresh(removal, with_for_update=True)
    if removal.reverted_at:
        name = tx.get_one(Person, removal.reverted_by_id).name
        raise LockstitchError(
            f"{name} already reverted this, on {removal.reverted_at:%Y-%m-%d at %H:%M} UTC."
        )
    if not removal.is_in_trash or removal.created_at < now() - KEPT_FOR:
        raise LockstitchError(
            f"These rows cannot be brought back: they were removed on {removal.created_at:%Y-%m-%d}, "
            f"over {KEPT_FOR.days} days ago."
        )
    _check_room(table, removal.count)
    rows = select(literal(table.id), RemovedRow.id, RemovedRow.workspace_id, RemovedRow.cells)
    rows = rows.where(RemovedRow.removal_id == removal.id)
    tx.execute(insert(DataRow).from_select(["table_id", "id", "workspace_id", "cells"], rows))
    table.row_count += removal.count
    table.byte_count += removal.byte_count
    removal.reverted_at, removal.reverted_by_id = now(), person.id
    _purge(tx, removal)
    return removal


def empty_trash(tx: Session, most: int | None = None) -> int:
    overdue = select(Removal).where(Removal.is_in_trash, Removal.created_at < now() - KEPT_FOR)
    removals = tx.scalars(overdue.limit(most).with_for_update(of=Removal, skip_locked=True)).all()
    for removal in removals:
        _purge(tx, removal)
    return len(removals)


def _purge(tx: Session, removal: Removal) -> None:
    tx.connection().execute(delete(RemovedRow).where(RemovedRow.removal_id == removal.id))
    removal.is_in_trash = False


def _by_id(tx: Session, table: DataTable, ids: Sequence[int]) -> list[list[ColumnElement[bool]]]:
    try:
        wanted = sorted(set(map(row_id, ids)))
    except ValueError as error:
        raise LockstitchError(f"Nothing was removed. An id {error}.") from None
    batches = [
        [DataRow.table_id == table.id, DataRow.id.in_(wanted[start : start + _IDS_AT_ONCE])]
        for start in range(0, len(wanted), _IDS_AT_ONCE)
    ]
    found = {id for matching in batches for id in tx.scalars(select(DataRow.id).where(*matching))}
    if unknown := [id for id in wanted if id not in found]:
        raise LockstitchError(f"Nothing was removed. {table.name} has no row with the id {listed(unknown)}.")
    return batches


def _size_of(rows: Iterable[list[Value]]) -> int:
    """The bytes that these rows take. Cells are stored as JSON in ASCII."""
    return sum(len(json.dumps(cells)) + _ROW_OVERHEAD for cells in rows)


def _removed_size(tx: Session, removal: Removal) -> int:
    size = func.sum(func.length(cast(RemovedRow.cells, Text)) + _ROW_OVERHEAD)
    return tx.scalar(select(size).where(RemovedRow.removal_id == removal.id)) or 0


def tables_and_trash(tx: Session, volume_id: int) -> tuple[int, int]:
    """The bytes in a volume's tables, and those in their trash."""
    here = DataTable.volume_id == volume_id
    trash = select(func.sum(Removal.byte_count)).join(DataTable).where(here, Removal.is_in_trash)
    return int(tx.scalar(select(func.sum(DataTable.byte_count)).where(here)) or 0), int(tx.scalar(trash) or 0)
