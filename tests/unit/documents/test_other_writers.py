"""Files as programs other than Office write them. Each gives the same text as its clean twin."""

import re
from datetime import date
from io import BytesIO
from zipfile import ZipFile

import docx
import pptx
import pytest
import xlwt
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.utils.datetime import MAC_EPOCH

from lockstitch.documents.child import parse
from lockstitch.documents.document import Unreadable
from lockstitch.documents.reading import Kind, kind_of, read_document
from lockstitch.storage.tables.csv_reading import CsvOptions
from lockstitch.storage.tables.workbook_reading import parse_sheet
from tests.unit.documents import test_pdf
from tests.unit.documents.test_office import book_of, edited, saved, zipped

SHEET, STYLES, BOOK = "xl/worksheets/sheet1.xml", "xl/styles.xml", "xl/workbook.xml"
TYPES = "[Content_Types].xml"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook():
    book = book_of(["day", "amount"], [date(2026, 2, 1), 2765.4])
    book.active["B2"].number_format = '"$"#,##0'
    return saved(book)


def document():
    (file := docx.Document()).add_heading("Plan")
    file.add_paragraph("Milk", "List Bullet")
    return saved(file)


def deck():
    slide = (file := pptx.Presentation()).slides.add_slide(file.slide_layouts[5])
    slide.shapes.title.text = "Plan"
    slide.shapes.add_textbox(7, 7, 100, 100).text = "Milk"
    return saved(file)


CLEAN = {
    workbook: "## Sheet: Sheet\nday\tamount\n2026-02-01\t$2765.4",
    document: "# Plan\n- Milk",
    deck: "## Slide 1: Plan\nMilk",
}


def replacing(part, old, new):
    def change(parts):
        text, count = re.subn(old, new, parts[part].decode(), count=1)
        assert count
        return parts | {part: text}

    return change


def renaming(rename):
    return lambda parts: {rename(name): content for name, content in parts.items()}


def as_strict(parts):
    usual = rb"http://schemas\.openxmlformats\.org/(\w+ml|officeDocument)/2006/"
    return {name: re.sub(usual, rb"http://purl.oclc.org/ooxml/\1/", xml) for name, xml in parts.items()}


def dangling(part, target):
    link = f'<Relationship Id="rId99" Type="{RELATIONSHIPS}/image" Target="{target}"/>'
    return replacing(part, "</Relationships>", link + "</Relationships>")


BROKEN_NAME = """<definedNames><definedName name="_xlnm.Print_Titles" localSheetId="0">#N/A</definedName>
    </definedNames>"""
BLANK_FILTER = """<autoFilter ref="A1:B2"><filterColumn colId="0"><customFilters><customFilter val=" "/>
    </customFilters></filterColumn></autoFilter>"""
FOR_ALL = {
    "backslashes": renaming(lambda name: name.replace("/", "\\")),
    "capitals": renaming(str.upper),
    "strict": as_strict,
    "bad properties": lambda parts: parts | {"docProps/core.xml": "<date>"},
}
HABITS = [
    *((make, name, change) for make in CLEAN for name, change in FOR_ALL.items()),
    (workbook, "empty fill", replacing(STYLES, "<fill>.*?</fill>", "<fill/>")),
    (workbook, "short colour", replacing(STYLES, '<color theme="1" ?/>', '<color rgb="F00"/>')),
    (workbook, "font family", replacing(STYLES, '<family val="2"', '<family val="34"')),
    (workbook, "nameless style", replacing(STYLES, '<cellStyle name="Normal"', "<cellStyle")),
    (workbook, "unknown attribute", replacing(BOOK, "<workbookView ", '<workbookView WindowWidth="1" ')),
    (workbook, "print titles", replacing(BOOK, "<definedNames ?/>", BROKEN_NAME)),
    (workbook, "filter", replacing(SHEET, "</sheetData>", f"</sheetData>{BLANK_FILTER}")),
    (workbook, "empty style", replacing(SHEET, '<c r="A1"', '<c s="" r="A1"')),
    (workbook, "no positions", replacing(SHEET, '<row r="1"><c r="A1"', "<row><c")),
    (document, "null link", dangling("word/_rels/document.xml.rels", "../NULL")),
    (document, "bookmark link", dangling("word/_rels/document.xml.rels", "#_top")),
    (document, "template", replacing(TYPES, r"document\.main", "template.main")),
    (document, "unlisted type", replacing(TYPES, '<Default Extension="jpeg"[^>]*>', "")),
    (deck, "show", replacing(TYPES, r"presentation\.main", "slideshow.main")),
    (deck, "fraction", replacing("ppt/slides/slide1.xml", 'x="7"', 'x="7.5"')),
    (
        deck,
        "action",
        replacing("ppt/slides/slide1.xml", "<a:t>Milk", '<a:rPr><a:hlinkClick r:id=""/></a:rPr><a:t>Milk'),
    ),
    (
        deck,
        "equation",
        replacing(
            "ppt/slides/slide1.xml",
            "(?<=</p:sp>)<p:sp>.*</p:sp>",
            r'<m:AlternateContent xmlns:m="m"><m:Choice>\g<0></m:Choice></m:AlternateContent>',
        ),
    ),
]


@pytest.mark.parametrize(
    ("make", "change"),
    [pytest.param(make, change, id=f"{make.__name__}, {name}") for make, name, change in HABITS],
)
def test_a_habit_of_another_program_changes_nothing(make, change):
    with ZipFile(BytesIO(make())) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    read = parse(Kind.OFFICE, zipped(change(parts)))
    assert (read.text, read.remark) == (CLEAN[make], "")


def test_a_mac_workbook_keeps_its_dates():
    (book := book_of([date(2026, 2, 1)])).epoch = MAC_EPOCH
    assert parse(Kind.OFFICE, saved(book)).text.endswith("2026-02-01")


def test_escaped_characters_and_phonetic_readings():
    stored = '<c t="inlineStr"><is><t>東京_x0021_</t><rPh sb="0" eb="2"><t>トウキョウ</t></rPh></is></c>'
    data = edited(book_of([1]), '<c r="A1" t="n"><v>1</v></c>', stored)
    assert parse(Kind.OFFICE, data).text == "## Sheet: Sheet\n東京!"


@pytest.mark.parametrize(
    ("media_type", "top"),
    [("text/html", ""), ("message/rfc822", "MIME-Version: 1.0\nContent-Type: text/html; charset=utf-8\n\n")],
)
def test_a_page_that_word_merges_in_is_read(media_type, top):
    file, page = docx.Document(), f"{top}<p>Итоги</p><table><tr><td>a<td>b</table>".encode()
    part = Part(PackURI("/word/page.dat"), media_type, page, file.part.package)
    link = file.part.relate_to(part, f"{RELATIONSHIPS}/aFChunk")
    file.element.body.insert(0, parse_xml(f'<w:altChunk {nsdecls("w", "r")} r:id="{link}"/>'))
    assert parse(Kind.OFFICE, saved(file)).text == "Итоги\n| a | b |"


async def test_an_opendocument_spreadsheet_is_read():
    prefix = "urn:oasis:names:tc:opendocument:xmlns"
    content = f"""<office:document-content xmlns:office="{prefix}:office:1.0"
        xmlns:table="{prefix}:table:1.0">
        <office:body><office:spreadsheet><table:table table:name="Costs"><table:table-row><table:table-cell
        office:value-type="currency" office:value="2765.4"/><table:table-cell office:value-type="date"
        office:date-value="2026-02-01"/></table:table-row></table:table></office:spreadsheet></office:body>
        </office:document-content>"""
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
    }
    read = await read_document("costs.ods", "", zipped(parts | {"content.xml": content}))
    assert read.text == "## Sheet: Costs\n2765.4\t2026-02-01"


async def test_a_workbook_in_excels_old_format_gives_its_exact_values():
    sheet = (book := xlwt.Workbook()).add_sheet("Costs")
    rows = [["day", "город", "amount"], [date(2026, 2, 1), "Київ", 2765.4]]
    for number, row in enumerate(rows):
        for column, (value, shown) in enumerate(zip(row, ["M/D/YY", "General", '"$"#,##0'], strict=True)):
            sheet.write(number, column, value, xlwt.easyxf(num_format_str=shown))

    read = await read_document("costs.xls", "application/vnd.ms-excel", data := saved(book))
    assert read.text == "## Sheet: Costs\nday\tгород\tamount\n2026-02-01\tКиїв\t2765.4"
    parsed, _ = parse_sheet(data, None, CsvOptions())
    assert [list(row.values()) for row in parsed.rows] == [["2026-02-01", "Київ", 2765.4]]
    with pytest.raises(Unreadable, match="damaged"):
        await read_document("costs.xls", "", data[:1_000] + data[-1_024:])


@pytest.mark.parametrize("name", ["a.docm", "a.dotx", "a.xlsb", "a.xltx", "a.ppsx", "a.pptm"])
def test_templates_shows_and_files_with_macros_are_office_files(name):
    assert kind_of(name, "application/octet-stream") is Kind.OFFICE


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rb"\s%%EOF\s*", b"%%EOF"),
        (rb"%%EOF\s*", b""),
        (rb"%%EOF\s*", b"%%EOF\n\n%%EOF\n"),
        (rb"%%EOF\s*", b"%%EOF\n" + b"<html>An error page.</html>\n" * 100),
        (rb"%%EOF\s*", b"%%EOF" + bytes(5_000)),
        (rb"startxref\s+\d+", b"startxref\n17"),
        (rb"startxref\s+\d+", b""),
        (rb"^", b"\xef\xbb\xbf\r\n"),
    ],
    ids=range(8),
)
def test_a_pdf_that_viewers_open_is_read(old, new):
    data = re.sub(old, new, test_pdf.saved(test_pdf.written("One", "Two")))
    assert parse(Kind.PDF, data).text == "[Page 1]\nOne\n\n[Page 2]\nTwo"
