"""Parses and checks the names of files, which have the form `VOLUME:folder/name`."""

import re
import unicodedata
from dataclasses import dataclass

from lockstitch.errors import LockstitchError

SCRATCH, HOME, SHARED = "scratch", "home", "shared"
RESERVED = (SCRATCH, HOME, SHARED)
SCRIPTS = "scripts/"
MANIFEST, SKILL_FILE = "bundle.toml", "SKILL.md"
_LONGEST = 250
_VOLUME = re.compile(r"([^\W_]+(?:-[^\W_]+)*):(.*)", re.DOTALL)


@dataclass(frozen=True)
class Address:
    # None if it names no volume.
    volume: str | None
    path: str

    def __str__(self) -> str:
        return f"{self.volume or SCRATCH}:{self.path}"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_a_script(self) -> bool:
        return self.path.startswith(SCRIPTS)

    @property
    def is_a_kept_script(self) -> bool:
        return self.volume not in (None, SCRATCH) and self.is_a_script


def parse_address(text: str) -> Address:
    """Parses `VOLUME:path`. With an empty path, the address is the volume itself."""
    match = _VOLUME.fullmatch(text := unicodedata.normalize("NFC", text.strip()))
    return Address(match[1].lower(), clean_path(match[2])) if match else Address(None, clean_path(text))


def table_in(path: str) -> str | None:
    """The table that this path holds in a bundle's folder."""
    return match[1] if (match := re.fullmatch(r"(?i)tables/([^/]+)\.csv", path)) else None


def is_taken_by_the_folder(path: str) -> bool:
    """Whether a file there would come back from an export as the manifest, instructions or rows."""
    return (
        path.casefold().partition("/")[0] in (MANIFEST, SKILL_FILE.casefold())
        or path.casefold() == "tables"
        or bool(table_in(path))
    )


def clean_path(text: str) -> str:
    """The one spelling of a path, which is also safe to write under a folder on any system."""
    parts = [part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", text)) if part not in ("", ".")]
    if ".." in parts:
        raise LockstitchError("A path cannot hold `..`, as it stays inside its volume.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text):
        raise LockstitchError("A path cannot hold a line break or another control character.")
    if len((path := "/".join(parts)).encode()) > _LONGEST:
        raise LockstitchError(f"A path can have {_LONGEST} bytes at most.")
    return path
