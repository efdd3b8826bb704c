"""The error that people are meant to read."""


class LockstitchError(Exception):
    """Names a cause and its fix, and holds no secret and no message text, so it is safe to show and log."""
