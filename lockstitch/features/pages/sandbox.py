"""Shuts a page's HTML into a frame from which its scripts reach nothing.

No policy keeps a document from navigating itself, but its parent's `frame-src` does. So a page is only ever
a frame's `srcdoc`, which has no address to be opened at, and inherits the policies of the document around it.

Only a header stops bare connections and name look-ups, which can spell out what a page holds. A file has no
headers, and not every browser knows that one. There, a page that outside content may have dictated is held:
it shows without scripts and links until its reader asks for them.
"""

import re
from html import escape

CONTENT_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; media-src data: blob:; font-src data:; frame-src 'none'; worker-src 'none'; "
    "base-uri about:; webrtc 'block'"
)
HEADERS = {
    # The one form is the asker's button. The frame may submit none.
    "content-security-policy": f"{CONTENT_POLICY}; form-action 'self'; frame-ancestors 'none'",
    # For what Chromium's content policy does not cover: WebRTC, preconnect and DNS prefetch.
    "connection-allowlist": "(response-origin); redirects=allow; webrtc=block",
    "x-dns-prefetch-control": "off",
    "x-robots-tag": "noindex, nofollow, noarchive",
}

# Without it, "#part" would mean the outer document.
_BASE = '<!doctype html><base href="about:srcdoc">'
# A refused link would leave an empty frame.
_PRELUDE = (
    _BASE
    + """<script>
delete window.RTCPeerConnection; delete window.webkitRTCPeerConnection;
addEventListener("click", event => {
  if (event.target.closest?.("a[href]:not([href^='#'])")) event.preventDefault();
});
</script>"""
)
_FRAME_STYLE = "display:block;flex:1;width:100%;min-height:0;border:0;background:#fff;color-scheme:light"
_BAR_STYLE = (
    "margin:0;padding:.5rem 1rem;background:#fff4d6;color:#1a2030;font:.8125rem/1.5 system-ui,sans-serif"
)
_RELEASE = """const frame = this.parentNode.nextElementSibling;
frame.sandbox = "allow-scripts"; frame.srcdoc = frame.dataset.whole; this.parentNode.remove()"""
_FIRST_WITH_ALLOWLIST = 152
_HAS_SCRIPTS = re.compile(r"<script|[\s/\"']on[a-z]{3,30}\s*=", re.IGNORECASE)
# Without scripts, only these tags make a browser look up a host. A tag's name cannot be spelt in another way,
# so renaming them holds however the rest is parsed. A link within the page stays.
_VOID_TAGS = re.compile(r"<(?:link|meta|base|area)\b", re.IGNORECASE)
_PAIRED_TAGS = re.compile(
    r"""<(?=/?(?:i?frame|set|animate)\b|a\b(?!(?: (?!href)[a-z-]+="[^"<>]*"){0,9} href="#))(/?)""",
    re.IGNORECASE,
)


def stops_connections(user_agent: str) -> bool:
    """Whether this browser obeys the `Connection-Allowlist` header."""
    chromium = re.search(r"Chrome/([0-9]{1,4})\.", user_agent)
    return bool(chromium and int(chromium[1]) >= _FIRST_WITH_ALLOWLIST)


def sandboxed_frame(title: str, html: str, *, is_held: bool = False) -> str:
    """Wraps the HTML in a frame, for a document that is under CONTENT_POLICY and whose body is a column."""
    frame, whole = f'<iframe title="{escape(title)}" style="{_FRAME_STYLE}"', escape(_PRELUDE + html)
    if not is_held:
        return f'{frame} sandbox="allow-scripts" srcdoc="{whole}"></iframe>'
    still = _PAIRED_TAGS.sub(r"<\1held-", _VOID_TAGS.sub("<param", html))
    frame += f' sandbox="" srcdoc="{escape(_BASE + still)}"'
    if not _HAS_SCRIPTS.search(html):
        return f"{frame}></iframe>"
    return (
        f'<p style="{_BAR_STYLE}">Scripts are off. The agent wrote this page after reading outside content, '
        "and here they could pass on what the page holds. "
        f'<button onclick="{escape(_RELEASE)}">Run its scripts</button></p>'
        f'{frame} data-whole="{whole}"></iframe>'
    )


def standalone_document(title: str, html: str, *, is_held: bool = False) -> str:
    """Wraps the HTML in a whole file. That has no headers, so the policy comes first in it."""
    return (
        "<!doctype html>\n"
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}; form-action \'none\'">\n'
        '<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="x-dns-prefetch-control" content="off">\n'
        f"<title>{escape(title)}</title>\n"
        '<body style="display:flex;flex-direction:column;height:100dvh;margin:0">\n'
        f"{sandboxed_frame(title, html, is_held=is_held)}\n"
    )
