"""The entry point. It imports next to nothing, so that even the earliest Ctrl-C ends it cleanly."""

import io
import signal
import sys

from cli.exits import exit_on_signal
from lockstitch.errors import LockstitchError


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
