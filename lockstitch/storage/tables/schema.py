"""What a table may declare and hold, and how a condition is written."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, field_validator

from lockstitch.errors import LockstitchError
from lockstitch.text import storable

FieldType = Literal["text", "number", "boolean", "date"]
Fields = Mapping[str, FieldType]
Value = str | int | float | bool | None

MAX_TABLES = 100
MAX_FIELDS = 200
MAX_FIELD_NAME = 200
MAX_ROWS = 1_000_000
MAX_ROW_CHARACTERS = 32_000
MAX_INTEGER = 2**53
# Leaves room for the sum of a full table.
MAX_NUMBER = 1e300

_TABLE_NAME = re.compile(r"[a-z0-9][a-z0-9_]{0,63}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_NOT_IN_A_NAME = re.compile("[\0-\x1f\x7f\ud800-\udfff]")
_INEXACT = "is beyond 2^53 and would lose digits; keep such values in a text field"
EXPECTED = {"text": "text", "number": "a number", "boolean": "true or false", "date": "a date as YYYY-MM-DD"}


class Clause(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    field: str
    op: Literal["==", "!=", ">", ">=", "<", "<="]
    value: str | float | bool | None

    @field_validator("value", mode="before")
    @classmethod
    def _stays_exact(cls, value: object) -> object:
        if isinstance(value, int) and abs(value) > MAX_INTEGER:
            raise ValueError(_INEXACT)
        return value


def quoted(value: object) -> str:
    """Quotes a value for a message, short and on one line."""
    text = storable(json.dumps(value, ensure_ascii=False, default=str))
    return text if len(text) <= 80 else text[:79] + "…"


def listed(values: Iterable[object], most: int = 30) -> str:
    shown = list(values)
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(map(quoted, shown[:most])) + more


def check_declaration(name: str, fields: Fields, required: Sequence[str]) -> None:
    if not _TABLE_NAME.fullmatch(name):
        raise LockstitchError(
            f"{quoted(name)} cannot name a table. Use up to 64 of a-z, 0-9 and _, as in sales_2024."
        )
    if not 1 <= len(fields) <= MAX_FIELDS:
        raise LockstitchError(f"A table has from 1 to {MAX_FIELDS} fields, not {len(fields):,}.")
    for field, kind in fields.items():
        if field == "id":
            raise LockstitchError('Every row is given an "id". Call your own field "source_id" or the like.')
        if not 1 <= len(field) <= MAX_FIELD_NAME or field != field.strip() or _NOT_IN_A_NAME.search(field):
            raise LockstitchError(
                f"{quoted(field)} cannot name a field. Use 1 to {MAX_FIELD_NAME} characters on one line, "
                "with no space at either end."
            )
        if kind not in get_args(FieldType):
            raise LockstitchError(
                f"The type of {quoted(field)} must be text, number, boolean or date, not {quoted(kind)}."
            )
    if unknown := [field for field in required if field not in fields]:
        raise LockstitchError(f"These are required but are not among the fields: {listed(unknown)}.")


def stored_value(kind: str, value: object) -> Value:
    """The value as it is stored. Raises a ValueError whose text follows the field's name."""
    if value is None:
        return None
    if isinstance(value, str):
        if kind == "text":
            if "\0" in value or (not value.isascii() and storable(value) != value):
                raise ValueError("holds NUL or half of a surrogate pair")
            return value
        if kind == "date" and is_date(value):
            return value
    elif isinstance(value, bool):
        if kind == "boolean":
            return value
    elif isinstance(value, int | float) and kind == "number":
        if abs(value) <= MAX_INTEGER:
            return int(value) if value == int(value) else value
        if isinstance(value, int):
            raise ValueError(_INEXACT)
        if abs(value) <= MAX_NUMBER:
            return value
        raise ValueError(f"must be a finite number within ±{MAX_NUMBER:g}, not {quoted(value)}")
    raise ValueError(f"must be {EXPECTED[kind]}, not {quoted(value)}")


def is_date(text: str) -> bool:
    try:
        return bool(_DATE.fullmatch(text) and date.fromisoformat(text))
    except ValueError:
        return False


def row_id(value: object) -> int:
    """Checks a row's id. Raises a ValueError whose text follows the word id."""
    match value:
        case int() | float() if not isinstance(value, bool) and abs(value) <= MAX_INTEGER and value % 1 == 0:
            return int(value)
    raise ValueError(f"must be a whole number, not {quoted(value)}")


def text_length(values: Iterable[object]) -> int:
    return sum([len(value) for value in values if isinstance(value, str)])


def by_field(fields: Fields, cells: Sequence[Any]) -> dict[str, Any]:
    return dict.fromkeys(fields) | dict(zip(fields, cells, strict=False))
