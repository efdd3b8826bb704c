"""Reads a workbook's sheet as rows. Its layout is found as a CSV file's is, and its numbers are exact."""

from dataclasses import replace

from lockstitch.documents.office import read_sheets
from lockstitch.documents.sheets import Cell, Worksheet, as_text, number_style_of, plain_number
from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.csv_layout import MAX_CELLS, lay_out
from lockstitch.storage.tables.csv_reading import CsvOptions, ParsedCsv, read_rows
from lockstitch.storage.tables.csv_values import Line, StoredNumber
from lockstitch.storage.tables.schema import MAX_INTEGER, MAX_NUMBER, listed, quoted
from lockstitch.text import storable


def parse_sheet(data: bytes, name: str | None, options: CsvOptions) -> tuple[ParsedCsv, list[str]]:
    """Reads a sheet, and lists all sheets. Without a name, it reads the first visible one with a table."""
    remarks: list[str] = []
    sheets = read_sheets(data, remarks)
    names = [sheet.name for sheet in sheets]
    if name is None:
        candidates = sorted(sheets, key=lambda sheet: sheet.is_hidden)
    elif not (candidates := [each for each in sheets if _folded(each.name) == _folded(name)]):
        raise LockstitchError(f"There is no sheet {quoted(name)}. The sheets are {listed(names)}.")
    if not (found := _first_table(candidates, options.header_row or 1)):
        raise LockstitchError(f"There are no rows to read. The sheets are {listed(names)}.")
    sheet, lines = found
    if name is None and len(names) > 1:
        remarks.append(f"The sheet {quoted(sheet.name)} was read, of {listed(names)}. Set sheet for another.")
    parsed = read_rows(lay_out(lines, options.header_row), options)
    return replace(parsed, remarks=[*remarks, *parsed.remarks]), names


def _first_table(sheets: list[Worksheet], first: int) -> tuple[Worksheet, list[Line]] | None:
    """Finds the first sheet with a table.

    A cover sheet, which has no two rows of several cells, is taken only for want of a table.
    """
    cover = None
    for sheet in sheets:
        if cover and sheet.is_hidden:
            break
        lines = _lines(sheet, first)
        if sum(len(line.cells) - line.cells.count("") > 1 for line in lines) > 1:
            return sheet, lines
        cover = cover or ((sheet, lines) if lines else None)
    return cover


def _folded(name: str) -> str:
    return name.strip().casefold()


def _lines(sheet: Worksheet, first: int) -> list[Line]:
    lines, width = list[Line](), 0
    for number, cells in sheet.rows:
        width = max(width, *cells)
        if width * len(lines) > MAX_CELLS:
            raise LockstitchError(f"The sheet has over {MAX_CELLS:,} cells. Split it.")
        texts = [_text(cells.get(column)) for column in range(1, max(cells) + 1)]
        if number >= first and any(texts):
            lines.append(Line(number, texts))
    # A table need not begin in the first column.
    margin = min((next(n for n, cell in enumerate(line.cells) if cell) for line in lines), default=0)
    return [Line(number, cells[margin:] + [""] * (width - len(cells))) for number, cells in lines]


def _text(cell: Cell | None) -> str:
    if cell is None:
        return ""
    value, style = cell.value, number_style_of(cell.number_format)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return storable(as_text(*cell)).strip()
    if style.least_digits > 1 and value == int(value):  # A code with leading zeros, such as a postal one.
        return as_text(*cell)
    # A long id would lose digits in a script.
    if not abs(value) <= (MAX_INTEGER if abs(value) < 1e21 else MAX_NUMBER):
        return plain_number(value)
    text, unit = plain_number(value), (style.before + style.after).strip()
    if not style.is_percentage:  # A sign that the format merely prints does not make 25 a fraction.
        unit = unit.replace("%", "percent")
    return StoredNumber(
        text,
        int(value) if value == int(value) and abs(value) < 1e21 else value,
        as_text(*cell) if unit else text,
        unit,
    )
