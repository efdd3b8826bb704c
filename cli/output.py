"""Terminal output."""


def say(text: str) -> None:
    """Flushed at once, because a service manager's log is a pipe."""
    print(text, flush=True)
