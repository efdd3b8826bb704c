import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstitch.surfaces.slack.markdown import JOINER, defuse, escape_mrkdwn, notification_text

seeded = settings(derandomize=True, deadline=None, max_examples=400, database=None)

PIECES = [
    *"<>!@#`\\&|.-/_ \n\r~aé",
    *["```", "```py\n", "\n```\n", "~~~\n", "``", "> ", "- ", "    ", "<!", "<!--", "<!DOCTYPE", "<div>"],
    *["here", "channel", "everyone", "@here", "<!channel>", "<@U1>", "<#C1>", "<!subteam^S1>", "<a@b.c>"],
    *["https://", "<https://a.example", "https://a.example/", "<mailto:", "&lt;"],
]
texts = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)
PING = re.compile(r"<[@#]|<!(?!--|doctype)|(?<![a-z0-9/=])@(here|channel|everyone)(?![a-z0-9])", re.I)


@pytest.mark.parametrize("frame", ["{}", "`{}`", "```\n{}\n```", "[{}](https://a.example)", "` {}"])
@pytest.mark.parametrize(
    "token",
    [
        "<!channel>",
        "<!HERE|here>",
        "<!everyone>",
        "<!subteam^S1>",
        "<!date^1^{date}|x>",
        "<@U1>",
        "<#C1>",
        "<!new>",
    ],
)
def test_tokens_are_neutralised_everywhere(frame, token):
    assert defuse(frame.format(token)) == frame.format("&lt;" + token[1:])


@pytest.mark.parametrize(
    "text",
    [
        "@here",
        "hi @Channel!",
        "_@everyone_",
        "`@here`",
        "[a](https://a.example)@here",
        "https://a.example,@here",
    ],
)
def test_bare_broadcasts_get_a_joiner(text):
    assert defuse(text) == text.replace("@", "@" + JOINER)


@pytest.mark.parametrize(
    "text",
    [
        "ops@here.example and @hereafter",
        "https://a.example/@channel?x=1&y=@here",
        "<https://a.example/?a=1&b=2> <ops@a.example> <mailto:ops@a.example>",
        "`a < b` and ``x ` <div>``",
        "```html\n<!DOCTYPE html>\n<!-- note -->\n<div>\n```",
        "1. step\n   ~~~\n   a < b\n   ~~~",
        "> ```\n> a < b\n> ```",
        "````\n```\n<div>\n````",
        "R&D > sales",
    ],
)
def test_harmless_text_is_unchanged(text):
    assert defuse(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "a < b",
        "<div>",
        "`a` <b> `c`",
        "one ` and <b>",
        r"\`<b>`",
        "```\nx\n```\n<b>",
        "> ```\n<b>",
        "<https://a|b>",
    ],
)
def test_brackets_in_prose_are_escaped(text):
    assert defuse(text) == text.replace("<", "&lt;")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("plain words", "plain words"),
        ("see <", "see "),
        ("see <https://a.exa", "see "),
        ("see <!", "see &lt;!"),
        ("hi @her", "hi "),
        ("hi @hero", "hi @hero"),
        ("run `a b", "run `a b"),
        ("run `a < b", "run `a "),
        ("```\na < b", "```\na < b"),
        ("```\n<!DOC", "```\n"),
    ],
)
def test_only_the_undecided_tail_is_held_back(text, shown):
    assert defuse(text, complete=False) == shown


@seeded
@given(texts)
def test_streamed_text_only_grows_and_never_pings(text):
    steps = [defuse(text[:end], complete=False) for end in range(len(text) + 1)]
    for before, after in zip(steps, [*steps[1:], defuse(text)], strict=True):
        assert after.startswith(before)
        assert not PING.search(after)


@seeded
@given(texts)
def test_nothing_else_changes(text):
    assert defuse(text).replace(JOINER, "").replace("&lt;", "<") == text.replace("&lt;", "<")


@pytest.mark.parametrize("unit", ["<", "<a", "`<", "\\", "@", "- ", "https://a/@", "`` ` <"])
def test_long_repetitive_text_is_handled(unit):
    text = "<b>" + unit * 50_000
    assert defuse(text).startswith(defuse(text, complete=False))


def test_escape_mrkdwn():
    assert escape_mrkdwn('<a> &lt; "*b*"') == '&lt;a&gt; &amp;lt; "*b*"'


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("# Done\n\nSee **the** [report](https://a.example/r).", "Done See the report."),
        ("Open https://a.example/x or a.example/y now", "Open … or … now"),
        ("a &lt; b\n```\nx = 1\n```", "a &lt; b x = 1"),
        ("", "New message"),
        ("---\n<https://a.example>", "New message"),
        ("&" * 200, "&amp;" * 179 + "…"),
    ],
)
def test_notification_text(markdown, text):
    assert notification_text(markdown) == text


@seeded
@given(texts, st.integers(1, 30))
def test_notification_text_is_short_and_inert(text, repeats):
    result = notification_text(text * repeats)
    assert 0 < len(result.strip()) <= 900
    assert not re.search(f"<|://|@[^{JOINER}…]", result)
