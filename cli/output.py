"""Terminal output, and the options that many commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]


def say(text: str) -> None:
    """Prints a line and flushes it, because a service manager's log is a pipe."""
    print(text, flush=True)
