"""A workbook as tab-separated lines, sheet by sheet."""

from collections.abc import Iterator, Sequence

from lockstitch.documents.cell_formats import as_text
from lockstitch.documents.document import MAX_CHARACTERS
from lockstitch.documents.sheets import Cell, Worksheet

_BLANK_ROWS_KEPT = 5


def workbook_lines(sheets: Sequence[Worksheet], remarks: list[str]) -> Iterator[str]:
    length = 0
    for at, sheet in enumerate(sheets):
        yield f"## Sheet: {sheet.name}" + (" (hidden)" if sheet.is_hidden else "")
        # One long sheet must not crowd out those after it.
        reserved = min(MAX_CHARACTERS // 2, (len(sheets) - at - 1) * MAX_CHARACTERS // 20)
        for number, line in _sheet_lines(sheet):
            if length + len(line) > MAX_CHARACTERS - reserved and reserved:
                remarks.append(f"Sheet {at + 1} was cut before row {number:,}, to leave room for the others.")
                break
            length += len(line) + 1
            yield line
        yield ""


def _sheet_lines(sheet: Worksheet) -> Iterator[tuple[int, str]]:
    last_filled = 0
    for number, cells in sheet.rows:
        blank = number - last_filled - 1
        if blank > _BLANK_ROWS_KEPT:
            yield number, f"[rows {last_filled + 1} to {number - 1} are empty]"
        else:
            yield from [(number, "")] * blank
        yield number, "\t".join(_quoted(cells.get(column)) for column in range(1, max(cells) + 1))
        last_filled = number
    if not last_filled:
        yield 1, "[empty]"


def _quoted(cell: Cell | None) -> str:
    text = as_text(*cell) if cell else ""
    if "\t" in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
