from io import BytesIO

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject, TextStringObject

from lockstitch.documents import pdf
from lockstitch.documents.child import parse
from lockstitch.documents.reading import Document, Kind, Unreadable, read_document


def entries(**values):
    return DictionaryObject(
        {NameObject(f"/{k}"): NameObject(v) if type(v) is str else v for k, v in values.items()}
    )


def written(*texts):
    writer = PdfWriter()
    for text in texts:
        page = writer.add_blank_page(300, 300)
        font = entries(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
        page[NameObject("/Resources")] = entries(Font=entries(F=font))
        (content := DecodedStreamObject()).set_data(f"BT /F 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    return writer


def saved(writer):
    writer.write(output := BytesIO())
    return output.getvalue()


def test_text_comes_by_page_and_pages_without_it_are_named():
    assert parse(Kind.PDF, saved(written("One", "Two", "", "", "", "Six", ""))) == Document(
        "application/pdf",
        "[Page 1]\nOne\n\n[Page 2]\nTwo\n\n[Page 6]\nSix",
        "There is no text on pages 3-5, 7 (scanned, pictures only, or blank).",
        pages=7,
    )


def test_a_scan_is_no_error():
    Image.new("1", (50, 50)).save(output := BytesIO(), "PDF")
    document = parse(Kind.PDF, output.getvalue())
    assert (document.text, document.pages) == ("", 1)
    assert "scan" in document.remark


def test_what_was_typed_into_a_form_is_read():
    writer = written("Name:")
    writer.add_annotation(
        0, entries(Subtype="/Widget", T=TextStringObject("name"), V=TextStringObject("Иван"))
    )
    assert parse(Kind.PDF, saved(writer)).text == "[Page 1]\nName:\n[Form field] name: Иван"


def test_a_password_is_explained():
    (writer := written("Secret")).encrypt("word", algorithm="AES-128")
    with pytest.raises(Unreadable, match="protected by a password"):
        parse(Kind.PDF, saved(writer))


async def test_an_owner_password_alone_does_not_keep_the_child_out():
    (writer := written("Open")).encrypt("", "owner", algorithm="AES-256")
    assert (await read_document("a.pdf", "", saved(writer))).text == "[Page 1]\nOpen"


def test_a_truncated_pdf_is_explained():
    with pytest.raises(Unreadable, match="damaged"):
        parse(Kind.PDF, saved(written("One"))[:200])


def test_a_slow_pdf_gives_its_first_pages(monkeypatch):
    monkeypatch.setattr(pdf, "MAX_SECONDS", -1)
    document = parse(Kind.PDF, saved(written("One", "Two", "Three")))
    assert (document.text, document.remark) == ("[Page 1]\nOne", "There was no time to read pages 2-3.")
