"""Rearranges Markdown that Slack would not show as it was meant.

Slack takes a fence under a list item for plain text, and refuses a table of more than 20 columns. Lines are
read one by one, because a Markdown parser revises its view as text grows, and a stream can only be added to.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

MAX_COLUMNS = 20
# What stands before a line's own text in lists and quotes.
MARGIN = re.compile(r"(?:[ \t>]|[-*+][ \t]|\d{1,9}[.)][ \t])*+")
CELL_BORDER = re.compile(r"(?<!\\)\|")

_LONGEST_ROW_LABEL = 200
_OPENER = re.compile(rf"({MARGIN.pattern})(`{{3,}}+(?!.*`)|~{{3,}})(.*)")
_MAY_OPEN_OR_CLOSE = re.compile(r"^[^\n`~]*+(?:```|~~~).*", re.MULTILINE)
_MAY_BECOME_A_FENCE = re.compile(rf"{MARGIN.pattern}(?:[-*+]|\d{{1,9}}[.)]?|[`~]*+\s*)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ \t>|:-]+")


class Line(NamedTuple):
    text: str
    is_fenced: bool = False


@dataclass(frozen=True)
class Fence:
    margin: str
    marks: str
    info: str

    @classmethod
    def opened_by(cls, line: str) -> Self | None:
        return cls(*found.groups()) if (found := _OPENER.match(line)) else None

    @property
    def closer(self) -> str:
        return re.sub(r"[^>\t]", " ", self.margin) + self.marks

    def content(self, line: str) -> str | None:
        """Returns a line without the fence's margin, or None if the quote that held the fence has ended."""
        if depth := self.margin.count(">"):
            if not (quotes := re.match(rf"(?:[ \t]*>){{{depth}}}", line)):
                return None
            line = line[quotes.end() :]
        return line[min(indent(line), len(self.margin.rpartition(">")[2])) :]

    def is_closed_by(self, content: str) -> bool:
        marks = content.strip()
        return (
            marks.startswith(self.marks)
            and not marks.strip(marks[0])
            and bool(re.match(" {0,3}[`~]", content))
        )


def open_fence(text: str) -> Fence | None:
    """Finds the code fence in which the text ends, if any."""
    fence = None
    for line in _MAY_OPEN_OR_CLOSE.findall(text):
        if not fence or (content := fence.content(line)) is None:
            fence = Fence.opened_by(line)
        elif fence.is_closed_by(content):
            fence = None
    return fence


def indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def starts_table(header: str, rule: str) -> bool:
    return "|" in header and bool(_TABLE_RULE.fullmatch(rule))


def lay_out(text: str, *, complete: bool) -> list[Line]:
    """Rearranges a text. Unless it is complete, what may yet be moved is left out."""
    lines = re.split(r"\r\n?|\n", text)
    if not complete and (_MAY_BECOME_A_FENCE.fullmatch(lines[-1]) or _OPENER.match(lines[-1])):
        return list(_tables_narrowed([*_fences_outdented(lines[:-1]), Line("")], complete))
    return list(_tables_narrowed(list(_fences_outdented(lines)), complete))


def _fences_outdented(lines: Sequence[str]) -> Iterator[Line]:
    fence, shift, follows_text = None, 0, False
    for line in lines:
        if fence and (content := fence.content(line)) is not None:
            closes = fence.is_closed_by(content)
            yield Line(content.strip() if closes else content, is_fenced=True)
            fence = None if closes else fence
            continue
        if fence:
            yield Line(fence.marks, is_fenced=True)
        if fence := Fence.opened_by(line):
            if item_number := re.search(r"\d+[.)]", fence.margin):
                yield Line(item_number[0])
            yield Line(fence.marks + re.split("[<|]", fence.info)[0], is_fenced=True)
            shift, follows_text = 0 if ">" in fence.margin else len(fence.margin), False
            continue
        # The fence has ended its list. What was indented with it moves too, or it would be taken for code.
        if line.strip() and indent(line) < shift:
            shift = indent(line)
            if follows_text:
                yield Line("")
        yield Line(line[min(shift, indent(line)) :])
        follows_text = bool(line.strip())


def _tables_narrowed(lines: list[Line], complete: bool) -> Iterator[Line]:
    if not complete and not lines[-1].is_fenced and lines[-1].text.lstrip(" \t>").startswith("|"):
        lines[-1] = Line("")
    number = 0
    while number < len(lines):
        line, end = lines[number], number + 1
        if not line.is_fenced and "|" in line.text and len(_cells(line.text)) > MAX_COLUMNS:
            while end < len(lines) and "|" in lines[end].text and not lines[end].is_fenced:
                end += 1
            if not complete and end >= len(lines) - 1:
                yield Line("")
                return
        if end > number + 1 and starts_table(line.text, lines[number + 1].text):
            yield from _side_tables([_cells(row.text) for row in lines[number:end]])
        else:
            yield from lines[number:end]
        number = end


def _side_tables(rows: list[list[str]]) -> Iterator[Line]:
    """Splits a wide table. Each part repeats the first column, so that its rows can be told apart."""
    starts = range(1, len(rows[0]), MAX_COLUMNS - 1)
    tables: list[list[Line]] = [[] for _ in starts]
    for row in rows:
        for table, start in zip(tables, starts, strict=True):
            if start > 1 and start >= len(row):
                break
            label = row[0] if start == 1 else row[0][:_LONGEST_ROW_LABEL].rstrip("\\")
            table.append(Line("|".join(["", label, *row[start : start + MAX_COLUMNS - 1], ""])))
    yield from tables[0]
    for table in tables[1:]:
        yield from (Line(""), *table)


def _cells(row: str) -> list[str]:
    cells = CELL_BORDER.split(row.lstrip(" \t>").removeprefix("|").rstrip())
    return cells if cells[-1] or len(cells) == 1 else cells[:-1]
