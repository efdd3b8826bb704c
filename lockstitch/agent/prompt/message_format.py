"""How people's messages are written out for a model, so that nobody can pose as somebody else."""

import re
from collections.abc import Sequence
from datetime import UTC, tzinfo
from html import escape
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from lockstitch.agent.llm.tokens import clip, estimate_tokens, fair_shares
from lockstitch.conversations.models import Message, MessageKind, MessageState, Origin
from lockstitch.conversations.uploads import is_upload
from lockstitch.identity.models import MembershipStatus

_UNSEEN = r"\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
_NAMES = "|".join(
    f"[{_UNSEEN}]*+".join(name)
    for name in ("message", "context", "note", "summary", "shared_file", "your_reply")
)
# Look-alike brackets and invisible characters would fool a model too. HTML's own `<summary>` is no heading.
_BRACKETS = "<＜﹤‹〈⟨"
_OUR_TAGS = re.compile(
    rf"[{_BRACKETS}](?!/?summary>)(?=[\s/{_UNSEEN}]*+(?:{_NAMES})(?![\w-]))", re.IGNORECASE
)
# The zeros set ours apart from a file's own. Some servers write `&` in JSON as its code.
_OUR_ESCAPES = re.compile(rf"(?:&|\\u0026)#000({'|'.join(str(ord(each)) for each in _BRACKETS)});")
_LABELS = {
    MembershipStatus.GUEST: "guest",
    MembershipStatus.OUTSIDER: "outsider",
    MembershipStatus.BOT: "bot",
    MembershipStatus.UNKNOWN: "unverified",
}
_SENDERS = {
    Origin.SCHEDULE: "a scheduled task",
    Origin.BACKGROUND: "you, in another conversation",
    Origin.WEBHOOK: "an admin",
    Origin.TRIGGER: "an admin",
    Origin.RESUMPTION: "you, earlier",
    Origin.REPORT: "a background task",
}
_CONTINUE = "Continue from where your last answer stopped."


def defused(text: str) -> str:
    """The text, with nothing in it that could pass for a heading or a note of ours."""
    return _OUR_TAGS.sub(lambda bracket: f"&#000{ord(bracket[0])};", text)


def restored(text: str) -> str:
    """A model's words or JSON, with what it has copied from a defused text as that really is."""
    return _OUR_ESCAPES.sub(lambda escaped: chr(int(escaped[1])), text)


def frame(tag: str, text: str, **attributes: str) -> str:
    """Puts a heading above the text. There is no closing tag, as small models would copy the markup."""
    written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
    return f"<{tag}{written}/>\n{defused(text)}"


def note(text: str) -> str:
    return f"<note>{defused(text)}</note>"


def zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC


def frame_message(message: Message, zone: tzinfo, tokens: int, *, is_request: bool) -> str:
    text = _CONTINUE if message.kind is MessageKind.CONTINUE else message.request
    # Slack's text names its files already.
    named = [f"[File: {name}]" for key, name in (message.files or {}).items() if is_upload(key)]
    text = "\n".join(filter(None, [text, *named]))
    if len(kept := clip(text, tokens)) < len(text):
        text = f"{kept}\n[The rest of this message is cut: it is too long for you.]"
    label = "bot" if message.from_bot else _LABELS.get(message.author.standing)
    author = {"from": message.author.name, **({"who": label} if label else {})}
    if message.kind.origin is not Origin.PERSON:
        author = {"from": _SENDERS[message.kind.origin], "for": message.author.name}
    return frame(
        "message" if is_request else "context",
        text,
        **author,
        at=f"{message.sent_at.astimezone(zone):%Y-%m-%d %H:%M}",
    )


def frame_thread(messages: Sequence[Message], root: str, zone: tzinfo, tokens: int) -> list[str]:
    """Writes out a thread: always its requests and its root, then the newest of the rest that fit."""
    requests = [message for message in messages if message.state is MessageState.ASKED]
    shares = fair_shares([estimate_tokens(request.text) + 20 for request in requests], tokens)
    framed = {
        r.id: frame_message(r, zone, share, is_request=True)
        for r, share in zip(requests, shares, strict=True)
    }
    left = tokens - sum(map(estimate_tokens, framed.values()))
    others = [message for message in reversed(messages) if message.id not in framed]
    for message in sorted(others, key=lambda message: message.source_id != root):
        text = frame_message(message, zone, tokens // 3, is_request=False)
        left -= estimate_tokens(text)
        if left < 0 and message.source_id != root:
            break
        framed[message.id] = text

    lines = [framed[message.id] for message in messages if message.id in framed]
    if left_out := len(messages) - len(framed):
        after_root = int(messages[0].id in framed)
        lines.insert(after_root, note(f"{left_out} older messages are missing here, as they do not fit."))
    return lines
