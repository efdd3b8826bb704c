"""Lists, writes and deletes a volume's files, and holds the volume to its size limit.

That limit covers its files, its tables and their trash.
"""

import mimetypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session, undefer

from lockstitch.config.settings import Settings
from lockstitch.db.columns import now
from lockstitch.db.database import insert_if_absent
from lockstitch.db.rules import count
from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.models import DataTable
from lockstitch.storage.tables.store import KEPT_FOR, list_tables, tables_and_trash
from lockstitch.storage.volumes.models import Volume, VolumeFile, VolumeKind
from lockstitch.text import size_in_words

# Python's table has `.ts` as a video, or as a translation.
_TYPES = {"ts": "text/plain", "js": "text/plain", "md": "text/markdown", "toml": "text/plain"}


def open_volume(tx: Session, workspace_id: int, kind: VolumeKind, **owner: Any) -> Volume:
    """Finds or makes a volume, and locks it."""
    found = select(Volume).filter_by(workspace_id=workspace_id, **owner).with_for_update(key_share=True)
    if not (volume := tx.scalar(found)):
        insert_if_absent(tx, Volume, workspace_id=workspace_id, kind=kind, **owner)
        volume = tx.scalars(found).one()
    return volume


def list_files(tx: Session, volume_id: int) -> Sequence[VolumeFile]:
    return sorted(tx.scalars(select(VolumeFile).filter_by(volume_id=volume_id)), key=lambda file: file.path)


def find_file(tx: Session, volume_id: int, path: str) -> VolumeFile | None:
    return tx.scalar(
        select(VolumeFile).filter_by(volume_id=volume_id, path=path).options(undefer(VolumeFile.data))
    )


def write_file(
    tx: Session, settings: Settings, volume: Volume, path: str, data: bytes, media_type: str | None = None
) -> VolumeFile:
    """Adds or replaces a file. The caller holds the volume's lock."""
    if not path:
        raise LockstitchError("The file needs a name.")
    if len(data) > settings.largest_file:
        raise LockstitchError(f"Not written: a file can have {size_in_words(settings.largest_file)} at most.")
    if count(tx, VolumeFile.volume_id == volume.id, VolumeFile.path != path) >= settings.volume_files:
        raise LockstitchError(
            f"Not written: a volume holds {settings.volume_files:,} files at most. Delete something first."
        )
    _check_is_no_folder(tx, volume, path)
    with within_quota(tx, settings, volume.id):
        if not (file := tx.scalar(select(VolumeFile).filter_by(volume_id=volume.id, path=path))):
            tx.add(file := VolumeFile(workspace_id=volume.workspace_id, volume_id=volume.id, path=path))
        file.data, file.size, file.media_type = data, len(data), media_type or type_by_name(path)
        file.is_imported, file.updated_at = False, now()
    return file


def delete_file(tx: Session, volume: Volume, path: str) -> bool:
    gone = delete(VolumeFile).filter_by(volume_id=volume.id, path=path).returning(VolumeFile.id)
    return tx.scalar(gone) is not None


def type_by_name(path: str) -> str:
    extension = path.rpartition(".")[2].lower()
    return _TYPES.get(extension) or mimetypes.guess_type(f"file.{extension}")[0] or "text/plain"


def _check_is_no_folder(tx: Session, volume: Volume, path: str) -> None:
    """Refuses a path that would be both a file and a folder, as an export could not hold both."""
    folders = [path[:at] for at, character in enumerate(path) if character == "/"]
    clashes = VolumeFile.path.in_(folders) | (func.substr(VolumeFile.path, 1, len(path) + 1) == f"{path}/")
    if tx.scalar(select(VolumeFile.id).where(VolumeFile.volume_id == volume.id, clashes).limit(1)):
        # The other file is not named, as outside content may have chosen its name.
        raise LockstitchError("Not written: one name would be both a file and a folder. Choose another path.")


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


def contents_of(tx: Session, name: str, volume: Volume | None, folder: str = "") -> dict[str, list[Any]]:
    """The files and tables of a volume or of one of its folders, as the JSON that a model is shown."""
    files, tables = _within(tx, volume, folder) if volume else ([], [])
    return {
        "files": [{"path": f"{name}:{file.path}", "size": file.size} for file in files],
        "tables": [
            {"table": f"{name}:{table.name}", "fields": table.fields, "rows": table.row_count}
            for table in tables
        ],
    }


def has_outside_names(tx: Session, volume: Volume, folder: str) -> bool:
    """Whether a stranger may have chosen any name that the listing shows."""
    files, tables = _within(tx, volume, folder)
    return any(file.is_outside_content and not file.is_imported for file in files) or any(
        table.is_outside_content for table in tables
    )


def _within(tx: Session, volume: Volume, folder: str) -> tuple[list[VolumeFile], list[DataTable]]:
    files = [
        each for each in list_files(tx, volume.id) if not folder or f"{each.path}/".startswith(f"{folder}/")
    ]
    return files, [] if folder else list_tables(tx, volume.id)
