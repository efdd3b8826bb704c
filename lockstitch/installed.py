"""Finds the features that other packages have installed, without importing them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata

from lockstitch.errors import LockstitchError
from lockstitch.text import one_line

GROUP = "lockstitch.features"


@cache
def entry_points() -> list[metadata.EntryPoint]:
    """One for each installed feature, by name, so that every process lists them in the same order."""
    return sorted(metadata.entry_points(group=GROUP), key=lambda entry: (entry.name, package_of(entry)))


def package_of(entry: metadata.EntryPoint) -> str:
    """The name by which pip knows it."""
    return entry.dist.name if entry.dist else entry.module


@contextmanager
def blaming(entry: metadata.EntryPoint) -> Iterator[None]:
    """Turns whatever goes wrong in the block into an error that names the package."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, LockstitchError) else f"{type(error).__name__}: {error}"
        raise LockstitchError(
            f"The feature {entry.name}, from the package {package_of(entry)}, cannot be used. "
            f"{one_line(cause, 400).rstrip('.')}. Mend the package, or uninstall it."
        ) from error
