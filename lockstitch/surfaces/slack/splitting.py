"""Divides a long, already defused answer into Slack messages that each stand alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from lockstitch.surfaces.slack.markdown import BROADCASTS, JOINER

MAX_BYTES = 9_000
MAX_BLOCKS = 40

# What is repeated or kept ahead of a message's own text must leave room for that text.
_MAX_LEAD_BYTES = 3_000
_MAX_INDENT = 200

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "text_join"])
_OWN_SLACK_BLOCK = {"heading_open", "hr", "table_open", "fence", "code_block"}
_BLOCK_STARTS = _OWN_SLACK_BLOCK | {"paragraph_open", "list_item_open", "blockquote_open"}

_VISIBLE = re.compile(r"\S")
_LINE_END = re.compile(r"\r\n?|\n")
_MARKS_ONLY = re.compile(r"[ \t>]*(?:`*|~*)")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_ENTITY = re.compile("&lt;")
# Ending a message here would turn "@hereafter" into a mention.
_MENTION_LOOKALIKE = re.compile(rf"@(?:{'|'.join(BROADCASTS)})[.-]?.", re.IGNORECASE)


def cut(text: str, start: int) -> int:
    """The end of the message that begins at `start`. As `text` grows, the answer can move backwards."""
    visible = _VISIBLE.search(text, start)
    if visible is None:
        return len(text)
    first = visible.start()

    def fits(end: int) -> bool:
        message = excerpt(text, start, end)
        return _size(message) <= MAX_BYTES and _count_slack_blocks(message) <= MAX_BLOCKS

    # Twice a message's size shows whether a block that begins in this one would fit in the next.
    horizon = min(len(text), first + 2 * MAX_BYTES)
    if horizon == len(text) and fits(len(text)):
        return len(text)
    for offsets in _cut_points(text[:horizon], first):
        end = _last_fitting([offset for offset in offsets if first < offset < horizon], fits)
        if end is not None:
            return end
    return first + 1


def excerpt(text: str, start: int, end: int, *, closed: bool = True) -> str:
    """`text[start:end]` as Markdown that stands alone. Blank lines at its start are left out."""
    visible = _VISIBLE.search(text, start, end)
    if visible is None:
        return ""
    first = visible.start()
    line_start = max(text.rfind("\n", 0, first), text.rfind("\r", 0, first)) + 1
    start = max(start, line_start, first - _MAX_INDENT)
    body = text[start:end]
    if start > 0:
        if not text[start - 1].isspace():
            body = _break_mentions_in_first_word(body)
        # Nothing after the first visible character is consulted, so more text cannot change the lead.
        lead, in_list = _context(text[: first + 1], start)
        body = _outdent(lead + body) if in_list else lead + body
    return body + _fence_closer(body) if closed else body


class _Outline:
    """The blocks of a text, and where its lines begin."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.line_starts = [0, *(found.end() for found in _LINE_END.finditer(text))]
        self.blocks = [(token, range(*token.map)) for token in _PARSER.parse(text) if token.map]

    def offset(self, line: int) -> int:
        return self.line_starts[line] if line < len(self.line_starts) else len(self.text)

    def line(self, line: int) -> str:
        return self.text[self.offset(line) : self.offset(line + 1)] if line >= 0 else ""


def _cut_points(text: str, first: int) -> Iterator[Sequence[int]]:
    """Places to cut, from the kind that disturbs a reader least to the kind that disturbs most."""
    outline = _Outline(text)
    outer: list[int] = []
    nested: list[int] = []
    bad_lines: set[int] = set()
    after_heading = False
    for token, lines in outline.blocks:
        if token.type not in _BLOCK_STARTS:
            continue
        begin, end = outline.offset(lines.start), outline.offset(lines.stop)
        if not after_heading:
            is_outer = token.level == 0 or (token.level == 1 and token.type == "list_item_open")
            (outer if is_outer else nested).append(begin)
        if token.type in _OWN_SLACK_BLOCK or token.type == "paragraph_open":
            after_heading = token.type == "heading_open"
        if token.type in ("fence", "table_open"):
            fits_in_next = begin > first and _size(text[begin:end]) <= MAX_BYTES
            head = lines[1:2] if token.type == "fence" else lines[1:3]
            bad_lines.update(lines[1:] if fits_in_next else head)
    yield outer
    yield nested
    yield [offset for line, offset in enumerate(outline.line_starts) if line not in bad_lines]
    yield [first + gap.end() for gap in re.finditer(r"[ \t]+", text[first:])]
    inside = {
        offset
        for pattern in (_ENTITY, _MENTION_LOOKALIKE)
        for found in pattern.finditer(text, first)
        for offset in range(found.start() + 1, found.end())
    }
    yield [offset for offset in range(first, len(text)) if offset not in inside]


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


def _count_slack_blocks(markdown: str) -> int:
    count = 0
    in_text = False
    for token in _PARSER.parse(markdown):
        if token.type in _OWN_SLACK_BLOCK:
            count, in_text = count + 1, False
        elif token.type in _BLOCK_STARTS and not in_text:
            count, in_text = count + 1, True
    return count


@lru_cache(maxsize=16)
def _context(text: str, start: int) -> tuple[str, bool]:
    """What a message from `start`, on the last line of `text`, must repeat, and whether it is in a list."""
    outline = _Outline(text)
    line = len(outline.line_starts) - 1
    around = {token.type: (token, lines.start) for token, lines in outline.blocks if line in lines}
    sent = text[outline.offset(line) : start]

    if "fence" in around:
        fence, opener = around["fence"]
        lead = sent if line == opener else _reopen_fence(fence, outline.line(opener), sent)
    elif "table_open" in around:
        header = around["table_open"][1]
        lead = outline.line(header) + (sent if line == header + 1 else outline.line(header + 1))
        if line > header + 1:
            lead += " ".join(_CELL_BORDER.findall(sent))  # Empty cells keep the rest in its columns.
    elif _is_row(outline.line(line)) and not _is_row(outline.line(line - 1)):
        lead = sent  # Presumably a header row.
    elif _is_unfinished_rule(outline, line):
        lead = outline.line(line - 1) + sent
    else:
        lead = sent if _MARKS_ONLY.fullmatch(sent) else ""  # Perhaps the start of a fence.
    return lead if _size(lead) <= _MAX_LEAD_BYTES else "", "list_item_open" in around


def _is_row(line: str) -> bool:
    return line.lstrip().startswith("|")


def _is_unfinished_rule(outline: _Outline, line: int) -> bool:
    """Whether this looks like the row of dashes under a table's header."""
    rows = [_is_row(outline.line(line - back)) for back in range(3)]
    return rows == [True, True, False] and not outline.line(line).strip("|-: \t")


def _reopen_fence(fence: Token, opener: str, sent: str) -> str:
    margin = _margin(fence, opener)
    language = "".join(fence.info.split()[:1])[:40]
    # The marks may be the first half of the closing fence.
    resumed = sent if _MARKS_ONLY.fullmatch(sent) and len(sent) <= _MAX_INDENT else margin
    return f"{margin}{fence.markup}{language}\n{resumed}"


def _margin(fence: Token, opener: str) -> str:
    """What keeps a line in the same quotes and list items as the fence's opening line."""
    return re.sub(r"[^>\t]", " ", opener.partition(fence.markup)[0])


def _fence_closer(markdown: str) -> str:
    if "```" not in markdown and "~~~" not in markdown:
        return ""
    newline = "" if markdown.endswith("\n") else "\n"
    outline = _Outline(markdown + newline)
    for token, lines in outline.blocks[-1:]:
        reaches_end = outline.offset(lines.stop) == len(outline.text)
        if token.type == "fence" and reaches_end and len(lines) == token.content.count("\n") + 1:
            return newline + _margin(token, outline.line(lines.start)) + token.markup
    return ""


def _outdent(markdown: str) -> str:
    """Moves the rest of a nested list item left: without its parents it would be read as indented code."""
    lines = markdown.split("\n")
    indents = [len(line) - len(line.lstrip(" \t")) for line in lines]
    shift = indents[0]
    for number, (line, indent) in enumerate(zip(lines, indents, strict=True)):
        if line.strip():
            shift = min(shift, indent)
        lines[number] = line[min(shift, indent) :]
    return "\n".join(lines)


def _break_mentions_in_first_word(body: str) -> str:
    """The second half of an address or a URL could read as a mention."""
    return re.sub(r"\A\S+", lambda word: re.sub(f"@{JOINER}?", "@" + JOINER, word[0]), body)
