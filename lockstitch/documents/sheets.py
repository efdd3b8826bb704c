"""The sheets of a workbook, as the values that its cells store."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time, timedelta
from io import BytesIO
from typing import Any, NamedTuple

from lockstitch.documents.document import PROTECTED, Unreadable

CellValue = str | float | bool | date | time | timedelta

_NO_FORMATS = "Number formats are not read from this kind of file: 25% is 0.25, and amounts have no currency."


class Cell(NamedTuple):
    value: CellValue
    number_format: str = "General"


@dataclass(frozen=True)
class Worksheet:
    name: str
    is_hidden: bool
    # The rows that hold anything, each with its number and its cells by column. Both count from 1.
    rows: Iterator[tuple[int, dict[int, Cell]]]


def other_sheets(data: bytes, remarks: list[str]) -> list[Worksheet]:
    """The sheets of an .xls, .xlsb or .ods file."""
    from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError:
        raise Unreadable(PROTECTED) from None
    remarks.append(_NO_FORMATS)

    def cell(value: Any) -> Cell:
        return Cell(value.value if isinstance(value, CellError) else value)

    def rows(name: str) -> Iterator[tuple[int, dict[int, Cell]]]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        stored: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        for number, row in enumerate(stored, 1):
            if cells := {column: cell(value) for column, value in enumerate(row, 1) if value != ""}:
                yield number, cells

    return [
        Worksheet(sheet.name, sheet.visible != SheetVisibleEnum.Visible, rows(sheet.name))
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    ]
