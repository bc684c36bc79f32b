"""Tesseract, on pages that are rendered here."""

import io
import sys

import docx
import psutil
import pypdfium2
import pytest
from docx.shared import Inches
from PIL import Image

from fanout.documents import File, check, limits, programs
from fanout.documents.extracts import Unreadable
from fanout.documents.processes import Pool, isolated
from fanout.records.errors import InputError
from tests.documents.samples import extract, pdf, place, read_now, saved, stream
from tests.documents.test_pdf import STATEMENT, TABLE, cells
from tests.documents.test_reading import ended, until

LINES = [
    "The board chose the rubber case for the remote control.",
    "The price is 4,800 euros, and delivery is due in June.",
    "Nobody objected, and the meeting closed at noon.",
]
LETTER = [(50, 700 - 16 * n, line) for n, line in enumerate(LINES)]
TEXT = "\n".join(LINES)


def scan(page):
    """The top of a page, where these have their text."""
    rendered = pypdfium2.PdfDocument(pdf(page))[0].render(4, grayscale=True)
    return rendered.to_pil().crop((0, 200, 2448, 1000))


def file(picture, kind, **options):
    data = io.BytesIO()
    picture.save(data, kind, **options)
    return data.getvalue()


def scanned_page(picture):
    size = "/W {} /H {}".format(*picture.size)
    content = file(picture, "JPEG", quality=90).hex()
    return f"q 612 0 0 200 0 500 cm BI {size} /BPC 8 /CS /G /F [/AHx /DCT] ID {content}> EI Q"


@pytest.mark.service
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_a_picture_is_read_only_when_asked_and_its_text_is_marked(kind):
    files = [File("a.pic", None, file(scan(LETTER), kind))]
    (without,), (reading,) = read_now(files), read_now(files, ocr=True)
    assert without.problem == "a picture; read it with --ocr (ocr= in Python)"
    assert without.digest != reading.digest
    (found,) = reading.extracts
    assert (found.text, found.gaps, place(found, "4,800")) == (TEXT, (), "read by OCR")


@pytest.mark.service
@pytest.mark.parametrize("degrees", [2, 90, 180])
def test_a_page_need_not_lie_straight(degrees):
    turned = scan(LETTER).rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    assert extract("a.png", file(turned, "PNG"), ocr="eng").text == TEXT


@pytest.mark.service
def test_a_ruled_statement_keeps_its_amounts_under_their_columns():
    rules = "".join(f"40 {696 - 14 * n} 460 14 re " for n in range(4))
    rules += "".join(f"{x} 654 m {x} 710 l " for x in (110, 290, 410))
    picture = file(scan([f"0.5 w {rules}S", *cells(STATEMENT)]), "PNG")
    assert extract("a.png", picture, ocr="eng").text == TABLE


@pytest.mark.service
def test_typed_text_stays_typed_and_only_the_scan_is_from_ocr():
    pages = [[(50, 700, "Typed")], [scanned_page(scan(LETTER)), (50, 770, "Filed 01/02/20")], []]
    found = extract("a.pdf", pdf(*pages), ocr="eng")
    assert found.text.split("\n\f\n") == ["Typed", f"Filed 01/02/20\n{TEXT}", ""]
    assert [place(found, words) for words in ("Filed", "4,800")] == [
        "page 2",
        "page 2, read by OCR",
    ]
    assert found.gaps == (("page 3", "OCR found no text"),)


@pytest.mark.service
def test_a_page_whose_font_has_a_broken_map_is_read_from_its_looks():
    table = "1 beginbfrange <21> <7a> <e000> endbfrange"
    data = pdf(LETTER, font="/BaseFont/Helvetica/ToUnicode 4 0 R", more=[stream(table)])
    with pytest.raises(Unreadable, match="--ocr"):
        extract("a.pdf", data)
    assert extract("a.pdf", data, ocr="eng").text == TEXT


@pytest.mark.service
def test_a_picture_within_a_document_is_read_in_its_place():
    document = docx.Document()
    document.add_heading("Annex", 1)
    document.add_picture(io.BytesIO(file(scan(LETTER), "PNG")), Inches(6))
    document.add_paragraph("Signed")
    found = extract("a.docx", saved(document), ocr="eng")
    assert found.text == f"# Annex\n\n{TEXT}\n\nSigned"
    assert place(found, "4,800") == 'heading "Annex", picture, read by OCR'
    assert place(found, "Signed") == 'heading "Annex"'


@pytest.mark.service
def test_a_damaged_picture_and_a_missing_language_are_named(monkeypatch):
    with pytest.raises(Unreadable, match="damaged"):
        extract("a.png", file(scan(LETTER), "PNG")[:300], ocr="eng")
    monkeypatch.setenv("FANOUT_OCR_LANGUAGES", "eng+xyz")
    with pytest.raises(InputError, match="tesseract-ocr-xyz"):
        check(ocr=True)


def test_each_step_that_asks_for_it_has_its_own_time_limit(monkeypatch):
    def slowly(_):
        import time

        for _ in range(5):
            time.sleep(1)
            programs.renew()
        return "done"

    monkeypatch.setattr(limits, "MAX_READ_SECONDS", 4)
    (reading,) = read_now([File("a.xyz", None, b"x")], readers={"xyz": slowly})
    assert reading.extracts[0].text == "done"


@pytest.mark.skipif(sys.platform == "win32", reason="process groups")
def test_a_program_does_not_outlive_the_reader_that_ran_it(tmp_path):
    pool, note = Pool(1), tmp_path / "pid"
    script = f"sleep 999 & echo $! > {note}.new; mv {note}.new {note}; wait"
    pool.submit(isolated, 999, programs.run, ["sh", "-c", script])
    try:
        until(note.exists)
        program = psutil.Process(int(note.read_text()))
    finally:  # or its thread would keep pytest from ending
        pool.kill()
    until(lambda: ended(program))
