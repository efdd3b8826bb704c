"""The lock that allows one `lockstitch run` in a home folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lockstitch.errors import LockstitchError

_NAME = "run.lock"


@contextmanager
def lock_home(home: Path) -> Iterator[None]:
    try:
        held = FileLock(home / _NAME, timeout=0).acquire()
    except Timeout:
        raise LockstitchError(
            f"Another `lockstitch run` is using {home}. Stop it, or set another LOCKSTITCH_HOME."
        ) from None
    except OSError as error:
        raise LockstitchError(
            f"The data folder {home} cannot be used: {error.strerror}. Check LOCKSTITCH_HOME."
        ) from None
    with held:
        yield


def is_locked(home: Path) -> bool:
    try:
        if (home / _NAME).exists():
            FileLock(home / _NAME, timeout=0).acquire().lock.release()
    except OSError as error:
        return isinstance(error, Timeout)
    return False
