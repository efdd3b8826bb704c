"""Decides the type of each column of a CSV file, from all of its cells, and reads them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.csv_notation import as_date, as_number, is_code, unit_of
from lockstitch.storage.tables.schema import EXPECTED, Fields, FieldType, Value, listed, quoted

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]

NO_VALUE = {"n/a", "na", "#n/a", "nan", "null", "none", "-", "–", "—", "\\n"}
_BOOLEANS = {"true": True, "false": False}
_DECLARED_BOOLEANS = _BOOLEANS | {"yes": True, "no": False, "1": True, "0": False}
_NAMES_A_CODE = re.compile(
    r"(?:(?:.*[\W_])?(?:(?:tele)?phone|tel|telefon|fax|zip|post(?:al)?[ _]?code|plz|телефон)"
    r"|mobile(?=[ _]?n))[ _]?(?:number|no|code)?[ _.]?\d?",
    re.IGNORECASE,
)
_NAMES_A_DATE = re.compile(r"date|datum|fecha|дата|\bday\b|[ _](?:at|on)$", re.IGNORECASE)
_READERS: dict[FieldType, tuple[str, tuple[str, str], Callable[[str, str], Value]]] = {
    "number": ("decimal", (".", ","), as_number),
    "date": ("date_order", ("dmy", "mdy"), as_date),
}


class StoredNumber(str):
    """The text of a workbook's cell that holds a number, so that nothing about it has to be guessed."""

    __slots__ = ("number", "shown", "unit")
    number: float
    shown: str  # With its unit.
    unit: str

    def __new__(cls, text: str, number: float, shown: str, unit: str) -> Self:
        cell = super().__new__(cls, text)
        cell.number, cell.shown, cell.unit = number, shown, unit
        return cell


class Line(NamedTuple):
    number: int
    cells: list[str]


@dataclass
class Column:
    name: str
    cells: Sequence[str]
    kind: FieldType = "text"
    # For each notation that fits the whole column, what each cell means in it.
    readings: dict[str, Mapping[str, Value]] = field(default_factory=dict)
    values: list[Value] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def is_figure(cell: str) -> bool:
    return any(read(cell, way) is not None for _, ways, read in _READERS.values() for way in ways)


def plain_numbers(cell: str) -> list[float]:
    return [number for mark in ".," if (number := as_number(cell, mark)) is not None]


def read_columns(
    names: list[str], lines: list[Line], decimal: str | None, date_order: str | None, known: Fields
) -> list[Column]:
    """Finds each column's type, unless `known` has it, and reads its cells."""
    columns = [Column(name, [line.cells[n] for line in lines]) for n, name in enumerate(names)]
    given = {"number": decimal, "date": date_order}
    for column in columns:
        if known.get(column.name) != "text":
            _find_type(column, lines, given, known.get(column.name))
    for column in columns:
        if column.kind == "text":
            column.values = [cell or None for cell in column.cells]
        else:
            reading = _chosen_reading(column, columns, lines)
            column.values = [
                cell.number if isinstance(cell, StoredNumber) else reading.get(cell) for cell in column.cells
            ]
            if _NAMES_A_DATE.search(column.name) and _are_date_serials(column.values):
                column.remarks.append(f"{quoted(column.name)} may hold dates, as days since 1899-12-30.")
    return columns


def _are_date_serials(values: list[Value]) -> bool:
    """Whether these look as a spreadsheet's dates from 1954 to 2064 do once they have lost their format."""
    return any(values) and all(
        isinstance(each, int | float) and 20_000 < each < 60_000 for each in values if each
    )


def _find_type(
    column: Column, lines: list[Line], given: Mapping[str, str | None], kind: FieldType | None
) -> None:
    distinct = dict.fromkeys(filter(None, column.cells))
    cells = [cell for cell in distinct if cell.lower() not in NO_VALUE]
    if kind:
        _hold_to(kind, column, cells, lines, given)
    elif not cells or _NAMES_A_CODE.fullmatch(column.name):
        return
    elif stored := [cell for cell in column.cells if isinstance(cell, StoredNumber)]:
        typed = dict.fromkeys(cell for cell in column.cells if not isinstance(cell, StoredNumber))
        _beside_numbers(column, stored, [cell for cell in cells if cell in typed], lines, given)
    elif all(cell.lower() in _BOOLEANS for cell in cells):
        column.kind, column.readings = "boolean", {"": {cell: _BOOLEANS[cell.lower()] for cell in cells}}
    elif all(len(cell) == len(cells[0]) >= 10 and cell.isdigit() for cell in cells):
        column.remarks.append(f"{quoted(column.name)} is text, as its values look like identifiers.")
    else:
        _try_notations(column, cells, lines, given, list(_READERS))
    if column.kind != "text" and len(cells) < len(distinct):
        blanks = [cell for cell in distinct if cell.lower() in NO_VALUE]
        column.remarks.append(f"In {quoted(column.name)}, {listed(blanks)} was read as null.")


def _beside_numbers(
    column: Column,
    stored: list[StoredNumber],
    typed: list[str],
    lines: list[Line],
    given: Mapping[str, str | None],
) -> None:
    """Reads the numbers that were typed as text in a workbook's column of stored numbers."""
    name, units = quoted(column.name), sorted({cell.unit for cell in stored} - {""})
    if odd := next((cell for cell in typed if not plain_numbers(cell)), None):
        column.remarks.append(f"{name} is text, as {_place(column, odd, lines)} is no number.")
    elif len(units) > 1 or any("%" in cell for cell in typed):
        column.cells = [cell.shown if isinstance(cell, StoredNumber) else cell for cell in column.cells]
        column.remarks.append(f"{name} is text, as it mixes units.")
    elif typed:
        _try_notations(column, typed, lines, given, ["number"])
    else:
        column.kind, column.readings = "number", {"": {}}
    if column.kind == "number" and units:
        what = (
            "a percentage, given as a fraction: 25% is 0.25" if "%" in units[0] else f"in {quoted(units[0])}"
        )
        column.remarks.append(f"{name} is {what}.")


def _hold_to(
    kind: FieldType, column: Column, cells: list[str], lines: list[Line], given: Mapping[str, str | None]
) -> None:
    if kind == "boolean":
        column.readings = {"": {cell: _DECLARED_BOOLEANS.get(cell.lower()) for cell in cells}}
        odd = next((cell for cell in cells if cell.lower() not in _DECLARED_BOOLEANS), None)
        column.kind = kind
    else:
        _try_notations(column, cells, lines, given, [kind])
        _, ways, read = _READERS[kind]
        unread = (cell for cell in cells if all(read(cell, way) is None for way in ways))
        odd = None if column.readings else next(unread)
    if odd:
        raise LockstitchError(
            f"In {quoted(column.name)}, {_place(column, odd, lines)} must be {EXPECTED[kind]}."
        )
    if column.kind != kind:
        units = sorted(set(map(unit_of, cells)) - {""})
        raise LockstitchError(f"{quoted(column.name)} mixes {listed(units)}. Give its numbers in one unit.")


def _try_notations(
    column: Column,
    cells: list[str],
    lines: list[Line],
    given: Mapping[str, str | None],
    kinds: list[FieldType],
) -> None:
    name = quoted(column.name)
    for kind in kinds:
        option, ways, read = _READERS[kind]
        misfits = []
        for way in [chosen] if (chosen := given[kind]) else ways:
            reading = {}
            for cell in cells:
                if (value := read(cell, way)) is None:
                    misfits.append(cell)
                    break
                reading[cell] = value
            else:
                column.readings[way] = reading
        if column.readings:
            units = set(map(unit_of, cells)) - {""} if kind == "number" else set()
            if len(units) > 1:
                column.remarks.append(f"{name} is text, as it mixes {listed(sorted(units))}.")
                return
            column.kind = kind
            column.remarks += [f"{name} is in {unit}, and the sign was left out." for unit in units]
            return
        if all(any(read(cell, way) is not None for way in ways) for cell in cells):
            places = " and ".join(_place(column, cell, lines) for cell in misfits)
            fault = f"does not fit {option}={quoted(chosen)}" if chosen else f"need a different {option} each"
            raise LockstitchError(f"In {name}, {places} {fault}. Mend that, or list the column in as_text.")
    sample = cells[:: max(1, len(cells) // 100)]
    if 2 * sum(map(is_figure, sample)) >= len(sample):
        odd = next((cell for cell in cells if not is_figure(cell)), cells[0])
        why = "would lose digits as a number" if is_code(odd) else "is not of a type with the rest"
        column.remarks.append(f"{name} is text, as {_place(column, odd, lines)} {why}.")


def _chosen_reading(column: Column, columns: list[Column], lines: list[Line]) -> Mapping[str, Value]:
    first, *others = column.readings.values()
    if not others or others[0] == first:
        return first
    option, ways, _ = _READERS[column.kind]
    cell = next(cell for cell in first if first[cell] != others[0][cell])
    shown = {way for c in columns if c.kind == column.kind and len(c.readings) == 1 for way in c.readings}
    if len(shown) != 1:
        choices = " or ".join(f"{column.readings[way][cell]} ({option}={quoted(way)})" for way in ways)
        raise LockstitchError(
            f"In {quoted(column.name)}, {_place(column, cell, lines)} can mean {choices}. "
            f"Set {option}, or list the column in as_text."
        )
    reading = column.readings[shown.pop()]
    column.remarks.append(
        f"In {quoted(column.name)}, {quoted(cell)} was read as {reading[cell]}, going by the other columns. "
        f"If that is wrong, list the column in as_text."
    )
    return reading


def _place(column: Column, cell: str, lines: list[Line]) -> str:
    return f"{quoted(cell)} on line {lines[column.cells.index(cell)].number}"
