"""Turns a downloaded page into a title and text. This runs in a child process, as it can be slow."""

import json
from typing import Any

from trafilatura import extract, html2txt, load_html
from trafilatura.utils import decode_file

from lockstitch.documents.html import html_text, parse_html
from lockstitch.text import storable

# Looking for the main content takes seconds and hundreds of megabytes beyond this many elements.
MOST_ELEMENTS_WEIGHED = 30_000


def main(request: bytes) -> bytes:
    """Takes a line of JSON and then the body, and gives the title on one line and then the text."""
    header, _, body = request.partition(b"\n")
    page = json.loads(header)
    source = body.decode() if page["is_decoded"] else decode_file(body, max_size=page["max_bytes"])
    source = source.removeprefix("\ufeff")
    title, text = _title_and_text(source, page["url"]) if page["is_html"] else ("", source)
    # Links that are made absolute can multiply a page's length.
    return storable(f"{title}\n{text}"[: page["max_bytes"]]).encode()


def _load(source: str) -> Any:
    """Parses HTML. A fragment is wrapped, as trafilatura refuses what is not a whole document."""
    tree = load_html(source)
    return load_html(f"<html><body>{source}</body></html>") if tree is None else tree


def _title_and_text(source: str, url: str) -> tuple[str, str]:
    if (tree := parse_html(source, _load)) is None:
        return "", ""
    title = " ".join(tree.findtext(".//title", "").split())
    tree.resolve_base_href(handle_failures="discard")
    tree.make_links_absolute(url, resolve_base_href=False, handle_failures="discard")
    if tree.xpath("count(//*)") > MOST_ELEMENTS_WEIGHED:
        return title, html_text(tree)
    for unseen in tree.xpath("//script | //style | //template"):
        unseen.drop_tree()
    # Not given the URL, which it would log.
    text = extract(tree, output_format="markdown", include_links=True, include_tables=True)
    return title, text or html2txt(tree, clean=False)
