"""How a command ends when it is sent a signal."""

import signal
import sys


def exit_on_signal(number: int, _frame: object = None) -> None:
    print(f"Stopped by {signal.Signals(number).name}.", file=sys.stderr)
    sys.exit(128 + number)
