"""What passes between the runner and us. The script shares the runner's pipes, so none of it is trusted.

We send lines of JSON. The runner's stdout is the script's output, in which a message stands between two
0xFF bytes, which UTF-8 never has. A message is a letter for its kind and then text, so no JSON is parsed.
"""

import codecs
import json
from collections.abc import Iterator

from pydantic_core import PydanticSerializationError, to_json

READY = b"R"
CALL = b"C"  # The tool's name, a line break, and its arguments.
FAILED = b"F"
OUT_OF_MEMORY = b"M"
TOO_MANY_CALLS = b"N"

LONGEST_NAME = 200
# Twice what the largest `save` has.
MOST_VALUES = 200_000
_MARK = b"\xff"


class Ended(Exception):
    """Raised when the run is over, with the reason that the model will read."""


def garbled() -> Ended:
    return Ended("The script wrote bytes that are not text. Log with console.log.")


def encode(value: object) -> bytes:
    try:
        # Several times faster than `json`, and either would hold the GIL in a thread.
        return to_json(value, inf_nan_mode="null")
    except PydanticSerializationError:  # Half of a surrogate pair, as from slicing a string in a script.
        return json.dumps(value).encode()


def has_too_many_values(arguments: str) -> bool:
    """Whether the JSON holds too many values.

    They are counted without parsing, as a million small objects would stop every answer for a second.
    """

    def count(text: str) -> int:
        return text.count(",") + text.count("[") + text.count("{")

    if count(arguments) <= MOST_VALUES:
        return False
    unescaped = arguments.replace("\\\\", "").replace('\\"', "")
    # A value brings four quotes at most, with its name.
    return unescaped.count('"') > 4 * MOST_VALUES or count("".join(unescaped.split('"')[::2])) > MOST_VALUES


class Output:
    def __init__(self, most_characters: int) -> None:
        self._most = self._room = most_characters
        self._parts: list[str] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes) -> None:
        text = self._decoder.decode(data)
        if kept := text[: self._room]:
            self._parts.append(kept)
            self._room -= len(kept)
        if text[len(kept) :] not in ("", "\n"):
            raise Ended(f"The script was stopped at the output limit of {self._most:,} characters. Log less.")

    def __str__(self) -> str:
        return "".join(self._parts).removesuffix("\n")


class Splitter:
    """Parts the runner's stdout into output and messages."""

    def __init__(self, output: Output, message_bytes: int) -> None:
        self._output = output
        self._longest = message_bytes + 4 * LONGEST_NAME + 2
        self._message: bytearray | None = None

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, str]]:
        for index, piece in enumerate(chunk.split(_MARK)):
            if index and self._message is None:
                self._message = bytearray()
            elif index and self._message is not None:
                message, self._message = self._message, None
                yield bytes(message[:1]), message[1:].decode(errors="replace")
            if self._message is None:
                self._output.add(piece)
            elif len(self._message) + len(piece) > self._longest:
                raise garbled()
            else:
                self._message += piece
