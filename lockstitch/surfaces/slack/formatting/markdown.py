"""Makes text from a model safe to send to Slack: it reads the same, and pings nobody."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from markdown_it import MarkdownIt

from lockstitch.surfaces.slack.formatting.code_spans import CodeFinder, Place
from lockstitch.surfaces.slack.formatting.layout import lay_out

JOINER = "\u2060"
_BROADCASTS = ("here", "channel", "everyone")
# Screen readers read this text. An edit may hold 4,000 bytes of it, with each emoji as its `:shortcode:`.
_NOTIFICATION_CHARACTERS = 900
_NOTIFICATION_BYTES = 3_600
_SHORTCODE_BYTES = 45

_TOKEN = re.compile(r"<(?:@|#\w|!(?:here|channel|everyone|group|subteam|date))", re.IGNORECASE)
_AUTOLINK = re.compile(r"<(?:(?:https?://|mailto:)[^\s<>|]+|\w[\w.+-]*@[\w.-]+)>", re.IGNORECASE)
_UNFINISHED_AUTOLINK = re.compile(
    r"<(?:https?:/?|(?:https?://|mailto:)[^\s<>|]*|\w[\w.+-]*(?:@[\w.-]*)?)?\Z", re.IGNORECASE
)

_BROADCAST = "|".join(_BROADCASTS)
_URL_OR_AT = re.compile(r"https?://\w[^\s<>()\[\]`\"'*|]*|@", re.IGNORECASE)
_MENTION = re.compile(rf"@(?:{_BROADCAST})(?![a-z0-9])", re.IGNORECASE | re.ASCII)
_MAIL_DOMAIN = re.compile(rf"(?<=[a-z0-9])@(?:{_BROADCAST})[.-][a-z0-9]", re.IGNORECASE | re.ASCII)
_UNFINISHED_MAIL_DOMAIN = re.compile(rf"(?<=[a-z0-9])@(?:{_BROADCAST})[.-]\Z", re.IGNORECASE | re.ASCII)

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
# Slack also links bare domains and addresses.
_LINKABLE = re.compile(r"://|mailto:|[\w-]\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d", re.IGNORECASE)


def defuse(text: str, *, complete: bool = True) -> str:
    """Returns Markdown that cannot ping, with its code unchanged. Defusing it again changes nothing.

    With `complete=False` the tail whose treatment depends on what follows is held back, so that the result
    only ever grows by appending.
    """
    lines, finder, defused = lay_out(text, complete=complete), CodeFinder(), []
    for number, (line, is_fenced) in enumerate(lines, 1):
        if is_fenced:
            finder.end_paragraph()
            defused.append(line)
        else:
            growing = not complete and number == len(lines)
            defused.append(_defuse_line(line, finder.stretches(line, growing=growing), growing))
    return "\n".join(defused)


def defuse_label(text: str) -> str:
    """Defuses a title, in which backticks may not make code."""
    return _defuse_line(text, [(len(text), "prose")], growing=False)


def escape_mrkdwn(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def notification_text(markdown: str) -> str:
    """The plain `text` that stands in for a message's blocks in notifications."""
    words = " ".join(_plain_passages(markdown[:4000])).split()
    plain = " ".join("…" if _LINKABLE.search(word) else word for word in words)
    escaped = escape_mrkdwn(plain.replace(JOINER, "").replace("@", "@" + JOINER))
    sizes = accumulate(map(_stored_bytes, escaped[:_NOTIFICATION_CHARACTERS]))
    if len(escaped) > (room := bisect_right(list(sizes), _NOTIFICATION_BYTES)):
        escaped = re.sub(r"&\w*\Z", "", escaped[: room - 1]).rstrip() + "…"
    return escaped if escaped.strip("… ") else "New message"


def _stored_bytes(character: str) -> int:
    """Returns the most bytes that Slack may count for a text."""
    return _SHORTCODE_BYTES if unicodedata.category(character) in ("So", "Sk", "Cn") else 4


def _plain_passages(markdown: str) -> Iterator[str]:
    for token in _PARSER.parse(markdown):
        if token.children is None:
            yield token.content
        else:
            yield "".join(" " if part.type.endswith("break") else part.content for part in token.children)


def _defuse_line(line: str, stretches: Sequence[tuple[int, Place]], growing: bool) -> str:
    if "<" not in line and "@" not in line:
        return line
    pieces: list[str] = []
    copied = 0
    for offset in sorted([*(found.start() for found in re.finditer("<", line)), *_at_signs(line)]):
        _, place = stretches[bisect_right(stretches, offset, key=lambda stretch: stretch[0])]
        if place == "code":
            continue
        pieces.append(line[copied:offset])
        copied = offset + 1
        if place == "undecided" or (growing and place == "prose" and _may_change(line, offset)):
            return "".join(pieces)
        pieces.append(_harmless(line, offset, place))
    return "".join(pieces) + line[copied:]


def _harmless(line: str, offset: int, place: Place) -> str:
    """Returns what stands in for the "<" or "@" at `offset`."""
    if line[offset] == "@":
        is_a_mention = _MENTION.match(line, offset) and not _MAIL_DOMAIN.match(line, offset)
        return "@" + JOINER if is_a_mention else "@"
    stays = _AUTOLINK.match(line, offset) if place == "prose" else not _TOKEN.match(line, offset)
    return "<" if stays else "&lt;"


def _at_signs(text: str) -> Iterator[int]:
    """Finds each "@" but those in a URL's path or query. One after a comma may be past the URL's end."""
    for found in _URL_OR_AT.finditer(text):
        for sign in re.finditer(r"(?<![/=A-Za-z0-9])@", found[0]):
            yield found.start() + sign.start()


def _may_change(text: str, offset: int) -> bool:
    if text[offset] == "<":
        return bool(_UNFINISHED_AUTOLINK.match(text, offset))
    name = text[offset + 1 : offset + 2 + max(map(len, _BROADCASTS))].lower()
    return any(known.startswith(name) for known in _BROADCASTS) or bool(
        _UNFINISHED_MAIL_DOMAIN.match(text, offset)
    )
