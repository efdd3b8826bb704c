"""Lists what a volume holds."""

from typing import Any

from sqlalchemy.orm import Session

from lockstitch.storage.tables.catalog import list_tables
from lockstitch.storage.tables.models import DataTable
from lockstitch.storage.volumes.files import list_files
from lockstitch.storage.volumes.models import Volume, VolumeFile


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
