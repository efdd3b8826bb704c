"""Files that appear whole or not at all, and that only their owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: Path, *, replace: bool) -> Iterator[Path]:
    """An empty file, which takes that name if the block ends well."""
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".partial")
    try:
        yield Path(name)
        os.fsync(handle)
        if not replace:  # Claims the name, or fails. Not every disk that takes backups has hard links.
            path.touch(mode=0o600, exist_ok=False)
        os.replace(name, path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    finally:
        os.close(handle)
        Path(name).unlink(missing_ok=True)
