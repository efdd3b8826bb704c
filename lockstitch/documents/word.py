"""A Word document as Markdown-like lines.

It walks the XML, as python-docx's own `text` leaves out tracked insertions, content controls and text boxes.
"""

import email.policy
import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import docx
from docx.opc.constants import CONTENT_TYPE
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml

from lockstitch.documents.document import table_row
from lockstitch.documents.html import html_text, parse_html
from lockstitch.documents.package import Package
from lockstitch.documents.plain_text import decode

_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# A fallback repeats its text box for old versions of Word.
_UNSEEN = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "Fallback"}
_NOTES = {"footnotes": "footnote", "endnotes": "endnote", "comments": "comment"}


def word_lines(file: BytesIO, remarks: list[str]) -> Iterator[str]:
    document = docx.Document(file)
    body = document.element.body
    if body.xpath(".//w:ins | .//w:del"):
        remarks.append("The document has tracked changes, and is shown as if all were accepted.")
    if body.xpath(".//pic:pic"):
        remarks.append("Pictures in the document are not shown.")
    related = [
        (link.reltype.rpartition("/")[2], link.target_part)
        for link in document.part.rels.values()
        if not link.is_external
    ]
    settings = {role: parse_xml(part.blob) for role, part in related if role in ("styles", "numbering")}
    styles = {style.get(qn("w:styleId")): style for style in _within(settings.get("styles", ()), "style")}
    lists = _Lists(settings.get("numbering"))
    yield from _Walker(document.part, styles, lists).blocks(body)

    extras: list[str] = []
    for role, part in related:
        walker = _Walker(part, styles, lists)
        if role in ("header", "footer") and (text := walker.flat(parse_xml(part.blob))):
            extras.append(f"[{role}] {text}")
        elif role in _NOTES:
            for note in parse_xml(part.blob).findall(qn(f"w:{_NOTES[role]}")):
                if text := walker.flat(note):
                    author = f" {name}:" if (name := note.get(qn("w:author"))) else ""
                    extras.append(f"[{_NOTES[role]} {note.get(qn('w:id'))}]{author} {text}")
    if extras:
        yield from ["", *dict.fromkeys(extras)]


def _inserted(part: Any) -> Iterator[str]:
    """The lines of a whole file that Word merges in on opening, as many web applications export."""
    data = part.blob if part else b""
    if data.startswith(b"PK"):
        yield from word_lines(Package(data).repaired(CONTENT_TYPE.WML_DOCUMENT_MAIN), [])
        return
    if part and part.content_type == "message/rfc822":
        page: Any = email.message_from_bytes(data, policy=email.policy.default).get_body(("html", "plain"))
        data = page.get_payload(decode=True) if page else b""
    if not data.strip() or data.startswith(b"{\\rtf"):
        yield "[inserted content that could not be read]"
    else:
        yield html_text(parse_html(decode(data, "text/html").text))


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _value(element: Any, path: str) -> str:
    found = None if element is None else element.find("/".join(qn(f"w:{step}") for step in path.split("/")))
    return "" if found is None else str(found.get(qn("w:val"), ""))


def _within(element: Any, *names: str) -> Iterator[Any]:
    """The children of these names, also where a content control or a tracked change wraps them."""
    for child in element:
        if _name(child) in names:
            yield child
        elif _name(child) not in _UNSEEN:
            yield from _within(child, *names)


class _Lists:
    """Counts list items, as Word stores no numbers and people ask about "clause 4.2"."""

    def __init__(self, numbering: Any) -> None:
        self._levels: dict[str, list[Any]] = {}
        self._counts: dict[str, dict[int, int]] = {}
        if numbering is not None:
            shapes = {shape.get(qn("w:abstractNumId")): shape for shape in _within(numbering, "abstractNum")}
            for entry in _within(numbering, "num"):
                shape = shapes.get(_value(entry, "abstractNumId"), ())
                self._levels[entry.get(qn("w:numId"))] = list(_within(shape, "lvl"))

    def next_marker(self, list_id: str, depth: int) -> str:
        levels = self._levels.get(list_id, [])
        if depth >= len(levels):
            return ""
        if _value(levels[depth], "numFmt") == "bullet":
            return "- "
        starts = [int(_value(level, "start") or 1) for level in levels]
        counts = {at: count for at, count in self._counts.get(list_id, {}).items() if at <= depth}
        counts[depth] = counts.get(depth, starts[depth] - 1) + 1
        self._counts[list_id] = counts
        marker = _value(levels[depth], "lvlText")
        for at, level in enumerate(levels):
            marker = marker.replace(f"%{at + 1}", _spelt(counts.get(at, starts[at]), _value(level, "numFmt")))
        return f"{marker} " if marker else ""


def _spelt(number: int, form: str) -> str:
    text = str(number)
    if form.endswith("Letter") and 1 <= number <= 26:
        text = chr(ord("a") + number - 1)
    elif form.endswith("Roman") and 1 <= number < 40:
        text = (
            "x" * (number // 10) + ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")[number % 10]
        )
    return text.upper() if form.startswith("upper") else text


class _Walker:
    def __init__(self, part: Any, styles: dict[str, Any], lists: _Lists) -> None:
        self._part, self._styles, self._lists = part, styles, lists

    def flat(self, element: Any) -> str:
        return " ".join(self.blocks(element)).strip()

    def blocks(self, element: Any) -> Iterator[str]:
        for block in _within(element, "p", "tbl", "altChunk"):
            if _name(block) == "altChunk":
                yield from _inserted(self._part.related_parts.get(block.get(qn("r:id"))))
            elif _name(block) == "tbl":
                yield from ["", *(table_row(self._cells(row)) for row in _within(block, "tr")), ""]
            elif text := self._inline(block).strip():
                yield self._prefix(block) + text

    def _cells(self, row: Any) -> Iterator[str]:
        yield from [""] * int(_value(row, "trPr/gridBefore") or 0)
        for cell in _within(row, "tc"):
            yield "\n".join(self.blocks(cell))
            yield from [""] * (int(_value(cell, "tcPr/gridSpan") or 1) - 1)

    def _prefix(self, paragraph: Any) -> str:
        style = self._styles.get(_value(paragraph, "pPr/pStyle"))
        list_id = _value(paragraph, "pPr/numPr/numId") or _value(style, "pPr/numPr/numId")
        depth = int(_value(paragraph, "pPr/numPr/ilvl") or _value(style, "pPr/numPr/ilvl") or 0)
        marker = self._lists.next_marker(list_id, depth)
        if heading := re.fullmatch(r"title|heading (\d)", _value(style, "name").lower()):
            return f"{'#' * int(heading[1] or 1)} {marker}"
        return "  " * depth + marker

    def _inline(self, element: Any) -> str:
        name = _name(element)
        if name in _UNSEEN:
            return ""
        if name == "t":
            return str(element.text or "")
        if name in _CHARACTERS:
            return _CHARACTERS[name]
        if name == "txbxContent":
            return f" [text box: {self.flat(element)}] "
        if (note := name.removesuffix("Reference")) in _NOTES.values():
            return f"[{note} {element.get(qn('w:id'))}]"
        text = "".join(self._inline(child) for child in element)
        if name == "hyperlink" and (link := self._part.rels.get(element.get(qn("r:id")))):
            return text if text == link.target_ref else f"[{text}]({link.target_ref})"
        return text
