"""The ZIP container of an Office file, read as tolerantly as Office reads it.

Other programs write these files too, with names in another case, backslashes, links to parts that are not
there, and unlisted types. Office opens them all, while the Python libraries refuse them.
"""

import posixpath
import re
from io import BytesIO
from typing import IO, Any, NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree  # type: ignore[import-untyped]

from lockstitch.documents.document import Unreadable

MAX_UNPACKED_BYTES = 300_000_000
MAX_RATIO = 100
MAX_PARTS = 10_000

_HARMLESS_BYTES = 10_000_000
_TYPES = "[content_types].xml"
_USUAL_MAIN_PARTS = ("word/document.xml", "xl/workbook.xml", "ppt/presentation.xml", "content.xml")
# Never read, and often the damaged part of a file that opens.
_UNREAD = re.compile(r"^docprops/|/(media|embeddings|fonts)/")
# "Strict Open XML" differs from the usual kind in its namespaces.
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)


class Link(NamedTuple):
    role: str
    part: str


class Package:
    """An opened Office file. Its parts are named in lower case, with no slash in front."""

    def __init__(self, data: bytes) -> None:
        self._archive = ZipFile(BytesIO(data))
        entries = self._archive.infolist()
        # The stated sizes can be trusted, as zipfile gives no more of a part than is stated.
        allowed = min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, MAX_RATIO * len(data)))
        if sum(entry.file_size for entry in entries) > allowed or len(entries) > MAX_PARTS:
            raise Unreadable("it unpacks to far more than its size. Share a smaller part, or a PDF or CSV.")
        self._parts = {_resolve("", entry.filename): entry for entry in entries if not entry.is_dir()}
        usual = (part for part in _USUAL_MAIN_PARTS if part in self._parts)
        self.main = self.linked("", "officeDocument") or next(usual, "")

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._parts[part])

    def xml(self, part: str) -> Any:
        return etree.fromstring(self._read(part), _PARSER)

    def root_name(self, part: str) -> str:
        _, root = next(etree.iterparse(self.open(part), ("start",), resolve_entities=False))
        return str(etree.QName(root).localname)

    def links(self, source: str) -> dict[str, Link]:
        """A part's links to parts that exist, by id. The package's own have the source ""."""
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {
            each.get("Id"): Link(
                each.get("Type", "").rpartition("/")[2], _resolve(folder, each.get("Target"))
            )
            for each in (self.xml(listing) if listing in self._parts else ())
        }
        return {key: link for key, link in links.items() if link.part in self._parts}

    def linked(self, source: str, role: str) -> str | None:
        return next((link.part for link in self.links(source).values() if link.role == role), None)

    def repaired(self, main_type: str) -> BytesIO:
        """A copy that python-docx and python-pptx accept. Templates and files with macros get `main_type`."""
        with ZipFile(output := BytesIO(), "w") as copy:
            copy.writestr("[Content_Types].xml", self._types(main_type))
            for part in self._parts.keys() - {_TYPES}:
                if part.endswith(".rels"):
                    copy.writestr(part, self._repaired_links(part))
                else:
                    copy.writestr(part, b"" if _UNREAD.search(part) else self._read(part))
        return output

    def _read(self, part: str) -> bytes:
        return _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", self.open(part).read())

    def _types(self, main_type: str) -> bytes:
        listed = self.xml(_TYPES)
        stated = {
            each.get("Extension", "").lower() or _resolve("", each.get("PartName")): each.get("ContentType")
            for each in listed
        }
        listed.clear()
        for part in self._parts:
            kind = stated.get(part) or stated.get(part.rpartition(".")[2])
            kind = main_type if part == self.main else None if _UNREAD.search(part) else kind
            tag = etree.QName(etree.QName(listed).namespace, "Override")
            etree.SubElement(listed, tag, PartName=f"/{part}", ContentType=kind or "application/octet-stream")
        return bytes(etree.tostring(listed))

    def _repaired_links(self, listing: str) -> bytes:
        links = self.xml(listing)
        for link in links:
            part = _resolve(posixpath.dirname(posixpath.dirname(listing)), link.get("Target"))
            if link.get("TargetMode") != "External" and part in self._parts:
                link.set("Target", f"/{part}")
            else:
                link.set("TargetMode", "External")
        return bytes(etree.tostring(links))


def _resolve(folder: str, target: str | None) -> str:
    path = unquote(target or "").replace("\\", "/").lower()
    return posixpath.normpath(posixpath.join("/", folder, path)).lstrip("/")
