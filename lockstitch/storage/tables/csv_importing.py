"""Fills a table from CSV: an export exactly as it was written, and any other file as people save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy.orm import Session

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.csv_reading import NO_OPTIONS, CsvOptions, parse_csv
from lockstitch.storage.tables.csv_writing import unescaped
from lockstitch.storage.tables.models import DataTable
from lockstitch.storage.tables.schema import Fields, Value, listed, quoted
from lockstitch.storage.tables.store import MAX_RECORDS, add_rows, cells_of, current

_AS_EXPORTED = re.compile(r'(?="id",)(?:(?:"(?:[^"]++|"")*+"|-?\d[\d.e+-]*+)(?:,|\r?\n|\Z))*+', re.ASCII)
_NUMBER = re.compile(r"-?\d+(?P<fraction>(\.\d+)?([eE][+-]?\d+)?)", re.ASCII)

# Each with its line.
Records = Iterable[tuple[int, Mapping[str, Value]]]


def import_csv(tx: Session, table: DataTable, text: str, options: CsvOptions = NO_OPTIONS) -> list[str]:
    """Adds the rows, and returns what the admin should know."""
    table, text = current(tx, table), text.removeprefix("\ufeff")
    fields: Fields = {**table.fields, "id": "number"}
    if _AS_EXPORTED.fullmatch(text):
        add_records(tx, table, _exported(fields, text))
        return []
    parsed = parse_csv(text, options, fields)
    rows = ({k: unescaped(v) if isinstance(v, str) else v for k, v in row.items()} for row in parsed.rows)
    add_records(tx, table, zip(parsed.lines, rows, strict=True))
    absent = [field for field in table.fields if field not in parsed.fields]
    return parsed.remarks + [f"No column is headed {listed(absent)}, so that is null."] * bool(absent)


def add_records(tx: Session, table: DataTable, records: Records) -> None:
    """Adds records. They keep their ids if the table has never held a row, and those with none go last."""
    table = current(tx, table, lock=True)
    keeps_ids = not table.last_row_id
    seen: set[int] = set()
    batch: dict[int, list[Value]] = {}
    unnumbered: list[list[Value]] = []
    for line, record in records:
        try:
            if keeps_ids and record.get("id") is not None:
                batch[_own_id(record["id"], seen)] = cells_of(table, record)
            else:
                unnumbered.append(cells_of(table, record))
        except ValueError as error:
            raise LockstitchError(f"Line {line}: {error}.") from None
        if len(batch) == MAX_RECORDS:
            add_rows(tx, table, batch)
            batch = {}
    add_rows(tx, table, batch)
    for start in range(0, len(unnumbered), MAX_RECORDS):
        add_rows(tx, table, dict(enumerate(unnumbered[start : start + MAX_RECORDS], table.last_row_id + 1)))


def _own_id(value: Value, seen: set[int]) -> int:
    if not isinstance(value, int) or not 0 < value < 10**15 or value in seen:
        raise ValueError(f'"id" must be a positive whole number that no other row has, not {quoted(value)}')
    seen.add(value)
    return value


def _exported(fields: Fields, text: str) -> Iterator[tuple[int, dict[str, Value]]]:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    try:
        headings = [unescaped(cell) for cell in next(reader)]
        if len(set(headings)) < len(headings) or not fields.keys() >= set(headings):
            raise LockstitchError(
                f"Line 1 must name declared fields, each once. It has {listed(headings)}, "
                f"and the fields are {listed(fields)}."
            )
        for row in reader:
            if len(row) != len(headings):
                raise LockstitchError(f"Line {reader.line_num} has {len(row)} cells, not {len(headings)}.")
            if any(row):
                yield reader.line_num, {name: _read(fields[name], row[n]) for n, name in enumerate(headings)}
    except csv.Error as error:
        raise LockstitchError(f"Line {reader.line_num} is not valid CSV: {error}.") from None


def _read(kind: str, cell: str) -> Value:
    """Reads a cell as its type. One that does not fit stays text, for the check of its row to name."""
    if not cell:
        return None
    if kind == "number" and len(cell) < 400 and (number := _NUMBER.fullmatch(cell)):
        return float(cell) if number["fraction"] else int(cell)
    if kind == "boolean":
        return {"true": True, "false": False}.get(cell.lower(), cell)
    return unescaped(cell)
