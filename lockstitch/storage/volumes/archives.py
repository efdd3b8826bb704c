"""Packs and unpacks a bundle's folder as a ZIP file, for an admin who is not on the host."""

import base64
import io
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from lockstitch.errors import LockstitchError
from lockstitch.text import size_in_words

T = TypeVar("T")

_LARGEST_UNPACKED = 20 * 1_024**2
_MOST_ENTRIES = 2_000
_DEEPEST = 20
# With any other, a few bytes can unpack to far more than they declare.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def zipped(contents: Mapping[str, bytes], folder: str) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in contents.items():
            archive.writestr(f"{folder}/{path}", data)
    return buffer.getvalue()


def read_upload(encoded: str, read: Callable[[Path], T]) -> T:
    """Reads a ZIP file that a form or a request has sent in Base64."""
    try:
        data = base64.urlsafe_b64decode(encoded)
    except ValueError:
        data = b""
    if not data:
        raise LockstitchError("Choose a ZIP file.")
    return read_zipped(data, read)


def read_zipped(data: bytes, read: Callable[[Path], T]) -> T:
    """Unpacks a ZIP file, and has `read` read the one folder in it, or else its top."""
    with TemporaryDirectory() as temporary:
        (top := Path(temporary, "upload")).mkdir()
        _unpack(data, top)
        inside = [each for each in top.iterdir() if not each.name.startswith(".")]
        is_wrapped = len(inside) == 1 and inside[0].is_dir() and inside[0].name not in ("scripts", "tables")
        try:
            return read(inside[0] if is_wrapped else top)
        except LockstitchError as error:
            raise LockstitchError(
                str(error).replace(f"{top}/", "").replace(str(top), "the ZIP file")
            ) from None


def _unpack(data: bytes, folder: Path) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = [each for each in archive.infolist() if not each.filename.startswith("__MACOSX/")]
            if len(entries) > _MOST_ENTRIES or sum(each.file_size for each in entries) > _LARGEST_UNPACKED:
                most = f"{_MOST_ENTRIES:,} files and {size_in_words(_LARGEST_UNPACKED)}"
                raise LockstitchError(f"A ZIP file can hold {most} at most.")
            if any(
                each.compress_type not in _METHODS or each.filename.count("/") > _DEEPEST for each in entries
            ):
                raise zipfile.BadZipFile
            archive.extractall(folder, entries)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise LockstitchError("That is no ordinary ZIP file, or it has a password.") from None
