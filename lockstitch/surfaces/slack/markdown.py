"""Makes text from a model safe to send to Slack: it reads the same, and pings nobody."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Literal

from markdown_it import MarkdownIt

JOINER = "\u2060"
BROADCASTS = ("here", "channel", "everyone")
# Screen readers read this text. An edit may hold 4,000, and this stays below that even in bytes.
MAX_NOTIFICATION_CHARS = 900

_Place = Literal["prose", "code", "undecided"]

_FENCE_OPENER = re.compile(r"((?:[ \t>]|[-*+][ \t]|\d{1,9}[.)][ \t])*+)(`{3,}+(?!.*`)|~{3,})")
_BACKTICKS = re.compile(r"(?<!\\)(\\*+)(`+)")

# Every "<!" counts as a Slack command except these, so a command that Slack adds later is covered too.
_DECLARATIONS = ("<!--", "<!doctype", "<![cdata[", "<!entity", "<!element", "<!attlist")
_LONGEST_DECLARATION = max(map(len, _DECLARATIONS))
_AUTOLINK = re.compile(r"<(?:(?:https?://|mailto:)[^\s<>|]+|\w[\w.+-]*@[\w.-]+)>", re.IGNORECASE)
_UNFINISHED_AUTOLINK = re.compile(
    r"<(?:https?:/?|(?:https?://|mailto:)[^\s<>|]*|\w[\w.+-]*(?:@[\w.-]*)?)?\Z", re.IGNORECASE
)

_BROADCAST = "|".join(BROADCASTS)
_URL_OR_AT = re.compile(r"https?://\w[^\s<>()\[\]`\"'*|]*|@", re.IGNORECASE)
_MENTION = re.compile(rf"@(?:{_BROADCAST})(?![a-z0-9])", re.IGNORECASE | re.ASCII)
_MAIL_DOMAIN = re.compile(rf"(?<=[a-z0-9])@(?:{_BROADCAST})[.-][a-z0-9]", re.IGNORECASE | re.ASCII)
_UNFINISHED_MAIL_DOMAIN = re.compile(rf"(?<=[a-z0-9])@(?:{_BROADCAST})[.-]\Z", re.IGNORECASE | re.ASCII)

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
# Slack also links bare domains and addresses.
_LINKABLE = re.compile(r"://|mailto:|[\w-]\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d", re.IGNORECASE)


def defuse(text: str, *, complete: bool = True) -> str:
    """Markdown that cannot ping.

    With `complete=False` the tail whose treatment depends on what follows is held back, so that the result
    only ever grows by appending.
    """
    return _break_mentions(_escape_brackets(text, complete), complete)


def escape_mrkdwn(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def notification_text(markdown: str) -> str:
    """The plain `text` that stands in for a message's blocks in notifications."""
    words = " ".join(_plain_passages(markdown[:4000])).split()
    plain = " ".join("…" if _LINKABLE.search(word) else word for word in words)
    escaped = escape_mrkdwn(plain.replace(JOINER, "").replace("@", "@" + JOINER))
    if len(escaped) > MAX_NOTIFICATION_CHARS:
        escaped = re.sub(r"&\w*\Z", "", escaped[: MAX_NOTIFICATION_CHARS - 1]).rstrip() + "…"
    return escaped if escaped.strip("… ") else "New message"


def _plain_passages(markdown: str) -> Iterator[str]:
    for token in _PARSER.parse(markdown):
        if token.children is None:
            yield token.content
        else:
            yield "".join(" " if part.type.endswith("break") else part.content for part in token.children)


def _escape_brackets(text: str, complete: bool) -> str:
    pieces: list[str] = []
    copied = 0
    for offset, place in _brackets(text, complete):
        escape = _must_escape(text, offset, place, complete)
        if escape is None:
            return "".join(pieces) + text[copied:offset]
        if escape:
            pieces += text[copied:offset], "&lt;"
            copied = offset + 1
    return "".join(pieces) + text[copied:]


def _must_escape(text: str, offset: int, place: _Place, complete: bool) -> bool | None:
    """Whether to escape the "<" at `offset`, or None if that depends on text yet to come."""
    ahead = text[offset : offset + _LONGEST_DECLARATION].lower()
    if ahead.startswith(("<@", "<#", "<!")) and not ahead.startswith(_DECLARATIONS):
        may_be_declaration = not complete and any(known.startswith(ahead) for known in _DECLARATIONS)
        return None if may_be_declaration and place != "prose" else True
    if place == "code":
        return None if ahead == "<" and not complete else False
    if _AUTOLINK.match(text, offset):
        return False
    if place == "undecided" or (not complete and _UNFINISHED_AUTOLINK.match(text, offset)):
        return None
    return True


def _brackets(text: str, complete: bool) -> Iterator[tuple[int, _Place]]:
    """Each "<" and where it stands. Not left to a Markdown parser, which revises its view as text grows."""
    fence: re.Match[str] | None = None
    offset = 0
    for line in text.split("\n"):
        if fence and ">" in fence[1] and not line.lstrip().startswith(">"):
            fence = None
        if fence:
            yield from ((offset + found.start(), "code") for found in re.finditer("<", line))
            fence = None if _closes(fence, line) else fence
        else:
            if "<" in line:
                growing = not complete and offset + len(line) == len(text)
                for start, end, place in _stretches(line, growing):
                    for found in re.finditer("<", line[start:end]):
                        yield offset + start + found.start(), place
            fence = _FENCE_OPENER.match(line)
        offset += len(line) + 1


def _closes(fence: re.Match[str], line: str) -> bool:
    margin, marks = fence.groups()
    bare = line.lstrip(" \t>" if ">" in margin else " \t")
    return (
        len(line) - len(bare) < len(margin) + 4
        and bare.startswith(marks)
        and not bare.rstrip().strip(marks[0])
    )


def _stretches(line: str, growing: bool) -> Iterator[tuple[int, int, _Place]]:
    """Divides a line into prose and inline code."""
    # Backticks at the very end may yet become a longer run, so they close nothing.
    runs = list(_BACKTICKS.finditer(line.rstrip("`") if growing else line))
    starts_by_length: defaultdict[int, deque[int]] = defaultdict(deque)
    for run in runs:
        starts_by_length[len(run[2])].append(run.start(2))

    done = 0
    for run in runs:
        length = len(run[2]) - len(run[1]) % 2  # A backslash escapes the first backtick.
        if run.start(2) < done or not length:
            continue
        closers = starts_by_length[length]
        while closers and closers[0] < run.end():
            closers.popleft()
        if closers:
            yield done, run.end(), "prose"
            done = closers[0] + length
            yield run.end(), done, "code"
        elif growing:
            yield done, run.end(), "prose"
            yield run.end(), len(line), "undecided"
            return
    yield done, len(line), "prose"


def _break_mentions(text: str, complete: bool) -> str:
    pieces: list[str] = []
    copied = 0
    for offset in _at_signs(text):
        if not complete and _may_change(text, offset):
            return "".join(pieces) + text[copied:offset]
        if _MENTION.match(text, offset) and not _MAIL_DOMAIN.match(text, offset):
            pieces += text[copied : offset + 1], JOINER
            copied = offset + 1
    return "".join(pieces) + text[copied:]


def _at_signs(text: str) -> Iterator[int]:
    """Each "@" but those in a URL's path or query. One after a comma, say, may be past the URL's end."""
    for found in _URL_OR_AT.finditer(text):
        for sign in re.finditer(r"(?<![/=A-Za-z0-9])@", found[0]):
            yield found.start() + sign.start()


def _may_change(text: str, offset: int) -> bool:
    name = text[offset + 1 : offset + 2 + max(map(len, BROADCASTS))].lower()
    return any(known.startswith(name) for known in BROADCASTS) or bool(
        _UNFINISHED_MAIL_DOMAIN.match(text, offset)
    )
