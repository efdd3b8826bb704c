"""Holds a volume to its size limit, which covers its files, its tables and their trash."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.config.settings import Settings
from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.sizes import tables_and_trash
from lockstitch.storage.tables.trash import KEPT_FOR
from lockstitch.storage.volumes.models import Volume, VolumeFile
from lockstitch.text import size_in_words


@contextmanager
def within_quota(tx: Session, settings: Settings, volume_id: int) -> Iterator[None]:
    """Fails the transaction if the block leaves the volume too large.

    A volume can be over its limit already, if that was lowered. It may then shrink, but not grow.
    """
    tx.execute(select(Volume.id).where(Volume.id == volume_id).with_for_update(key_share=True))
    before = _sizes(tx, volume_id)
    yield
    if sum(_sizes(tx, volume_id)) > max(settings.volume_bytes, sum(before)):
        files, tables, trash = map(size_in_words, before)
        raise LockstitchError(
            f"Nothing was saved: a volume holds {size_in_words(settings.volume_bytes)} at most. This one has "
            f"{files} of files, {tables} in tables, and {trash} of removed rows, which are kept for "
            f"{KEPT_FOR.days} days. Delete a file or drop a table, or ask an admin to raise volume_bytes."
        )


def _sizes(tx: Session, volume_id: int) -> tuple[int, int, int]:
    files = tx.scalar(select(func.sum(VolumeFile.size)).where(VolumeFile.volume_id == volume_id))
    return int(files or 0), *tables_and_trash(tx, volume_id)
