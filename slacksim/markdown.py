"""How Slack reads Markdown: which parts it takes for code, and which blocks it makes of it."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["entity", "text_join"])
_OWN_BLOCKS = {"heading_open": "header", "hr": "divider", "table_open": "table"}
_TEXT_BLOCKS = ("paragraph_open", "fence", "code_block")


@dataclass
class Reading:
    # The type of each block that Slack stores.
    blocks: list[str] = field(default_factory=list)
    # Each fence and span. Slack shows these literally, entities included, and finds no mention in them.
    code: list[str] = field(default_factory=list)
    # Those of them that are blocks of their own.
    fences: list[str] = field(default_factory=list)
    # All else, with its entities not yet decoded.
    prose: list[str] = field(default_factory=list)
    # The cells of each table, row by row.
    tables: list[list[list[str]]] = field(default_factory=list)


@lru_cache(maxsize=64)
def read(markdown: str) -> Reading:
    """As CommonMark does, except that a fence counts only at column 0."""
    reading, lines = Reading(), re.split(r"\r\n?|\n", markdown)
    tokens = _PARSER.parse(markdown)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type in _OWN_BLOCKS:
            reading.blocks.append(_OWN_BLOCKS[token.type])
        elif token.type in _TEXT_BLOCKS and reading.blocks[-1:] != ["rich_text"]:
            reading.blocks.append("rich_text")
        match token.type:
            case "fence" if token.map and not lines[token.map[0]].startswith(token.markup):
                reading.prose.append(token.content)
            case "fence" | "code_block":
                reading.code.append(token.content)
                reading.fences.append(token.content.removesuffix("\n"))
            case "table_open":
                reading.tables.append([])
            case "tr_open":
                reading.tables[-1].append([])
            case "inline":
                reading.code += (part.content for part in _parts(token) if part.type == "code_inline")
                reading.prose.append("".join(map(_as_prose, _parts(token))))
                if before and before.type in ("th_open", "td_open"):
                    reading.tables[-1][-1].append(html.unescape(token.content))
    return reading


def _parts(token: Token) -> Iterator[Token]:
    for part in token.children or ():
        yield from _parts(part) if part.type == "image" else (part,)


def _as_prose(part: Token) -> str:
    return part.content if part.type in ("text", "text_special") else " "
