import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.csv_reading import CsvOptions, parse_csv
from lockstitch.storage.tables.schema import check_declaration, stored_value

PLAIN = 'name,amount,day\n"Lee,\nAnn",1234.5,2024-01-25\nBo,-2,2024-02-03\nCy,,2024-03-04\n'
SEMICOLONS = 'name;amount;day\n"Lee,\nAnn";1.234,50;25.01.2024\nBo;-2;03.02.2024\nCy;;04.03.2024\n'
ROWS = [
    {"name": "Lee,\nAnn", "amount": 1234.5, "day": "2024-01-25"},
    {"name": "Bo", "amount": -2, "day": "2024-02-03"},
    {"name": "Cy", "amount": None, "day": "2024-03-04"},
]
SAVED_AS = {
    "plain": PLAIN,
    "crlf and bom": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Sales, first quarter\n\n" + SEMICOLONS,
    "padded title": "Sales,,\nExported,2024-04-01,\n,,\n" + PLAIN,
    "blank rows": PLAIN.replace("\nBo", "\n\n,,\nBo") + "\n\n",
    "trailing delimiters": SEMICOLONS.replace("2024\n", "2024;\n").replace("day", "day;"),
    "padding": SEMICOLONS.replace(";", " ; "),
    "thousands": PLAIN.replace("1234.5", '"1,234.50"'),
    "spaced thousands": SEMICOLONS.replace("1.234", "1\u202f234"),
    "accounting": PLAIN.replace("1234.5", "$1234.5").replace(",-2,", ",($2.00),").replace(",,", ",N/A,"),
    "full width": PLAIN.replace("1234", "１２３４"),
    "other dates": PLAIN.replace("2024-01-25", "25 Jan 2024").replace("-03\n", "-03 00:00:00\n"),
    "fenced": f"```csv\n{PLAIN}```\n",
    "units": PLAIN.replace("day\n", "day\n,(EUR),\n"),
    "bare units": PLAIN.replace("day\n", "day\n,$,-\n"),
    "repeated headings": PLAIN.replace("Bo", "name,amount,day\nBo"),
    "totals": PLAIN + "Total,1232.5,\n",
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_same_data_gives_the_same_table(way):
    parsed = parse_csv(SAVED_AS[way])

    assert (parsed.fields, parsed.rows) == ({"name": "text", "amount": "number", "day": "date"}, ROWS)


@pytest.mark.parametrize(
    ("text", "message", "options", "last_row"),
    [
        ("a;b\nx;1.234", '"1.234" on line 2 .* Set decimal', {"decimal": ","}, ["x", 1234]),
        ('a,b\nx,"1,234"', '"1,234" on line 2 .* Set decimal', {"decimal": ","}, ["x", 1.234]),
        ("a\n01/02/2024", '"01/02/2024" on line 2 .* date_order', {"date_order": "mdy"}, ["2024-01-02"]),
        ("a;b\nx;1.5\ny;2,5", "on line 3 .* as_text", {"as_text": ["b"]}, ["y", "2,5"]),
        ("a,b;c\nd,e;f", "Line 1 .* Set delimiter", {"delimiter": ";"}, ["d,e", "f"]),
        ("x,5\ny,6", "Line 1 looks like data.* header_row", {"header_row": 0}, ["y", 6]),
        ("Who,What\nname,age\nx,5", "Lines 1 and 2 .* header_row", {"header_row": 2}, ["x", 5]),
        ("name\nAnn\nLee, Bo\nCy", "Line 3 has more cells.* delimiter", {"delimiter": ";"}, ["Cy"]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(text, message, options, last_row):
    with pytest.raises(LockstitchError, match=message):
        parse_csv(text)
    assert list(parse_csv(text, CsvOptions(**options)).rows[-1].values()) == last_row


@pytest.mark.parametrize(
    "cell", ["007", "12345678901234567", "+4712345678", "555-0100", "5551234567", "12E3", "1.2.3", "1e+999"]
)
def test_digits_that_are_no_quantity_stay_text(cell):
    assert parse_csv(f"a,b\n1,{cell}").rows == [{"a": 1, "b": cell}]


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("id,a\n1,2", 'headed "id", is the field "source_id"'),
        ("a,a,a_2\n1,2,3", 'Column 2, headed "a", is the field "a_3"'),
        (",a\n0,x", 'no heading, is the field "column_1"'),
        ("a,b\n1,2\n3", "Line 3 has too few cells"),
        ("a,b\nx,1\ny,2\nTotal,3", "Line 4 holds the totals"),
        ("a,b\nx,1\ny,2\nTotal,9", "Line 4 may hold totals"),
        ("a,b\n1,1\n2,2\n3,about 3", '"b" is text, as "about 3" on line 4'),
        ("a,b\n$1,x\n€2,y", "mixes"),
        ("a;b\n1,5;1.234", "was read as 1234, going by the other columns"),
        ("Sales\na,b\n1,2", "headings were taken from line 2"),
    ],
)
def test_what_was_decided_is_remarked_on(text, remark):
    assert remark in " ".join(parse_csv(text).remarks)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (" \n,,\n", {}, "no headings"),
        ('a,b\n1,2\n3,"x\n4,y', {}, "Line 3 has a quote"),
        ("a,b\n1,2\n3,4,5", {}, 'Line 3 has more cells .* "5"'),
        ("a\0,b", {}, "NUL"),
        ("a,b\n1,2", {"as_text": ["c"]}, 'as_text names "c"'),
        ("a,b\n1,2", {"header_row": 9}, "header_row must"),
        ("a,b\n1,2", {"delimiter": "tab"}, "one character"),
        ("a,b\n1,2.5", {"decimal": ","}, 'does not fit decimal=","'),
    ],
)
def test_bad_input_is_named(text, options, message):
    with pytest.raises(LockstitchError, match=message):
        parse_csv(text, CsvOptions(**options))


def test_what_is_too_big_is_refused():
    for text, message in [
        ("a\n" * 10_000_001, "over 20 MB"),
        ("a,b\n1," + "x" * 32_001, "Line 2 has over 32,000"),
        (",".join(f"c{n}" for n in range(201)), "201 columns"),
        ("," * 20_000 + "a", "Line 1 has 20,001 cells"),
    ]:
        with pytest.raises(LockstitchError, match=message):
            parse_csv(text)


PIECES = [*',,;\t\n\n\r" -.$\x07\ud800', "id", "a", "1", "0", "234", "true", "Total", "1/2/2024", "sep="]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from([None, 0, 1, 2]))
def test_any_text_is_refused_or_fit_to_save(text, header_row):
    try:
        parsed = parse_csv(text, CsvOptions(header_row=header_row))
    except LockstitchError:
        return
    check_declaration("things", parsed.fields, ())
    for row in parsed.rows:
        assert row == {name: stored_value(kind, row[name]) for name, kind in parsed.fields.items()}
