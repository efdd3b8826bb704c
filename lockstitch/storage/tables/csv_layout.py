"""Finds a CSV file's delimiter, its headings, the field that each names, and the lines that hold rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.csv_notation import is_code
from lockstitch.storage.tables.csv_values import NO_VALUE, Line, is_figure
from lockstitch.storage.tables.csv_writing import unescaped
from lockstitch.storage.tables.schema import MAX_FIELD_NAME, MAX_FIELDS, MAX_ROWS, listed, quoted

# Short lines are filled out, so a small file could otherwise take gigabytes.
MAX_CELLS = 5_000_000

_DELIMITERS = "\t;|,"
_SEP = re.compile(r'\s*"?sep=(.)"?[,;\t ]*(?=\n)', re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(r"\(.*\)|\[.*\]|[-$€£¥₽₹%]|[A-Z]{3}|[kcm]?[gml]|m?s|min|h|pcs|°[CF]")
_SPACING = re.compile(r"[\s\0-\x1f\x7f\ufeff]+")
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 300_000
_MOST_TITLE_LINES = 20
# A spreadsheet may save all of its empty columns.
_WIDEST_SHEET = 16_384


@dataclass
class Sheet:
    # By the column's place, counted from 1.
    headings: dict[int, str] = field(default_factory=dict)
    # Each has a cell for each heading.
    lines: list[Line] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def read_sheet(text: str, delimiter: str | None, header_row: int | None) -> Sheet:
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if (fenced := text.rstrip()).startswith("```") and fenced.endswith("\n```"):
        text = fenced[fenced.index("\n") : -3]
    if stated := _SEP.match(text):
        delimiter, text = delimiter or stated[1], "\n" * stated[0].count("\n") + text[stated.end() :]
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise LockstitchError(f'delimiter must be one character, such as ";", not {quoted(delimiter)}.')
    if header_row is not None and not 0 <= header_row <= text.count("\n") + 1:
        raise LockstitchError(
            "header_row must be a line of the file, counted from 1, or 0 if none has headings."
        )
    first = header_row or 1
    text = text.split("\n", first - 1)[-1]
    lines = list(islice(_lines(text, delimiter or _delimiter(text, first), first), MAX_ROWS + 100))
    if not lines:
        raise LockstitchError("The file holds no headings and no rows.")
    return lay_out(lines, header_row)


def lay_out(lines: list[Line], header_row: int | None) -> Sheet:
    """Finds the headings and rows in lines that are not blank, and begin at `header_row` if given."""
    sheet = Sheet()
    if header_row == 0:
        header = Line(0, [""] * max(len(line.cells) for line in lines))
    else:
        start = 0 if header_row else _header_index(lines)
        if start:
            sheet.remarks.append(
                f"The headings were taken from line {lines[start].number}, and what is above was left out, "
                f"starting {quoted(next(filter(None, lines[0].cells)))}. If that is wrong, set header_row."
            )
        header, lines = lines[start], lines[start + 1 :]
        if lines and not header_row and _words_over_figures(lines):
            if all(_UNIT.fullmatch(cell) for cell in lines[0].cells if cell):
                units = lines.pop(0)
                sheet.remarks.append(
                    f"Line {units.number} gives units, and was left out: {listed(filter(None, units.cells))}."
                )
            else:
                raise LockstitchError(
                    f"Lines {header.number} and {lines[0].number} both look like headings: the second has "
                    f"{listed(filter(None, lines[0].cells), 3)}. Set header_row to the one that is."
                )
    _fill(sheet, header, lines)
    return sheet


def _lines(text: str, delimiter: str, first: int) -> Iterator[Line]:
    """Splits the text into lines of cells, and leaves out blank ones."""
    # The reader takes padding after a closing quote for an error.
    padding = "[ ]" if delimiter == "\t" else "[ \t]"
    if delimiter != " " and re.search(f'"{padding}', text):
        edge = re.escape(delimiter) + r"\n"
        text = re.sub(rf'(?<![^{edge}]){padding}*+("(?:[^"]++|"")*+"){padding}*+', r"\1", text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = first
    try:
        for row in reader:
            if len(row) > _WIDEST_SHEET:
                raise LockstitchError(
                    f"Line {number} has {len(row):,} cells. The most is {MAX_FIELDS} columns."
                )
            if any(cells := [cell.strip() for cell in row]):
                yield Line(number, cells)
            number = first + reader.line_num
    except csv.Error as error:
        raise LockstitchError(
            f"Line {number} has a quote that is not closed where its cell ends, or a huge cell ({error}). "
            f"Mend the line, or set delimiter if it is not {quoted(delimiter)}."
        ) from None


def _delimiter(text: str, first: int) -> str:
    """The delimiter that splits the most lines into the same number of cells."""
    samples: dict[str, list[Line]] = {each: [] for each in _DELIMITERS}
    scores = {}
    for each, sample in samples.items():
        with suppress(LockstitchError):  # It is raised again if this delimiter is chosen.
            for line in islice(_lines(text[:_SAMPLE_CHARACTERS], each, first), _SAMPLE_LINES):
                sample.append(line)
        widths = Counter(len(line.cells) for line in sample if len(line.cells) > 1)
        if widths and (len(sample[0].cells) > 1 or 2 * widths.total() >= len(sample) or len(widths) == 1):
            scores[each] = (widths.total(), max(widths.values()))
    if not scores:
        return ","
    best = [each for each, score in scores.items() if score == max(scores.values())]

    def leftovers(delimiter: str) -> int:
        cells = (cell for line in samples[delimiter] for cell in line.cells)
        return sum(any(other in cell for other in best) and not is_figure(cell) for cell in cells)

    best.sort(key=leftovers)
    if len(best) > 1 and best[0] != "\t" and 2 * leftovers(best[0]) >= leftovers(best[1]):
        raise LockstitchError(
            f"Line {samples[best[0]][0].number} and those below can be split at {quoted(best[0])} or at "
            f"{quoted(best[1])}. Set delimiter."
        )
    return best[0]


def _header_index(lines: list[Line]) -> int:
    sample = lines[:_SAMPLE_LINES]
    reaches = Counter(_reach(line) for line in sample if _filled(line) > 1)
    index = 0
    if reaches:
        # A title fills one cell. So do the headings of one column and its index, but not the first cell.
        width = max(reaches, key=lambda reach: (reaches[reach], reach))
        while _filled(sample[index]) == 1 and not (width == _reach(sample[index]) == 2):
            index += 1
        # Lines such as "Exported,Monday" are narrower than the headings, which stand over figures.
        for later in range(index, min(len(sample) - 1, _MOST_TITLE_LINES)):
            if _reach(sample[later]) >= width:
                if not _figures(sample[later]) and _figures(sample[later + 1]):
                    index = later
                break
        wide = sum(len(line.cells) > 1 for line in sample[index:])
        if index > _MOST_TITLE_LINES or wide < 2 or 2 * wide <= len(sample) - index:
            index = 0
    header = lines[index]
    advice = "Set header_row to the line that holds the headings, or to 0 if none does."
    if figures := _figures(header):
        raise LockstitchError(
            f"Line {header.number} looks like data, as it holds {quoted(figures[0])}. {advice}"
        )
    below = sample[index + 1 :]
    unnamed = {n for line in below for n, cell in enumerate(line.cells[: len(header.cells)]) if cell}
    if len([n for n in unnamed if not header.cells[n]]) >= max(2, _filled(header)):
        raise LockstitchError(f"Line {header.number} leaves many columns without a heading. {advice}")
    return index


def _words_over_figures(lines: list[Line]) -> bool:
    first, *below = lines[:_SAMPLE_LINES]
    return not any(is_figure(cell) or is_code(cell) for cell in first.cells) and any(
        cell
        and (cell.lower() not in NO_VALUE or set(first.cells) <= {"", "-"})
        and (under := [line.cells[n] for line in below if any(line.cells[n : n + 1])])
        and all(map(is_figure, under))
        for n, cell in enumerate(first.cells[:MAX_FIELDS])
    )


def _filled(line: Line) -> int:
    return len(line.cells) - line.cells.count("")


def _reach(line: Line) -> int:
    return max(n for n, cell in enumerate(line.cells, 1) if cell)


def _figures(line: Line) -> list[str]:
    """The cells of a line that are figures. Years are left out, as they often head columns."""
    return [cell for cell in line.cells if is_figure(cell) and not _YEAR.fullmatch(cell)]


def _fill(sheet: Sheet, header: Line, lines: list[Line]) -> None:
    width = len(header.cells)
    if len(lines) > MAX_ROWS or len(lines) * width > MAX_CELLS:
        raise LockstitchError(f"The file has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split it.")
    short, repeats = [], []
    named = _reach(header) if header.number else width
    for line in lines:
        cells = line.cells
        if len(cells) != width:
            if extra := [cell for cell in cells[width:] if cell]:
                raise LockstitchError(
                    f"Line {line.number} has more cells than the {width} headings on line {header.number}: "
                    f"{quoted(extra[0])} is left over. Quote any cell that holds the delimiter, or set "
                    "delimiter or header_row."
                )
            if len(cells) < named:
                short.append(line.number)
            cells[:] = cells[:width] + [""] * (width - len(cells))
        if cells == header.cells and width > 1:
            repeats.append(line.number)
        else:
            sheet.lines.append(line)
    if short:
        sheet.remarks.append(f"Line {listed(short, 5)} has too few cells. The last fields are null there.")
    if repeats:
        sheet.remarks.append(f"Line {listed(repeats, 5)} repeats the headings, and was left out.")
    used = [n for n in range(width) if header.cells[n] or any(line.cells[n] for line in sheet.lines)]
    if len(used) > MAX_FIELDS:
        raise LockstitchError(f"The file has {len(used):,} columns, and the most is {MAX_FIELDS}.")
    if len(used) < width:
        for line in sheet.lines:
            line.cells[:] = [line.cells[n] for n in used]
    sheet.headings = {n + 1: single_spaced(header.cells[n]) for n in used}


def single_spaced(heading: str) -> str:
    return _SPACING.sub(" ", heading).strip()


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
    """The declared field for each heading, which may differ from it in letter case and spacing."""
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
