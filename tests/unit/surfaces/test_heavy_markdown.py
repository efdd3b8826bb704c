"""Markdown that would swell to many times its size is shown as it was written."""

from html import escape

import pytest

from lockstitch.surfaces.web.markdown import to_html

WIDE_TABLE = "|<b>" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n"
ONE_LONG_LINK = "[a]: https://example.com/" + "x" * 20_000 + "\n\n" + "[a] " * 100


@pytest.mark.parametrize("markdown", [WIDE_TABLE * 20, ONE_LONG_LINK], ids=["table", "link"])
def test_it_stays_text(markdown):
    assert to_html(markdown) == f"<pre>{escape(markdown)}</pre>"


def test_a_long_table_is_still_a_table():
    assert to_html("|a|b|c|\n|-|-|-|\n" + "|1|2|3|\n" * 1_000).count("<td>") == 3_000
