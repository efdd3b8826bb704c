"""Divides a long, already defused answer into Slack messages that each stand alone.

Finding a message's end looks no further than a message reaches, so a long answer costs no more per message.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from lockstitch.surfaces.slack.formatting.layout import (
    CELL_BORDER,
    MARGIN,
    Fence,
    indent,
    open_fence,
    starts_table,
)
from lockstitch.surfaces.slack.formatting.markdown import defuse

MAX_BYTES = 9_000
MAX_BLOCKS = 40
MAX_TABLE_ROWS = 100

# What is repeated or kept ahead of a message's own text must leave room for that text.
_MAX_LEAD_BYTES = 3_000
_MAX_INDENT = 200

_VISIBLE = re.compile(r"\S")
_MARKS_ONLY = re.compile(r"[ \t>]*(?:`*|~*)")
_HEADING = re.compile(r"#{1,6}(?:\s|$)")
_RULE = re.compile(r"[-*_=][-*_= \t]*$")
_ITEM = re.compile(r"[ \t>]*(?:[-*+]|\d{1,9}[.)])[ \t]")
_ENTITY = re.compile("&lt;")


@dataclass(frozen=True)
class _Context:
    """The Markdown that surrounds the place where a message starts."""

    lead: str = ""  # What it must repeat.
    fence: Fence | None = None
    in_table: bool = False
    in_list: bool = False


def cut(text: str, start: int) -> int:
    """Finds the end of the message that begins at `start`. As `text` grows, that can move backwards."""
    if not (visible := _VISIBLE.search(text, start)):
        return len(text)
    first = visible.start()

    def fits(end: int) -> bool:
        return _size(message_body(text, start, end)) <= MAX_BYTES

    outline = _Outline(text, first, _context_at(text, start, first))
    if (outline.end == len(text) or outline.rows > MAX_TABLE_ROWS) and fits(outline.end):
        return outline.end
    for offsets in _cut_points(text, first, outline):
        if end := _last_fitting([offset for offset in offsets if first < offset <= outline.end], fits):
            return end
    return first + 1


def message_body(text: str, start: int, end: int, *, closed: bool = True) -> str:
    """Returns what is sent to Slack. It is defused again, as a cut can turn code into prose."""
    return defuse(excerpt(text, start, end, closed=closed), complete=closed)


def excerpt(text: str, start: int, end: int, *, closed: bool = True) -> str:
    """Returns `text[start:end]` as Markdown that stands alone, without blank lines at its start."""
    if not (visible := _VISIBLE.search(text, start, end)):
        return ""
    context = _context_at(text, start, visible.start())
    body = context.lead + text[_past_blanks(text, start, visible.start()) : end]
    body = _outdent(body) if context.in_list else body
    if closed and (fence := open_fence(body)):
        return body.removesuffix("\n") + "\n" + fence.closer
    return body


class _Outline:
    """The lines from `first` on, as far as one message can hold their characters, blocks and table rows."""

    def __init__(self, text: str, first: int, context: _Context) -> None:
        self.end = min(len(text), first + MAX_BYTES)
        # Where blocks begin, at the margin and further in, and then other lines that may begin a message.
        self.outer: list[int] = []
        self.nested: list[int] = []
        self.lines: list[int] = []
        self.rows = int(context.in_table)
        self._fence = context.fence
        self._previous = "code" if context.fence else "row" if context.in_table else ""
        self._blocks = int(bool(self._previous))
        self._follows_blank = False

        offset = _past_blanks(text, 0, first)
        for line, following in pairwise([*text[offset : self.end].split("\n"), ""]):
            self._add(offset, line, self._kind(line, following))
            if self._blocks > MAX_BLOCKS or self.rows > MAX_TABLE_ROWS:
                self.end = offset
                break
            offset += len(line) + 1

    def _kind(self, line: str, following: str) -> str:
        if self._fence:
            if not self._fence.is_closed_by(line):
                return "code"
            self._fence = None
            return "closer"
        if not line.strip():
            return "blank"
        if fence := Fence.opened_by(line):
            self._fence = fence
            return "opener"
        if self._previous == "header":
            return "table_rule"
        bare = MARGIN.sub("", line, count=1)
        if _HEADING.match(bare):
            return "heading"
        if _RULE.match(bare):
            return "rule"
        if self.rows and not _ITEM.match(line):
            return "row"
        return "header" if starts_table(line, following) else "text"

    def _add(self, offset: int, line: str, kind: str) -> None:
        self.rows = self.rows + (kind != "table_rule") if kind in ("header", "table_rule", "row") else 0
        if kind == "blank":
            self._follows_blank = True
            return
        is_new = kind in ("opener", "heading", "rule", "header") or (
            kind == "text" and self._previous != kind
        )
        self._blocks += is_new
        starts_block = is_new or (kind == "text" and (self._follows_blank or _ITEM.match(line)))
        if starts_block and self._previous != "heading":
            (self.nested if line[0] in " \t>" else self.outer).append(offset)
        elif kind not in ("closer", "table_rule") and self._previous not in ("opener", "table_rule"):
            self.lines.append(offset)
        self._previous, self._follows_blank = kind, False


def _cut_points(text: str, first: int, outline: _Outline) -> Iterator[Sequence[int]]:
    """Lists places to cut, from the kind that disturbs a reader least to the kind that disturbs most."""
    yield from (outline.outer, outline.nested, outline.lines)
    yield [first + gap.end() for gap in re.finditer(r"\s+", text[first : outline.end])]
    entities = _ENTITY.finditer(text, first, outline.end + len("&lt;"))
    inside = {offset for found in entities for offset in range(found.start() + 1, found.end())}
    yield [offset for offset in range(first, outline.end + 1) if offset not in inside]


def _last_fitting(offsets: Sequence[int], fits: Callable[[int], bool]) -> int | None:
    # Not `bisect`: a longer excerpt is now and then the smaller one, so only a tested offset will do.
    best = None
    low, high = 0, len(offsets)
    while low < high:
        middle = (low + high) // 2
        if fits(offsets[middle]):
            best, low = offsets[middle], middle + 1
        else:
            high = middle
    return best


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def _past_blanks(text: str, start: int, first: int) -> int:
    return max(start, text.rfind("\n", 0, first) + 1, first - _MAX_INDENT)


def _context_at(text: str, start: int, first: int) -> _Context:
    # Nothing after the first visible character is consulted, so more text cannot change the lead.
    start = _past_blanks(text, start, first)
    context = _context(text[: first + 1], start) if start else _Context()
    return context if _size(context.lead) <= _MAX_LEAD_BYTES else _Context(in_list=context.in_list)


@lru_cache(maxsize=64)
def _context(text: str, start: int) -> _Context:
    """Works out the context of a message from `start`, which is on the last line of `text`."""
    above, _, line = text.rpartition("\n")
    sent, earlier = text[len(text) - len(line) : start], above.split("\n")
    marks = sent if _MARKS_ONLY.fullmatch(sent) and len(sent) <= _MAX_INDENT else ""  # Perhaps half a fence.
    if fence := open_fence(above):
        language = "".join(fence.info.split()[:1])[:40]
        return _Context(f"{fence.marks}{language}\n{marks}", fence)
    if (head := _table_head(earlier)) and (_is_row(line) or not _is_row(head)):
        # Empty cells keep the rest of a row in its columns.
        return _Context(head + " ".join(CELL_BORDER.findall(sent)), in_table=True)
    if _is_row(line) and not _is_row(earlier[-1]):
        return _Context(sent)  # Presumably a header row.
    if _is_row(line) and not line.strip("|-: \t") and not any(map(_is_row, earlier[-2:-1])):
        return _Context(f"{earlier[-1]}\n{sent}")  # Presumably the dashes under one.
    outermost = next((each for each in reversed(earlier) if each[:1].strip()), "")
    return _Context(sent if Fence.opened_by(line) else marks, in_list=bool(_ITEM.match(outermost)))


def _table_head(earlier: Sequence[str]) -> str:
    """Returns the first two lines of the table in which these lines end."""
    head = ""
    for rule, header in pairwise(reversed(earlier)):
        if "|" not in rule:
            break
        if starts_table(header, rule):
            head = f"{header}\n{rule}\n"
    return head


def _is_row(line: str) -> bool:
    return line.lstrip().startswith("|")


def _outdent(markdown: str) -> str:
    """Moves the rest of a nested list item left: without its parents it would be read as indented code."""
    lines = markdown.split("\n")
    shift = indent(lines[0])
    for number, line in enumerate(lines):
        if line.strip():
            shift = min(shift, indent(line))
        lines[number] = line[min(shift, indent(line)) :]
    return "\n".join(lines)
