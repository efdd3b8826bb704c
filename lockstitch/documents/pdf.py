"""The text of a PDF, page by page."""

import re
import time
from collections.abc import Iterator
from io import BytesIO
from itertools import groupby

from pypdf import PageObject, PdfReader
from pypdf.errors import PdfReadError

from lockstitch.documents.document import PROTECTED, Document, Unreadable, gather
from lockstitch.text import one_line

# Short of the child's own limit, so that a long PDF gives its first pages and not an error.
MAX_SECONDS = 20

_END_BYTES = 4_096


def read_pdf(data: bytes) -> Document:
    reader = _open(data)
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable(PROTECTED)
    count = len(reader.pages)
    if not count:
        raise Unreadable("it has no pages.")
    deadline = time.monotonic() + MAX_SECONDS
    textless: list[int] = []
    damaged: list[int] = []
    unread: list[int] = []

    def pages() -> Iterator[str]:
        for number, page in enumerate(reader.pages, 1):
            try:
                text = "\n".join([page.extract_text(), *_form_entries(page)]).strip()
            except MemoryError:
                raise
            except Exception:  # One broken page should not cost the others.
                damaged.append(number)
            else:
                if text:
                    yield f"[Page {number}]\n{text}"
                else:
                    textless.append(number)
            if time.monotonic() > deadline:
                unread.extend(range(number + 1, count + 1))
                return

    text, remarks = gather(pages(), "\n\n")
    if len(damaged) == count:
        raise Unreadable("its pages are damaged. Save it again and share the new copy.")
    if len(textless) == count:
        remarks.append("The PDF has no text; it is probably a scan.")
    elif textless:
        remarks.append(f"There is no text on {_listed(textless)} (scanned, pictures only, or blank).")
    if damaged:
        remarks.append(f"Damage kept {_listed(damaged)} from being read.")
    if unread:
        remarks.append(f"There was no time to read {_listed(unread)}.")
    return Document("application/pdf", text, " ".join(remarks), pages=count)


def _open(data: bytes) -> PdfReader:
    try:
        return PdfReader(BytesIO(data))
    except PdfReadError:
        if not re.search(rb"trailer|/XRef", data[-_END_BYTES:]):
            raise  # It was cut short, and pages may be missing.
        # Viewers do without the last lines. Given an ending that points nowhere, pypdf finds its own way.
        return PdfReader(BytesIO(data + b"\nstartxref\n1\n%%EOF\n"))


def _form_entries(page: PageObject) -> Iterator[str]:
    """What was typed into the page's form fields, which is no part of its text."""
    for reference in page.annotations or []:
        field = reference.get_object()
        if isinstance(field, dict) and field.get("/Subtype") == "/Widget":
            if "/T" not in field and "/Parent" in field:
                field = field["/Parent"]
            if "/T" in field and "/V" in field and isinstance(value := field["/V"], str) and value:
                yield f"[Form field] {field['/T']}: {value.removeprefix('/')}"


def _listed(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{'pages' if len(numbers) > 1 else 'page'} {one_line(spans, 200)}"
