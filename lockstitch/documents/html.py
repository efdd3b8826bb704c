"""All the text of an HTML document, with its links and table rows, in time that is linear in its size."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from lxml import etree  # type: ignore[import-untyped]

_BLOCK = re.compile(r"p|div|br|li|d[td]|tr|h[1-6]|pre|blockquote|section|article|caption|option")
_TAG = re.compile(r"</?([a-z][^\s/<>]*+)[^<>]*+>", re.IGNORECASE)
# These close themselves, or mark what is not to be read.
_SHALLOW = re.compile(r"html|head|body|base|title|script|style|template|a|p|br|li|tr|td|th")
# The parser stops in silence at an element that is nested about this deep.
_DEEPEST = 250


def _parse(source: str) -> Any:
    return etree.HTML(source.encode(), etree.HTMLParser(encoding="utf-8"))


def parse_html(source: str, parse: Callable[[str], Any] = _parse) -> Any:
    """Parses a page. One that never closes its tags nests too deep, so most of those are dropped."""
    tree = parse(source)
    if tree is not None and tree.xpath("count((//*)[last()]/ancestor::*)") >= _DEEPEST:
        return parse(_TAG.sub(_flattened, source))
    return tree


def _flattened(tag: re.Match[str]) -> str:
    name = tag[1].lower()
    return tag[0] if _SHALLOW.fullmatch(name) else "<br>" if _BLOCK.fullmatch(name) else ""


def html_text(tree: Any) -> str:
    etree.strip_elements(
        tree, "script", "style", "template", "title", etree.Comment, etree.PI, with_tail=False
    )
    lines = (" ".join(line.split()) for line in "".join(_pieces(tree)).split("\0"))
    return "\n".join(filter(None, lines))


def _pieces(tree: Any) -> Iterator[str]:
    """Yields the page's text, with a NUL, which HTML cannot hold, at the end of each line."""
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
