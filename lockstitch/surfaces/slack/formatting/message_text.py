"""Turns a Slack message object into text for a model. Any field may be missing or of the wrong type."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from lockstitch.text import storable

# Stands between an email's id and the number of its attachment.
ATTACHED = "."
MAX_CHARS = 60_000

_CUT_NOTE = "\n[The rest of this message was cut: it is too long.]"
_MAX_ATTACHMENTS = 30
_MAX_DEPTH = 10
_MAX_LIST_INDENT = 8

_Object = Mapping[str, Any]

_TOKEN_OR_ENTITY = re.compile(r"<([@#!][^<>\n]+|[a-zA-Z][\w+.-]*:[^<>\s|]+(?:\|[^<>]*)?)>|&(amp|lt|gt);")
_ENTITY = re.compile(r"&(amp|lt|gt);")
_CHARACTERS = {"amp": "&", "lt": "<", "gt": ">"}
_LABELLED_ID = re.compile(r"<(?:#|!subteam\^)(\w+)\|([^<>]+)>")
_LIST_MARKER = re.compile(r"^[ \t>]*(?:\d+|[a-z]|[ivx]+)\. ", re.MULTILINE)
_STYLE_MARKS = {"code": "`", "strike": "~", "italic": "_", "bold": "*"}


@dataclass(frozen=True)
class Readable:
    text: str
    has_quotes: bool  # Some of the text was not typed by the message's author.


def readable(message: Mapping[str, Any]) -> Readable:
    """Returns a message's text. `<@U1>` and unlabelled `<#C1>` stay, for the caller to name."""
    message = _object(message)
    quotes = _lines(_attachment(attachment, 0) for attachment in _objects(message, "attachments"))
    text = _lines([_body(message, _objects(message, "blocks")), _files(message), quotes])
    if len(text) > MAX_CHARS:
        text = text[: MAX_CHARS - len(_CUT_NOTE)] + _CUT_NOTE
    return Readable(text, has_quotes=bool(quotes) or any(map(_is_email, _objects(message, "files"))))


def email_text(file: Mapping[str, Any]) -> str:
    """Returns an email with its headers, or nothing for another file or one with no plain text."""
    if not (_is_email(file) and isinstance(body := file.get("plain_text"), str) and body.strip()):
        return ""
    headers = {
        **{name.capitalize(): _addresses(file, name) for name in ("from", "to", "cc")},
        "Date": _string(_object(file.get("headers")), "date"),
        "Subject": _string(file, "subject"),
        "Attached": ", ".join(_string(each, "filename") for each in _objects(file, "attachments")),
    }
    return _lines(f"{name}: {_one_line(value)}" for name, value in headers.items() if value) + f"\n\n{body}"


def attachment_ids(email_id: str) -> list[str]:
    """Numbers an email's attachments, as Slack does not always give them ids of their own."""
    return [f"{email_id}{ATTACHED}{number}" for number in range(1, _MAX_ATTACHMENTS + 1)]


def email_attachments(file: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Lists an email's attachments by id, each in the shape of a file."""
    attachments = _objects(file, "attachments") if _is_email(file) else []
    return {
        key: {
            "name": _string(each, "filename") or "no name",
            "mimetype": _string(each, "mimetype"),
            "size": _integer(each, "size"),
            "url_private": _string(each, "url"),
        }
        for key, each in zip(attachment_ids(_string(file, "id")), attachments, strict=False)
    }


def shared_files(message: Mapping[str, Any]) -> dict[str, str]:
    """Maps ids to the names of a message's files, also those in a forwarded message or an email."""
    holders = [_object(message), *_objects(message, "attachments")]
    files = (file for holder in holders for file in _objects(holder, "files"))
    return {
        key: storable(_one_line(_string(each, "name", "title"))[:200]) or "no name"
        for file in files
        if re.fullmatch(r"\w{1,64}", file_id := _string(file, "id")) and file.get("mode") != "tombstone"
        # An answer reads the last ones first, and an email's text matters most.
        for key, each in [*reversed(email_attachments(file).items()), (file_id, file)]
    }


def _body(holder: _Object, blocks: list[_Object]) -> str:
    """Joins `text` and `blocks`. They usually say the same, but a bot may put something else in each."""
    source = _string(holder, "text")
    text = _mrkdwn(source)
    reader = _BlockReader(labels=dict(_LABELLED_ID.findall(source)))
    rendered = _lines(reader.render(block, 0) for block in blocks)
    if rendered and _says_all_of(rendered, text):
        return rendered
    return text if text and _says_all_of(text, rendered) else _lines([text, rendered])


def _says_all_of(text: str, other: str) -> bool:
    words, other_words = (re.findall(r"[^\W_]+", _LIST_MARKER.sub("", each)) for each in (text, other))
    return set(other_words) <= set(words) or "".join(other_words) == "".join(words)


def _attachment(attachment: _Object, depth: int) -> str:
    if depth > _MAX_DEPTH:
        return ""
    blocks = _objects(attachment, "blocks")
    for shared in _objects(attachment, "message_blocks"):
        blocks += _objects(_object(shared.get("message")), "blocks")
    content = _lines(
        [
            _mrkdwn(_string(attachment, "pretext")),
            _link(_string(attachment, "title_link"), _mrkdwn(_string(attachment, "title"))),
            _body(attachment, blocks),
            *(_field(field) for field in _objects(attachment, "fields")),
            *(_button(action) for action in _objects(attachment, "actions")),
            _files(attachment),
            *(_attachment(inner, depth + 1) for inner in _objects(attachment, "attachments")),
        ]
    ) or _mrkdwn(_string(attachment, "fallback"))
    content = _lines([content, _mrkdwn(_string(attachment, "footer"))])
    return f"[{_attachment_label(attachment, blocks)}]\n{_quote(content)}" if content else ""


def _attachment_label(attachment: _Object, blocks: list[_Object]) -> str:
    author_id = _string(attachment, "author_id")
    author = _string(attachment, "author_name", "author_subname") or (author_id and f"<@{author_id}>")
    url = _string(attachment, "from_url", "original_url", "app_unfurl_url")
    if attachment.get("is_share"):
        kind = "Forwarded message"
    elif attachment.get("is_msg_unfurl"):
        kind = "Linked message"
    elif url:
        kind = "Link preview"
    elif blocks and all(block.get("type") == "table" for block in blocks):
        kind = "Pasted table"
    else:
        kind = "Attachment"
    return _one_line(kind + (author and f" from {author}") + (url and f": {url}"))


def _field(field: _Object) -> str:
    return ": ".join(filter(None, (_mrkdwn(_string(field, key)) for key in ("title", "value"))))


def _button(button: _Object) -> str:
    url = _string(button, "url")
    return url and _link(url, _string(button, "text") or _string(_object(button.get("text")), "text"))


def _files(holder: _Object) -> str:
    return _lines(_file(file) for file in _objects(holder, "files"))


def _file(file: _Object) -> str:
    if file.get("mode") == "tombstone":
        return "[File: deleted]"
    if _is_email(file):
        sender, subject = _addresses(file, "from"), _string(file, "subject", "title", "name")
        return _one_line(f"[Email{sender and f' from {sender}'}: {subject or 'no subject'}]")
    size = _integer(file, "size")
    kind = _string(file, "mimetype", "pretty_type", "filetype")
    details = ", ".join(filter(None, [kind, _file_size(size) if size else ""]))
    return _one_line(f"[File: {_string(file, 'name', 'title') or 'no name'}{details and f' ({details})'}]")


def _is_email(file: _Object) -> bool:
    return "email" in (file.get("mode"), file.get("filetype"))


def _addresses(email: _Object, header: str) -> str:
    people = _objects(email, header)
    return ", ".join(_link(_string(each, "address"), _string(each, "name", "original")) for each in people)


def _file_size(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"


@dataclass(frozen=True)
class _BlockReader:
    labels: Mapping[str, str]  # Rich text has only the ids of channels and groups; `text` may name them.

    def render(self, node: _Object, depth: int) -> str:
        if depth > _MAX_DEPTH:
            return ""

        def children(key: str = "elements") -> list[str]:
            return [self.render(child, depth + 1) for child in _objects(node, key)]

        match node.get("type"):
            case "mrkdwn":
                return _mrkdwn(_string(node, "text"))
            case "plain_text":
                return _unescape(_string(node, "text"))
            case "markdown" | "raw_text":
                return _string(node, "text")
            case "raw_number":
                return _string(node, "text", "value")
            case "context":
                return " ".join(filter(None, children()))
            case "image":
                description = _string(node, "alt_text") or _string(_object(node.get("title")), "text")
                return f"[Image: {description}]" if description else "[Image]"
            case "button":
                return _button(node)
            case "table" | "data_table":
                return self._table(node, depth)
            case "rich_text_section":
                return self._inlines(node)
            case "rich_text_quote":
                return _quote(self._inlines(node))
            case "rich_text_preformatted":
                return f"```{_string(node, 'language')}\n{self._inlines(node)}\n```"
            case "rich_text_list":
                return _list(node, children())
        # Headers, sections, actions and rich text, and a fair reading of kinds that Slack adds later.
        parts = [self._part(node, key, depth) for key in ("title", "subtitle", "text", "body", "description")]
        return _lines([*parts, *children("fields"), *children(), self._part(node, "accessory", depth)])

    def _part(self, node: _Object, key: str, depth: int) -> str:
        part = node.get(key)
        return self.render(part, depth + 1) if isinstance(part, Mapping) else _mrkdwn(_string(node, key))

    def _table(self, table: _Object, depth: int) -> str:
        rows = [
            [_one_line(self.render(_object(cell), depth + 1)).replace("|", r"\|") for cell in _items(row)]
            for row in _items(table.get("rows"))
        ]
        return _lines(f"| {' | '.join(cells)} |" for cells in rows if cells)

    def _inlines(self, node: _Object) -> str:
        return "".join(_styled(self._inline(element), element) for element in _objects(node, "elements"))

    def _inline(self, element: _Object) -> str:
        match element.get("type"):
            case "user" if user := _string(element, "user_id"):
                return f"<@{user}>"
            case "channel" if channel := _string(element, "channel_id"):
                return _token(f"#{channel}|{self.labels.get(channel, '')}")
            case "usergroup" if group := _string(element, "usergroup_id"):
                return _token(f"!subteam^{group}|{self.labels.get(group, '')}")
            case "broadcast" if audience := _string(element, "range"):
                return f"@{audience}"
            case "emoji" if name := _string(element, "name"):
                tone = _integer(element, "skin_tone")
                return f":{name}::skin-tone-{tone}:" if tone else f":{name}:"
            case "date":
                return _date(_string(element, "timestamp"), _string(element, "fallback"))
        return _link(_string(element, "url"), _string(element, "text", "value"))


def _styled(text: str, element: _Object) -> str:
    core = marked = text.strip()
    for style, mark in _STYLE_MARKS.items():
        # Marks next to a URL would read as part of it.
        if _object(element.get("style")).get(style) and "url" not in element:
            marked = mark + marked + mark
    return text.replace(core, marked, 1) if core else text


def _list(node: _Object, items: list[str]) -> str:
    indent = "    " * min(_integer(node, "indent"), _MAX_LIST_INDENT)
    ordered = node.get("style") == "ordered"
    text = _lines(
        f"{indent}{f'{number}.' if ordered else '-'} {item}"
        for number, item in enumerate(items, start=_integer(node, "offset") + 1)
    )
    return _quote(text) if node.get("border") else text


def _mrkdwn(text: str) -> str:
    # One pass, so that what an entity stands for is never taken for a token.
    return _TOKEN_OR_ENTITY.sub(lambda found: _token(found[1]) if found[1] else _CHARACTERS[found[2]], text)


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda found: _CHARACTERS[found[1]], text)


def _token(token: str) -> str:
    target, _, label = _unescape(token).partition("|")
    if target.startswith("@"):
        return f"<{target}>"
    if target.startswith("#"):
        return f"#{label}" if label else f"<{target}>"
    if not target.startswith("!"):
        return _link(target, label)
    match target[1:].split("^"):
        case ["subteam", group, *_]:
            return "@" + (label.removeprefix("@") or f"group-{group}")
        case ["date", timestamp, *_]:
            return _date(timestamp, label)
        case [("here" | "channel" | "everyone") as audience]:
            return f"@{audience}"
    return label or f"<{target}>"


def _link(url: str, label: str) -> str:
    address = url.removeprefix("mailto:").removeprefix("tel:")
    if not label or label in (url, address, url.partition("://")[2]):
        return address
    return f"{label} ({address})" if address else label


def _date(timestamp: str, fallback: str) -> str:
    if fallback:
        return fallback
    try:
        return datetime.fromtimestamp(int(timestamp), UTC).strftime("%Y-%m-%d %H:%M UTC")
    except (ValueError, OverflowError, OSError):
        return timestamp


def _quote(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def _lines(parts: Iterable[str]) -> str:
    return "\n".join(part.rstrip() for part in parts if part.strip())


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _object(value: object) -> _Object:
    return value if isinstance(value, Mapping) else {}


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _objects(holder: _Object, key: str) -> list[_Object]:
    return [item for item in _items(holder.get(key)) if isinstance(item, Mapping)]


def _string(holder: _Object, *keys: str) -> str:
    """Returns the first of these fields that holds text or a number."""
    for key in keys:
        value = holder.get(key)
        if isinstance(value, str) and value:
            return value[: 2 * MAX_CHARS]
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30:
            return str(value)
    return ""


def _integer(holder: _Object, key: str) -> int:
    value = holder.get(key)
    return value if isinstance(value, int) and 0 < value < 2**63 else 0
