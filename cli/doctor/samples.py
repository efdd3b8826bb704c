"""What `doctor --live` posts, and whether Slack has stored each as it was meant."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from cli.doctor.findings import Finding, fail, ok
from lockstitch.surfaces.slack.formatting.message_text import readable
from lockstitch.surfaces.slack.outbound.post_once import marker_of

# Messages as Slack lists them.
Stored = Sequence[dict[str, Any]]

SENTENCES = ("This sentence came first. ", "This one was added to it. ", "This one ended it.")
# Escaping would spoil it, and it would notify nobody even if Slack took it for prose.
CODE = 'if (a < b && c) match(/(?<!x)y/, "<# &amp; #>");'
CODE_IN_A_LIST = f"1. Run this:\n\n   ```js\n   {CODE}\n   ```\n\n2. Read what it prints."
_HEADING = ("Row", "Square")
_ROWS = [(f"row {number}", str(number**2)) for number in range(1, 151)]
TABLE = "\n".join(f"| {' | '.join(row)} |" for row in (_HEADING, ("---", "---"), *_ROWS))
FILE = "name,amount\ncafé,1\n".encode()


def judge_stream(messages: Stored) -> Finding:
    text = " ".join(readable({"blocks": each.get("blocks")}).text for each in messages)
    if len(messages) == 1 and all(text.count(each.strip()) == 1 for each in SENTENCES):
        return ok("A reply that was written in three pieces is one message, and whole.")
    return _stored_wrongly("A reply that was written in three pieces is not one whole message", messages)


def judge_card(messages: Stored) -> Finding:
    if len(messages) != 1 or any(_of_type(messages, "button")):
        return _stored_wrongly("A card that was withdrawn is not one message without buttons", messages)
    if not marker_of(messages[0]):
        return fail("Slack dropped a card's metadata, without which a crash can leave a second copy.")
    return ok("A card was posted, lost its buttons when it was withdrawn, and kept its metadata.")


def judge_code(messages: Stored) -> Finding:
    if [_text(each).strip() for each in _of_type(messages, "rich_text_preformatted")] == [CODE]:
        return ok("Code under a list item is stored as code, unchanged.")
    return _stored_wrongly("Code under a list item is not stored as that code", messages)


def judge_table(messages: Stored) -> Finding:
    tables = [
        [tuple(_text(cell).strip() for cell in row) for row in table.get("rows") or []]
        for table in _of_type(messages, "table", "data_table")
    ]
    if all(rows[:1] == [_HEADING] for rows in tables) and [r for rows in tables for r in rows[1:]] == _ROWS:
        return ok(f"A table of {len(_ROWS)} rows is stored whole, as {len(tables)} tables with its heading.")
    return _stored_wrongly(
        f"A table of {len(_ROWS)} rows is not stored whole, as tables with its heading", messages
    )


def _stored_wrongly(problem: str, messages: Stored) -> Finding:
    lines = [
        f"{dict(Counter(block.get('type') for block in each.get('blocks') or []))} {_text(each)[:300]!r}"
        for each in messages
    ]
    return fail(f"{problem}. Slack holds:", "\n".join(lines) or "nothing")


def _of_type(node: Any, *types: str) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and node.get("type") in types:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _of_type(child, *types)


def _text(node: Any) -> str:
    pieces = _of_type(node, "text", "raw_text", "raw_number", "markdown", "mrkdwn", "link")
    return "".join(str(each.get("text", each.get("value", each.get("url", "")))) for each in pieces)
