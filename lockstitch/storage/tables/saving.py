"""Adds and updates rows, all or none."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.catalog import current
from lockstitch.storage.tables.models import DataRow, DataTable
from lockstitch.storage.tables.schema import (
    MAX_ROW_CHARACTERS,
    MAX_ROWS,
    Value,
    by_field,
    listed,
    quoted,
    row_id,
    stored_value,
    text_length,
)
from lockstitch.storage.tables.sizes import size_of

MAX_RECORDS = 500
_MOST_EXPLAINED = 10


def save(tx: Session, table: DataTable, records: Sequence[Mapping[str, Any]]) -> list[int]:
    """Saves records and gives their ids. One that has an id changes only the fields that it names."""
    if len(records) > MAX_RECORDS:
        raise LockstitchError(
            f"Nothing was saved. One save takes {MAX_RECORDS} records, not {len(records):,}: use batches."
        )
    table = current(tx, table, lock=True)
    named = _named_rows(tx, table, records)
    size_before = size_of(named.values())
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
        table.byte_count += size_of(named.values()) - size_before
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
    check_room(table, len(rows))
    shared = {"table_id": table.id, "workspace_id": table.workspace_id}
    values = [{**shared, "id": id, "cells": cells} for id, cells in rows.items()]
    tx.connection().execute(insert(DataRow), values)
    table.row_count += len(rows)
    table.byte_count += size_of(rows.values())
    table.last_row_id = max(table.last_row_id, *rows)


def check_room(table: DataTable, more: int) -> None:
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
