"""Removes rows to a trash, and brings them back."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, insert, literal, select
from sqlalchemy.orm import Session

from lockstitch.db.columns import now
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Person
from lockstitch.storage.tables.catalog import current
from lockstitch.storage.tables.expressions import Expressions, Where, clauses_of
from lockstitch.storage.tables.models import DataRow, DataTable, Removal, RemovedRow
from lockstitch.storage.tables.saving import check_room
from lockstitch.storage.tables.schema import MAX_INTEGER, listed, row_id
from lockstitch.storage.tables.sizes import removed_size

KEPT_FOR = timedelta(days=30)
_IDS_AT_ONCE = 5_000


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
    removal.byte_count = removed_size(tx, removal)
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
    check_room(table, removal.count)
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
