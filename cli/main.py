"""The entry point. It imports next to nothing, so that even the earliest Ctrl-C ends it cleanly."""

import io
import signal
import sys

from lockstitch.errors import LockstitchError


def exit_on_signal(number: int, _frame: object = None) -> None:
    print(f"Stopped by {signal.Signals(number).name}.", file=sys.stderr)
    sys.exit(128 + number)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, exit_on_signal)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # What is exported must be UTF-8 in any locale.

    from cli.commands import app
    from lockstitch.logs import configure_logging

    configure_logging()
    try:
        app()
    except LockstitchError as error:
        sys.exit(f"Error: {error}")
