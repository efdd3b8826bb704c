"""What reading a file gives, or why it gives nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

from lockstitch.errors import LockstitchError
from lockstitch.text import storable

MAX_CHARACTERS = 1_000_000
PROTECTED = "it is protected by a password. Share a copy without one."


class Unreadable(LockstitchError):
    """Why a file cannot be read, in words that follow "was left out:". It never quotes the file."""


class IsAWebPage(Unreadable):
    """HTML came in place of the file, as when Slack answers a download with its sign-in page."""


@dataclass(frozen=True)
class Document:
    media_type: str  # What the bytes really are; for an image, what `image` is.
    text: str  # Empty for an image and for a scanned PDF.
    remark: str = ""  # Tells the model what is missing or uncertain.
    pages: int = 0  # Of a PDF.
    image: bytes | None = None  # What to send to a vision model.


def gather(pieces: Iterable[str], separator: str = "\n") -> tuple[str, list[str]]:
    """Joins as many pieces as fit into a document's text, and returns it with any remark on a cut."""
    taken: list[str] = []
    length = -len(separator)
    for piece in pieces:
        taken.append(storable(piece))
        length += len(separator) + len(taken[-1])
        if length > MAX_CHARACTERS:
            remark = f"The text was cut after its first {MAX_CHARACTERS:,} characters."
            return separator.join(taken)[:MAX_CHARACTERS], [remark]
    return separator.join(taken), []


def table_row(cells: Iterable[str]) -> str:
    """A row of a table in a document or on a slide, as Markdown."""
    return "| " + " | ".join(_cell(text) for text in cells) + " |"


def _cell(text: str) -> str:
    return "<br>".join(line.strip() for line in text.splitlines() if line.strip()).replace("|", "\\|")
