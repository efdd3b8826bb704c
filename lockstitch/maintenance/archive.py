"""The file that a backup is. Every later release must read it, so it changes only with `FORMAT`.

It is gzip, whose checksum covers all of it, around lines of JSON: a heading; for each table an object and
then an array for each row; and an object that says it has ended.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy import JSON, Column, Date, LargeBinary, Numeric

from lockstitch.db.columns import UtcDateTime
from lockstitch.db.installed_tables import FeatureVersion
from lockstitch.errors import LockstitchError

FORMAT = 1
_END = {"end": True}
_LONGEST_HEADING = 100_000


class _Label(BaseModel):
    """What the heading of every format has."""

    kind: Literal["lockstitch backup"]
    format: int
    release: str


class Heading(_Label):
    revision: str
    taken_at: datetime
    features: list[FeatureVersion] = []


class Section(BaseModel):
    table: str
    columns: list[str]
    # The last id that was given out, which may be of a row that is gone.
    last_id: int | None


Row = list[Any]
# Each table with its rows, which can be read only until the next table is taken.
Contents = Iterator[tuple[Section, Iterator[Row]]]


class Damaged(LockstitchError):
    def __init__(self, path: Path, how: str) -> None:
        super().__init__(f"The backup {path} is damaged: {how}. Use another copy.")


class TooNew(LockstitchError):
    def __init__(self, path: Path, release: str) -> None:
        super().__init__(f"{path} was made by a newer Lockstitch (release {release}). Upgrade Lockstitch.")


def write_archive(path: Path, heading: Heading, contents: Contents) -> None:
    with path.open("wb") as file, gzip.GzipFile("", "wb", compresslevel=3, fileobj=file) as packed:
        packed.write(_line(heading.model_dump(mode="json")))
        for section, rows in contents:
            packed.write(_line(section.model_dump()))
            packed.writelines(map(_line, rows))
        packed.write(_line(_END))


@contextmanager
def open_archive(path: Path) -> Iterator[tuple[Heading, Contents]]:
    """Opens a backup for reading. Damage may come to light only after the last table."""
    with _reading(path):
        file = path.open("rb")
    with file, gzip.GzipFile(fileobj=file) as packed:
        with _reading(path):
            first = packed.readline(_LONGEST_HEADING) if file.peek(2)[:2] == b"\x1f\x8b" else b""
        tables = groupby(_lines(path, packed), key=lambda line: line[0])
        yield (
            _heading(path, first),
            ((section, (row for _, row in lines if row)) for section, lines in tables),
        )


def decoder(column: Column[Any]) -> Callable[[Any], Any]:
    """Turns a cell that is not null into what its column takes."""
    match column.type:
        case JSON():  # It is kept as text, which tells JSON's null from SQL's.
            return lambda text: JSON.NULL if text == "null" else json.loads(text)
        case UtcDateTime():
            return datetime.fromisoformat
        case Date():
            return date.fromisoformat
        case LargeBinary():
            return base64.b64decode
        case Numeric():
            return Decimal
    return lambda cell: cell


def _encode(cell: object) -> str:
    match cell:
        case bytes():
            return base64.b64encode(cell).decode()
        case date():
            return cell.isoformat()
        case Decimal():
            return str(cell)
    raise TypeError(f"A backup cannot hold {type(cell).__name__}")


def _line(document: dict[str, Any] | Sequence[Any]) -> bytes:
    return json.dumps(document, separators=(",", ":"), default=_encode).encode() + b"\n"


def _heading(path: Path, line: bytes) -> Heading:
    try:
        if (label := _Label.model_validate_json(line)).format > FORMAT:
            raise TooNew(path, label.release)
        return Heading.model_validate_json(line)
    except ValidationError:
        raise LockstitchError(f"{path} is no backup made by `lockstitch backup`, or it is damaged.") from None


def _lines(path: Path, lines: Iterator[bytes]) -> Iterator[tuple[Section, Row | None]]:
    """Each line after the heading: its table, and its cells unless it begins that table."""
    section = None
    with _reading(path):
        for entry in map(json.loads, lines):
            if entry == _END and next(lines, None) is None:  # Reading on has the checksum compared.
                return
            if not isinstance(entry, list):
                yield (section := Section.model_validate(entry)), None
            elif section and len(entry) == len(section.columns):
                yield section, entry
            else:
                raise ValueError
        raise EOFError


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise Damaged(path, "it ends too soon") from None
    except (gzip.BadGzipFile, zlib.error, ValueError):
        raise Damaged(path, "its contents have changed since it was written") from None
    except OSError as error:
        raise LockstitchError(f"{path} cannot be read: {error.strerror}.") from None
