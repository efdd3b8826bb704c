"""Writes a table as CSV that a spreadsheet will not run."""

import csv
import io
import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.models import DataRow, DataTable
from lockstitch.storage.tables.schema import Value, by_field
from lockstitch.storage.tables.store import current
from lockstitch.text import size_in_words

_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")
_FORMULA_IN_A_FILE = re.compile(
    r"""(?m)((?:^|[,;\t\r])"?)(?=(?:[=@＝＠]|[+\-＋－](?![\d., ]*(?:[eE][+-]?\d+)?%?"?(?:[,;\t\r]|$))))"""
)


def inert(text: str) -> str:
    """Escapes a cell that starts like a formula, which a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) else text


def inert_csv(text: str) -> str:
    """Escapes the formulas in a file that a model or a script wrote.

    Its reader's spreadsheet chooses the delimiter.
    """
    return _FORMULA_IN_A_FILE.sub(r"\1'", text)


def export_csv(tx: Session, table: DataTable, most_bytes: int | None = None) -> bytes:
    """Writes a table as CSV. Null is an empty cell, and empty text is a lone apostrophe."""
    table = current(tx, table)
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_written, ["id", *table.fields]))
    rows = select(DataRow.id, DataRow.cells).filter_by(table_id=table.id).order_by(DataRow.id)
    for id, cells in tx.execute(rows.execution_options(yield_per=2_000)):
        writer.writerow([id, *map(_written, by_field(table.fields, cells).values())])
        if most_bytes and file.tell() > most_bytes:
            raise LockstitchError(f"Not written: a file can have {size_in_words(most_bytes)} at most.")
    return file.getvalue().encode("utf-8-sig")


def _written(value: Value) -> Value:
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and _needs_apostrophe(value) else value


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell[1:]) else cell


def _needs_apostrophe(text: str) -> bool:
    return text[:1] in ("", "'") or bool(_FORMULA.match(text))
