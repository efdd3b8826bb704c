"""Fits text to the bundled font and to the room that there is for it."""

import textwrap
import unicodedata
from itertools import groupby

from matplotlib.font_manager import FontProperties, findfont, get_font

from lockstitch.text import one_line, storable

FONT = "DejaVu Sans"

_LONGEST = 200


class Lettering:
    """Swaps words that would be drawn as empty boxes for a numbered marker, and keeps the key."""

    def __init__(self) -> None:
        regular, bold = (
            get_font(findfont(FontProperties(family=[FONT], weight=weight))).get_charmap()
            for weight in ("normal", "bold")
        )
        self._known = regular.keys() & bold.keys()
        self._markers: dict[str, str] = {}

    def drawable(self, text: str) -> str:
        text = unicodedata.normalize("NFC", one_line(storable(text), _LONGEST))
        text = "".join(character for character in text if unicodedata.category(character) != "Cc")
        parts = []
        for known, words in groupby(text.split(), lambda word: self._known.issuperset(map(ord, word))):
            part = " ".join(words)
            parts.append(part if known else self._markers.setdefault(part, f"[{len(self._markers) + 1}]"))
        return " ".join(parts)

    def key(self, shown: str) -> list[str]:
        """The key to the markers in `shown`, without those of labels that were thinned out or gathered."""
        return [f"{marker} {text}" for text, marker in self._markers.items() if marker in shown]


def shortened(text: str, limit: int) -> str:
    """Shortens a label by cutting its middle, as long labels often differ only at their end."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - 2].rstrip()}… {text[-tail:].lstrip()}"


def wrapped(text: str, width: int, lines: int) -> str:
    limit = width * lines
    while len(parts := textwrap.wrap(shortened(text, limit), width)) > lines:
        limit -= 1
    return "\n".join(parts)


def text_width(text: str, size: float, weight: str = "normal") -> float:
    """The width of the text, in inches."""
    font = get_font(findfont(FontProperties(family=[FONT], weight=weight)))
    font.set_size(size, 72)
    widths = [0]
    for line in text.splitlines():
        font.set_text(line)
        widths.append(font.get_width_height()[0])
    return max(widths) / 64 / 72


def fitted(text: str, inches: float, size: float, lines: int = 1, weight: str = "normal") -> str:
    full = text_width(text, size, weight)
    if full <= inches:
        return text
    width = max(4, int(len(text) * inches / full))
    while text_width(result := wrapped(text, width, lines), size, weight) > inches and width > 4:
        width -= 1
    return result
