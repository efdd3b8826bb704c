"""How many bytes rows take in the database. Tables and removals keep a running count of them."""

import json
from collections.abc import Iterable

from sqlalchemy import Text, cast, func, select
from sqlalchemy.orm import Session

from lockstitch.storage.tables.models import DataTable, Removal, RemovedRow
from lockstitch.storage.tables.schema import Value

# A row's ids and its entry in the index.
_ROW_OVERHEAD = 20


def size_of(rows: Iterable[list[Value]]) -> int:
    """The bytes that these rows take. Cells are stored as JSON in ASCII."""
    return sum(len(json.dumps(cells)) + _ROW_OVERHEAD for cells in rows)


def removed_size(tx: Session, removal: Removal) -> int:
    size = func.sum(func.length(cast(RemovedRow.cells, Text)) + _ROW_OVERHEAD)
    return tx.scalar(select(size).where(RemovedRow.removal_id == removal.id)) or 0


def tables_and_trash(tx: Session, volume_id: int) -> tuple[int, int]:
    """The bytes in a volume's tables, and those in their trash."""
    here = DataTable.volume_id == volume_id
    trash = select(func.sum(Removal.byte_count)).join(DataTable).where(here, Removal.is_in_trash)
    return int(tx.scalar(select(func.sum(DataTable.byte_count)).where(here)) or 0), int(tx.scalar(trash) or 0)
