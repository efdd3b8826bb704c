import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstitch.surfaces.slack.formatting.message_text import MAX_CHARS, Readable, readable

RECORDINGS = Path(__file__).parents[4] / "../shared/data/slack"


def node(kind, *elements, **fields):
    return {"type": kind, "elements": list(elements), **fields}


def words(text, kind="text", **fields):
    return {"type": kind, "text": text, **fields}


def line(*elements):
    return node("rich_text_section", *elements)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<https://a.example/?a=1&amp;b=2|the docs>", "the docs (https://a.example/?a=1&b=2)"),
        ("<https://a.example> <http://b.example|b.example>", "https://a.example http://b.example"),
        ("<mailto:ops@a.example|ops@a.example>", "ops@a.example"),
        ("<@U1|old> <#C1|general> <#C2> <#C3|>", "<@U1> #general <#C2> <#C3>"),
        ("<!subteam^S1|@oncall> <!subteam^S2> <!here|here>", "@oncall @group-S2 @here"),
        ("<!date^0^{date}|Thursday> <!date^0^{date}>", "Thursday 1970-01-01 00:00 UTC"),
        ("&lt;https://a.example|x&gt; &amp;lt;", "<https://a.example|x> &lt;"),
        ("a < b > c", "a < b > c"),
    ],
)
def test_tokens(text, expected):
    assert readable({"text": text}) == Readable(expected, has_quotes=False)


def test_rich_text_is_read_once():
    block = node(
        "rich_text",
        line(
            words("Plan ", style={"bold": True}), words("for "), node("channel", channel_id="C1"), words("\n")
        ),
        node("rich_text_list", line(words("build")), style="ordered"),
        node("rich_text_list", line(node("user", user_id="U1")), style="ordered", indent=1),
        node("rich_text_quote", words("said")),
        node("rich_text_preformatted", words("a < b")),
    )
    text = "*Plan* for <#C1|ops>\n1. build\n    a. <@U1>\n&gt; said\n```a &lt; b```"
    assert readable({"text": text, "blocks": [block]}).text == (
        "*Plan* for #ops\n1. build\n    1. <@U1>\n> said\n```\na < b\n```"
    )


def test_an_alert_made_of_blocks():
    button = {"type": "button", "text": words("Runbook", "plain_text"), "url": "https://a.example/r"}
    blocks = [
        {"type": "header", "text": words("Disk full", "plain_text")},
        {"type": "section", "text": words("On *db*", "mrkdwn"), "fields": [words("97%", "mrkdwn")]},
        {"type": "divider"},
        node("context", {"type": "image", "alt_text": "graph"}, words("prod", "mrkdwn")),
        words("**Act** now", "markdown"),
        node("actions", button, {"type": "button", "text": words("Mute", "plain_text")}),
    ]
    assert readable({"text": "Alert 7", "blocks": blocks}) == Readable(
        "Alert 7\nDisk full\nOn *db*\n97%\n[Image: graph] prod\n**Act** now\nRunbook (https://a.example/r)",
        False,
    )


@pytest.mark.parametrize(
    ("attachment", "expected"),
    [
        (
            {"pretext": "New", "title": "Down", "fields": [{"title": "Count", "value": 0}], "fallback": "x"},
            "[Attachment]\n> New\n> Down\n> Count: 0",
        ),
        ({"fallback": "one\rtwo"}, "[Attachment]\n> one\n> two"),
        ({"from_url": "https://a.example", "title": "Home"}, "[Link preview: https://a.example]\n> Home"),
        (
            {
                "is_share": True,
                "author_id": "U2",
                "text": "ship it",
                "message_blocks": [{"message": {"blocks": [node("rich_text", line(words("ship it")))]}}],
                "files": [{"name": "plan.txt"}],
            },
            "[Forwarded message from <@U2>]\n> ship it\n> [File: plan.txt]",
        ),
        (
            {
                "blocks": [
                    {"type": "table", "rows": [[words("a|b", "raw_text"), None, node("raw_number", value=2)]]}
                ]
            },
            "[Pasted table]\n> | a\\|b |  | 2 |",
        ),
    ],
)
def test_attachments_are_quoted(attachment, expected):
    assert readable({"text": "Look", "attachments": [attachment]}) == Readable("Look\n" + expected, True)


def test_an_empty_attachment_is_no_quote():
    assert readable({"text": "hi", "attachments": [{"id": 1}]}) == Readable("hi", False)


def test_files_are_named():
    files = [{"name": "q.csv", "mimetype": "text/csv", "size": 2500}, {"file_access": "check_file_info"}]
    assert readable({"files": files}).text == "[File: q.csv (text/csv, 2.5 kB)]\n[File: no name]"


def test_long_messages_are_cut_with_a_note():
    text = readable({"attachments": [{"text": "word " * 5000}] * 10}).text
    assert len(text) == MAX_CHARS
    assert text.endswith("too long.]")


def test_deep_nesting_is_bounded():
    nested = {}
    for _ in range(5000):
        nested = {"elements": [nested], "attachments": [nested]}
    assert readable({"text": "hi", "blocks": [nested], "attachments": [nested]}).text == "hi"


KEYS = [
    "text",
    "blocks",
    "attachments",
    "elements",
    "fields",
    "files",
    "rows",
    "style",
    "size",
    "indent",
    "url",
]
KINDS = [
    "table",
    "section",
    "date",
    "image",
    "button",
    "rich_text_list",
    "rich_text_section",
    "mrkdwn",
    [],
    None,
]
junk = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.sampled_from(["x", "<!date^99999999999999999^>", "<!>", "<@>"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.fixed_dictionaries({"type": st.sampled_from(KINDS)}, optional=dict.fromkeys(KEYS, inner))
    ),
    max_leaves=25,
)


@settings(derandomize=True, deadline=None, database=None)
@given(junk)
def test_malformed_shapes_never_raise(value):
    for message in (value, dict.fromkeys(KEYS, value), {key: [value] for key in KEYS}):
        assert isinstance(readable(message).text, str)


def messages_in(value):
    if isinstance(value, dict):
        if value.get("type") in ("message", "app_mention"):
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from messages_in(item)


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the recorded Slack payloads are not here")
def test_recorded_payloads():
    payloads = [json.loads(path.read_text()) for path in RECORDINGS.glob("recorded/*.json")]
    log = (RECORDINGS / "recorded/sample-messages.md").read_text()
    payloads += [json.loads(body) for body in re.findall(r"body: '(\{[^\\\n]*\})'", log)]
    recorded = [message for message in messages_in(payloads) if message.get("text")]
    assert any("[Pasted table]" in readable(message).text for message in recorded)
    for message in recorded:
        result = readable(message)
        assert result.has_quotes == bool(message.get("attachments"))
        if "client_msg_id" in message and not result.has_quotes and not message.get("files"):
            assert result == readable({"text": message["text"]})
    for path in RECORDINGS.glob("shapes/events/*.json"):
        readable(json.loads(path.read_text())["event"])
