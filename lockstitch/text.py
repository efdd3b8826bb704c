"""Small rules for text that came from outside the process."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def storable(text: str) -> str:
    """Drop NUL, which PostgreSQL refuses, and replace lone surrogates, which UTF-8 cannot hold."""
    return _SURROGATE.sub("\ufffd", text).replace("\0", "")


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split(maxsplit=limit))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def size_in_words(size: int) -> str:
    for unit, scale in (("MB", 1_024**2), ("KB", 1_024)):
        if size >= scale:
            return f"{round(size / scale, 1):g} {unit}"
    return f"{size} bytes"
