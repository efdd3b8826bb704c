"""Terminal output."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def say(text: str) -> None:
    """Flushed at once, because a service manager's log is a pipe."""
    print(text, flush=True)
