"""All the text of an HTML document, with its links and table rows, in time that is linear in its size."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree  # type: ignore[import-untyped]

_BLOCK = re.compile(r"p|div|br|li|d[td]|tr|h[1-6]|pre|blockquote|section|article|caption|option")


def parse_html(source: str) -> Any:
    return etree.HTML(source.encode(), etree.HTMLParser(encoding="utf-8"))


def html_text(tree: Any) -> str:
    etree.strip_elements(
        tree, "script", "style", "template", "title", etree.Comment, etree.PI, with_tail=False
    )
    lines = (" ".join(line.split()) for line in "".join(_pieces(tree)).split("\0"))
    return "\n".join(filter(None, lines))


def _pieces(tree: Any) -> Iterator[str]:
    """NUL, which HTML cannot hold, ends a line."""
    open_cells = 0
    for event, element in etree.iterwalk(tree, ("start", "end")):
        tag, begins = element.tag, event == "start"
        if tag in ("td", "th"):
            open_cells += 1 if begins else -1
            yield "| " if begins else " "
        elif tag == "a" and (address := element.get("href")):
            yield "[" if begins else f"]({address})"
        elif _BLOCK.fullmatch(tag):
            yield "|" if tag == "tr" and not begins else ""
            yield " " if open_cells and tag != "tr" else "\0"
        yield (element.text if begins else element.tail) or ""
