"""Declares, finds and drops the tables of a volume."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.db.database import leave_no_trace
from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.models import DataTable
from lockstitch.storage.tables.schema import MAX_FIELDS, MAX_TABLES, Fields, check_declaration, listed, quoted
from lockstitch.storage.volumes.models import Volume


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
