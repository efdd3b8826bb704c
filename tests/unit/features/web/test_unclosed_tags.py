import json

import pytest

from lockstitch.features.web import extraction


@pytest.mark.parametrize("opening", ["<div>", "<FONT size=2>", "<ul><li>", "<table><tr><td>"])
def test_a_page_that_never_closes_its_tags_is_read_to_its_end(opening):
    entries = "".join(f"{opening}Entry {number} of the list is here.<br>" for number in range(300))
    page = f"<html><title>List</title><body>{entries}<script>hidden()</script></body></html>"
    header = {"is_decoded": True, "is_html": True, "url": "https://site.test/", "max_bytes": 1_000_000}

    text = extraction.main(f"{json.dumps(header)}\n{page}".encode()).decode()

    assert text.startswith("List\n") and "hidden" not in text
    assert [number for number in range(300) if f"Entry {number} " not in text] == []
