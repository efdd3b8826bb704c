"""Notices when the machine's clock is set."""

import time
from datetime import timedelta

# Clocks that are merely out of step, or are being kept in step, differ by less.
LEAP = timedelta(minutes=5)


class ClockWatch:
    def __init__(self) -> None:
        self._offset = _offset()

    def moved(self) -> timedelta:
        """How far the clock has been set since this was last asked. Negative if it was set back."""
        before, self._offset = self._offset, _offset()
        return timedelta(seconds=self._offset - before)


def _offset() -> float:
    return time.time() - time.monotonic()
