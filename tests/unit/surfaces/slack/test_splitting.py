import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lockstitch.surfaces.slack.formatting.markdown import defuse
from lockstitch.surfaces.slack.formatting.splitting import cut, excerpt, message_body
from slacksim.exposure import pings_in_markdown
from slacksim.markdown import read

seeded = settings(derandomize=True, deadline=None, database=None)
parser = MarkdownIt("commonmark", {"html": False}).enable("table")

HEADER = "| a | b |\n|---|---|\n"


def messages(source):
    text, offsets = defuse(source), [0]
    while offsets[-1] < len(text):
        offsets.append(cut(text, offsets[-1]))
        assert offsets[-2] < offsets[-1] <= len(text)
    return [message_body(text, start, end) for start, end in pairwise(offsets)]


def slack_blocks(message):
    return len(read(message).blocks)


def code_in(message):
    return "".join(token.content for token in parser.parse(message) if token.type == "fence")


def test_a_short_answer_is_one_message():
    assert messages("# Title\n\nText.\n") == ["# Title\n\nText.\n"]


@pytest.mark.parametrize(
    "block",
    [
        "```py\n" + "x = 1\n\n" * 700 + "```\n",
        HEADER + "| 1 | 2 |\n" * 99,
        "- item\n" * 5 + "  more\n" * 500,
    ],
)
def test_cuts_fall_between_blocks(block):
    intro = "word " * 1795 + "\n\n"
    first, second = messages(intro + block)
    assert first + second == intro + block
    assert second == block or second.startswith("- item")


def test_a_heading_stays_with_what_follows():
    section = "## Next\n\n" + "word " * 1000
    assert messages("word " * 1000 + "\n\n" + section)[1] == section


@pytest.mark.parametrize(
    ("intro", "margin"), [("", ""), ("1. a\n", "   "), ("- a\n  - b\n", "    "), ("", "> ")]
)
def test_long_code_goes_on_in_a_new_fence(intro, margin):
    code = [f"    line({number})\n" for number in range(1500)]
    parts = messages(intro + "".join(margin + line for line in ["````py\n", *code, "````\n"]) + "\nAfter.")
    assert "".join(map(code_in, parts)) == "".join(code)
    assert all("````py\n" in part and part.count("````") == 2 for part in parts if code_in(part))


def test_a_long_table_repeats_its_header():
    rows = "".join(f"| {number} | значение |\n" for number in range(1000))
    parts = messages(HEADER + rows)
    assert all(part.startswith(HEADER) for part in parts)
    assert [len(read(part).tables[0]) for part in parts] == [100] * 10 + [11]
    assert "".join(part.removeprefix(HEADER) for part in parts) == rows


def test_many_small_blocks_are_split():
    assert [slack_blocks(part) for part in messages("# h\n\ntext\n\n" * 50)] == [40, 40, 20]


def test_a_long_line_is_cut_between_words_then_characters():
    assert all(part.endswith("seventy ") for part in messages("seventy " * 3000))
    assert all(re.fullmatch("x?(&lt;)+", part) for part in messages("x" + "&lt;" * 5000))


@pytest.mark.parametrize("padding", range(8990, 9001))
def test_a_cut_makes_no_mention(padding):
    assert not any(pings_in_markdown(part, bare=True) for part in messages("." * padding + "@hereafter"))
    assert not any(pings_in_markdown(part, bare=True) for part in messages("." * padding + "`a <!here>`"))


def test_a_long_gap_makes_no_empty_message():
    assert [part.strip() for part in messages("a" + "\n" * 20_000 + " " * 20_000 + "b")] == ["a", "b"]


@pytest.mark.parametrize(
    ("sent", "rest", "expected"),
    [
        ("```py\na = ", "1\n```\nok", "```py\n1\n```\nok"),
        ("```py\na", "\nb", "```py\nb\n```"),
        ("```p", "y\na\n```", "```py\na\n```"),
        ("`", "``py\na\n```", "```py\na\n```"),
        ("```\na\n``", "`\nok", "```\n```\nok"),
        ("```\na\n```", "\nok", "ok"),
        ("| a |", " b |\n|---|---|\n", HEADER),
        ("| a | b |\n", "|---|---|\n", HEADER),
        ("| a | b |\n|--", "-|---|\n", HEADER),
        (HEADER + "| 1 | 2", "2 |", HEADER + "| |2 |"),
        (HEADER + "| 1 | 2 |", "\n| 3 | 4 |", HEADER + "| 3 | 4 |"),
        (HEADER + "| 1 | 2 |", "\n\nok", "ok"),
        ("- a\n  - b\n", "    - c\n- d", "- c\n- d"),
    ],
)
def test_a_message_can_start_anywhere(sent, rest, expected):
    assert excerpt(sent + rest, len(sent), len(sent + rest)) == expected


PIECES = [
    *"\n\r `|>@a",
    *["\n\n", "```", "```py\n", "\n```\n", "~~~\n", "- ", "    ", "> ", "# ", "---\n", HEADER, "| 1 | 2 |\n"],
    *["<!here>", " @here ", "a@here.example", "https://a.example/@here", "`<!here>`"],
]


@settings(seeded, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.integers(0, 1000))
def test_an_excerpt_only_grows_and_never_pings(source, position):
    text = defuse(source)
    start = position % (len(text) + 1)
    before = ""
    for end in range(start, len(text) + 1):
        now = message_body(text[:end], start, end, closed=False)
        assert now.startswith(before)
        assert now == message_body(text, start, end, closed=False)
        assert message_body(text, start, end).startswith(now)
        before = now
    assert not pings_in_markdown(before, bare=False)


# Only "§" is numbered, so that repeated headers and fences are told apart from repeated content.
UNITS = [
    "§ word ",
    "§я😀",
    "§<",
    "§\n",
    "# §\n",
    "§\n\n---\n",
    "- §\n",
    "    - §\n",
    "| § | x |\n",
    "```\n§\n```\n",
]
runs = st.builds(lambda unit, count: unit * count, st.sampled_from(UNITS), st.sampled_from([1, 45, 1200]))
joints = st.sampled_from(
    ["\n\n", "\n```py\n", "\n```\n", "\n\n" + HEADER, "\n" * 3000, "\n" + "`" * 5000 + "\n"]
)


@settings(seeded, max_examples=40)
@given(st.lists(st.tuples(joints, runs), min_size=1, max_size=3))
def test_messages_hold_everything_once_within_the_limits(sections):
    numbers = iter(range(0x4E00, 0x9FFF))
    source = "".join(joint + run for joint, run in sections)
    text = defuse(re.sub("§", lambda _: chr(next(numbers)), source))
    parts = messages(text)
    assert re.findall("[\u4e00-\u9fff]", "".join(parts)) == re.findall("[\u4e00-\u9fff]", text)
    assert all(part.strip() for part in parts[:-1])
    assert all(len(part.encode()) <= 9000 and slack_blocks(part) <= 40 for part in parts)
    assert all(len(table) <= 100 for part in parts for table in read(part).tables)
