import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from lockstitch.surfaces.slack.formatting.markdown import JOINER, defuse, escape_mrkdwn, notification_text
from slacksim.exposure import pings_in_markdown
from slacksim.markdown import read

seeded = settings(derandomize=True, deadline=None, max_examples=400, database=None)

PIECES = [
    *"<>!@#`\\&|.-/_ \n\r~aé",
    *["```", "```py\n", "\n```\n", "~~~\n", "``", "> ", "- ", "    ", "<!", "<!--", "<!DOCTYPE", "<div>"],
    *["here", "channel", "everyone", "@here", "<!channel>", "<@U1>", "<#C1>", "<!subteam^S1>", "<a@b.c>"],
    *["https://", "<https://a.example", "https://a.example/", "<mailto:", "&lt;"],
    *["[a](", ' "', '")', "\n\n", "1. ", "\n|-|-|\n", "`<!here>`", "\t", "# "],
]
texts = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


@pytest.mark.parametrize("frame", ["{}", "[{}](https://a.example)", "` {}"])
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
def test_tokens_in_prose_are_neutralised(frame, token):
    assert defuse(frame.format(token)) == frame.format("&lt;" + token[1:])


@pytest.mark.parametrize(
    "text",
    [
        "@here",
        "hi @Channel!",
        "_@everyone_",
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
        "`ps | grep (?<!foo)`",
        "Run:\n\n    a < b (?<!foo)",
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
        "<https://a|b>",
    ],
)
def test_brackets_in_prose_are_escaped(text):
    assert defuse(text) == text.replace("<", "&lt;")


@pytest.mark.parametrize("code", ["(?<!foo)", "<# note #>", "@channel = 1", "<@U1> <!here> &lt; a < b"])
@pytest.mark.parametrize(
    "frame",
    [
        "Use `{}` here.",
        "```rb\n{}\n```",
        "1. Step\n   ```\n   {}\n   ```",
        "- a\n  - b\n\n    ~~~\n    {}\n    ~~~",
        "- ```\n  {}\n  ```",
        "> ```\n> {}\n> ```",
        "```\r\n{}\r\n```",
        "| a |\n|---|\n| `{}` |",
    ],
)
def test_code_reaches_slack_unchanged_and_as_code(frame, code):
    sent = defuse(frame.format(code))
    assert [each.strip("\n") for each in read(sent).code] == [code]
    assert not pings_in_markdown(sent, bare=True)


@pytest.mark.parametrize(
    "text",
    [
        "a `b\nc` <!here> `d`",
        "| `a | <!here> ` |\n|---|---|",
        '[a](b "`") <!here> `',
        "<https://a.example/`> <!here> `",
        "> ```\n<!here>",
        "```a|b\n|-|-|\n<!here>",
        "- a\n\n    <!here>",
    ],
)
def test_what_only_looks_like_code_cannot_ping(text):
    assert pings_in_markdown(text, bare=False)
    assert not pings_in_markdown(defuse(text), bare=True)


def test_the_rest_of_a_list_item_follows_its_fence_to_the_margin():
    text = "1. a\n    ```\n    if x:\n        y\n    ```\n    Then this.\n2. b"
    assert defuse(text) == "1. a\n```\nif x:\n    y\n```\nThen this.\n\n2. b"


def test_a_wide_table_becomes_several_that_share_its_first_column():
    rows = [[f"{row}{column}" for column in range(45)] for row in "hab"]
    text = "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * 45, *rows[1:])) + "\n\nAfter."

    assert read(defuse(text)).tables == [[[row[0], *row[at : at + 19]] for row in rows] for at in (1, 20, 39)]
    assert all(defuse(text).startswith(defuse(text[:end], complete=False)) for end in range(0, len(text), 7))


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
        ("- a\n  ``", "- a\n"),
        ("| a | b", ""),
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
        assert not pings_in_markdown(after, bare=False)


@seeded
@given(texts)
def test_nothing_else_changes(text):
    assume(not re.search("```|~~~|\r", text))
    assert defuse(text).replace(JOINER, "").replace("&lt;", "<") == text.replace("&lt;", "<")


@seeded
@given(texts)
def test_defusing_twice_changes_nothing(text):
    assert defuse(defuse(text)) == defuse(text)


@pytest.mark.parametrize("unit", ["<", "<a", "`<", "\\", "@", "- ", "https://a/@", "`` ` <", "](", "][", "|"])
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
        ("🎉" * 900, "🎉" * 79 + "…"),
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
