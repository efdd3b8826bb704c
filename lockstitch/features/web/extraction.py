"""Turns a downloaded body into a title and text. Slow, so callers run it in a thread."""

HTML_TYPES = ("text/html", "application/xhtml+xml")
_TEXT_TYPES = (
    "application/json",
    "application/xml",
    "application/csv",
    "application/x-ndjson",
    "application/yaml",
)


def is_readable(content_type: str) -> bool:
    return (
        content_type.startswith("text/")
        or content_type.endswith(("+json", "+xml"))
        or content_type in _TEXT_TYPES
    )


def title_and_text(body: bytes | str, content_type: str, url: str, *, max_bytes: int) -> tuple[str, str]:
    # Imported here because it is slow to load, and most processes never read a page.
    from trafilatura import extract, html2txt, load_html
    from trafilatura.utils import decode_file

    source = decode_file(body, max_size=max_bytes).removeprefix("\ufeff")
    if content_type not in HTML_TYPES:
        return "", source
    # trafilatura refuses a fragment that does not look like a whole document.
    tree = load_html(source)
    if tree is None:
        tree = load_html(f"<html><body>{source}</body></html>")
    if tree is None:
        return "", ""
    title = " ".join(tree.findtext(".//title", "").split())
    tree.resolve_base_href(handle_failures="discard")
    tree.make_links_absolute(url, resolve_base_href=False, handle_failures="discard")
    for unseen in tree.xpath("//script | //style | //template"):
        unseen.drop_tree()
    # Not given the URL, which it would log.
    text = extract(tree, output_format="markdown", include_links=True, include_tables=True)
    return title, text or html2txt(tree, clean=False)
