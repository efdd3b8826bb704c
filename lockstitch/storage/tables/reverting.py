"""Describes and reverts the rows that one call removed, a script's many removals included."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.delivery.posts import reword_post
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Person
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.storage.tables.models import DataTable, Removal
from lockstitch.storage.tables.store import revert
from lockstitch.storage.volumes.models import Volume


def describe_removals(tx: Session, first_id: int, *, only_outstanding: bool = False) -> str:
    counts = select(DataTable.name, func.sum(Removal.count)).join(Removal).where(Removal.first_id == first_id)
    if only_outstanding:
        counts = counts.where(Removal.reverted_at.is_(None))
    by_table = tx.execute(counts.group_by(DataTable.id).order_by(func.min(Removal.id)))
    return " and ".join(f"{count:,} row{'s' * (count != 1)} from {name}" for name, count in by_table)


def revert_together(tx: Session, first_id: int, person: Person) -> str:
    """Reverts all of them or none. Says what was done, or raises why it cannot be."""
    group = select(Removal.id).filter_by(first_id=first_id, workspace_id=person.workspace_id)
    outstanding = group.where(Removal.reverted_at.is_(None)).order_by(Removal.table_id, Removal.id)
    # With none left, `revert` says who brought them back.
    if not (due := tx.scalars(outstanding).all() or tx.scalars(group).all()):
        raise LockstitchError("These rows cannot be brought back, as their table no longer exists.")
    while due:  # A script that is still running may remove more while this waits for a table.
        for removal_id in due:
            revert(tx, removal_id, person)
        due = tx.scalars(outstanding).all()
    said = f"I had removed {describe_removals(tx, first_id)}, and {person.name} reverted that."
    reword_post(tx, post_key(first_id), said)
    if person.is_admin:
        holder = select(Volume.project).join(DataTable).join(Removal).where(Removal.id == first_id)
        name = tx.scalar(holder) or f"removal {first_id}"  # Only a project's name is for admins to read.
        log_activity(tx, person, AuditAction.ROWS_RESTORED, first_id, name)
    return said


def post_key(first_id: int) -> str:
    return f"removal/{first_id}"
