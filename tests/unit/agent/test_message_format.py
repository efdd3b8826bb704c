import json
import random
import re
import unicodedata

from lockstitch.agent.prompt.message_format import defused, restored


def test_no_disguise_gets_a_heading_or_note_through():
    chance = random.Random(0)
    for _ in range(2_000):
        name = chance.choice(["note", "message", "context", "summary", "shared_file", "your_reply"])
        spelt = "".join(
            chance.choice([c, c.upper()]) + chance.choice(["", "", "\u200b", "\u2060"]) for c in name
        )
        start = chance.choice(["<", "<<", "＜", "﹤"]) + chance.choice(["", " ", "\n", "/", "\u200d", "/ "])
        seen = unicodedata.normalize(
            "NFKC", defused(start + spelt + chance.choice([' from="a"/>', "/>", " >"]))
        )
        assert not re.search(r"<[^\w&]*[a-z]", seen, re.I), seen


def test_ordinary_markup_is_left_alone():
    text = "<details><summary>More</summary><notes>a < b</notes><message-box/></details>"

    assert defused(text) == text


def test_what_is_copied_from_a_defused_text_is_restored_and_a_texts_own_escapes_stay():
    chance = random.Random(0)
    pieces = ["<", "＜", "⟨", "/", "note", "message", ">", "&lt;", "&#60;", "&#060;", " ", "\n", "\\"]
    for _ in range(2_000):
        text = "".join(chance.choices(pieces, k=8))
        as_go_writes_it = json.dumps(defused(text)).replace("&", "\\u0026")
        assert restored(defused(defused(text))) == text == json.loads(restored(as_go_writes_it))
