"""Which field each column of a CSV file is."""

from collections.abc import Collection

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.csv_layout import Sheet, single_spaced
from lockstitch.storage.tables.csv_writing import unescaped
from lockstitch.storage.tables.schema import MAX_FIELD_NAME, listed, quoted


def new_names(sheet: Sheet) -> list[str]:
    names: list[str] = []
    for place, heading in sheet.headings.items():
        stem = "source_id" if heading == "id" else heading or f"column_{place}"
        if len(stem) > MAX_FIELD_NAME:
            stem = stem[: MAX_FIELD_NAME - 4].rstrip()
        name, copy = stem, 1
        while name in names or (name != heading and name in sheet.headings.values()):
            copy += 1
            name = f"{stem[: MAX_FIELD_NAME - 4]}_{copy}"
        names.append(name)
        if name != heading:
            sheet.remarks.append(f"Column {place}, {_headed(heading)}, is the field {quoted(name)}.")
    return names


def declared_names(sheet: Sheet, fields: Collection[str]) -> list[str]:
    """A heading may differ from its field in letter case and spacing."""
    loosely = {single_spaced(field).casefold(): field for field in fields}
    names: list[str] = []
    for place, heading in sheet.headings.items():
        name = bare if (bare := unescaped(heading)) in fields else loosely.get(bare.casefold())
        if name is None or name in names:
            fault = "repeats a field" if name else "is no declared field"
            raise LockstitchError(
                f"Column {place}, {_headed(heading)}, {fault}. The fields are {listed(fields)}."
            )
        names.append(name)
    return names


def _headed(heading: str) -> str:
    return f"headed {quoted(heading)}" if heading else "which has no heading"
