import datetime
import io
import re

import docx
import openpyxl
import pptx
import pytest
from openpyxl.comments import Comment
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font, PatternFill
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from fanout.documents import limits, parts
from fanout.documents.extracts import Unreadable
from tests.documents import ordinary
from tests.documents.samples import extract, place, saved, unzipped, zipped

BOX = (0, 0, 99999, 99999)


def test_word_headings_lists_tables_margins_and_comments():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.sections[0].footer.paragraphs[0].text = "Acme"
    document.add_heading("Terms", 2)
    document.add_paragraph("Pay", "List Number")
    document.add_comment(document.add_paragraph("Deliver", "List Number").runs, "When?", "Ann")
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "tall"
    table.cell(0, 1).merge(table.cell(0, 2)).text = "wide"
    table.cell(1, 2).add_table(1, 1).cell(0, 0).text = "nested"
    assert extract("a.docx", saved(document)).text.split("\n\n") == [
        *("Confidential", "## Terms", "1. Pay", "2. Deliver[^c0]"),
        "| tall | wide |\n| tall |  | \\| nested \\| |",
        *("[^c0]: Comment by Ann: When?", "Acme"),
    ]


def test_word_tracked_changes_text_boxes_controls_and_footnotes():
    members = unzipped(saved(docx.Document()))
    box = "<w:txbxContent><w:p><w:r><w:t>Boxed</w:t></w:r></w:p></w:txbxContent>"
    body = f"""<w:body><w:sdt><w:sdtContent><w:p><w:r><w:t>Pay </w:t></w:r>
    <w:del><w:r><w:delText>ten</w:delText></w:r></w:del><w:ins><w:r><w:t>nine</w:t></w:r></w:ins>
    <w:r><w:instrText>PAGE</w:instrText><w:footnoteReference w:id="2"/><mc:AlternateContent>
    <mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r>
    </w:p></w:sdtContent></w:sdt>"""
    members["word/document.xml"] = members["word/document.xml"].replace(b"<w:body>", body.encode())
    members["word/notes.xml"] = (
        '<footnotes><footnote id="2"><p><r><t>Net.</t></r></p></footnote></footnotes>'
    )
    links = "word/_rels/document.xml.rels"
    link = b'<Relationship Id="n" Type="x/footnotes" Target="notes.xml"/></Relationships>'
    members[links] = members[links].replace(b"</Relationships>", link)
    assert extract("a.docx", zipped(members)).text == "Pay nine[^1]\n\nBoxed\n\n[^1]: Net."


def test_slides_keep_groups_charts_and_notes_and_name_pictures():
    deck, picture, figures = pptx.Presentation(), io.BytesIO(), CategoryChartData()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Plan"
    slide.shapes.add_group_shape().shapes.add_textbox(*BOX).text = "Grouped"
    figures.categories = ["Q1", "Q2"]
    figures.add_series("Sales", (3, 4))
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, *BOX, figures)
    slide.notes_slide.notes_text_frame.text = "Say this"
    Image.new("L", (1, 1)).save(picture, "PNG")
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_picture(picture, 0, 0)
    found = extract("a.pptx", saved(deck))
    assert found.text[: found.pages[1]].strip().split("\n") == [
        *("## Slide 1", "Plan", "Grouped", "|  | Q1 | Q2 |", "| Sales | 3 | 4 |"),
        "Speaker notes: Say this",
    ]
    assert found.gaps == (
        ("slide 2", "pictures with no text; read it with --ocr (ocr= in Python)"),
    )


def test_cells_keep_their_meaning_and_uncomputed_formulas_are_named():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append([datetime.date(2024, 3, 1), 0.125, 501, 9.5, 0.1 + 0.2, True, "two\nlines"])
    sheet.append([None, "=B1*2"])
    for cell, style in {"B1": "0.0%", "C1": "00000", "D1": '"€"0.00'}.items():
        sheet[cell].number_format = style
    sheet["A1"].comment = Comment("Checked", "Ann")
    sheet["XFD20000"].number_format = "0.00"
    found = extract("a.xlsx", saved(book))
    assert found.text.split("\n") == [
        "## Sheet: Sheet",
        "| 2024-03-01 | 12.5% | 00501 | €9.5 | 0.3 | TRUE | two lines |",
        "|  | =B1*2 |",
        "Comment on A1: Checked",
    ]
    assert [what for what, _ in found.gaps] == ["1 formula in sheet Sheet"]


def test_saved_values_are_used_whatever_size_the_sheet_claims():
    book = openpyxl.Workbook()
    book.active.append(["total", "=1+1"])
    members = unzipped(saved(book))
    sheet = members["xl/worksheets/sheet1.xml"].replace(b"A1:B1", b"A1:A1")
    members["xl/worksheets/sheet1.xml"] = sheet.replace(b"<v></v>", b"<v/>").replace(
        b"<v/>", b"<v>2</v>"
    )
    found = extract("misnamed.docx", zipped(members))
    assert (found.text, found.gaps) == ("## Sheet: Sheet\n| total | 2 |", ())


def test_an_archive_that_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", limits.MB)
    with pytest.raises(Unreadable, match="unpacks to more than 1 MB"):
        extract("a.docx", zipped({"word/document.xml": bytes(2 * limits.MB)}))


def test_an_ordinary_workbook_says_what_it_shows():
    found = extract("a.xlsx", ordinary.prices())
    assert (found.text, found.gaps) == (ordinary.PRICES, ())
    assert [place(found, words) for words in ("CHF", "Ask again", "Last year")] == [
        *("sheet Offers, row 3", "sheet Offers, cell B5", "sheet Old (hidden), row 1")
    ]


def test_an_ordinary_deck_says_what_it_shows():
    found = extract("a.pptx", ordinary.talk())
    assert (found.text, found.gaps) == (ordinary.TALK, ())
    assert [place(found, words) for words in ("slowly", "North")] == ["slide 1, notes", "slide 2"]


def test_slides_number_their_lists_and_mark_shapes_that_are_not_seen():
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    listed, unseen, beside = (shapes.add_textbox(*BOX) for _ in range(3))
    listed.text, unseen.text, beside.text, beside.left = "One\nTwo", "Old", "Spare", -999999
    for paragraph in listed.text_frame.paragraphs:
        settings = paragraph._p.get_or_add_pPr()
        tag = settings.tag.replace("pPr", "buAutoNum")
        settings.append(settings.makeelement(tag, {"type": "alphaLcParenBoth", "startAt": "3"}))
    unseen._element.nvSpPr.cNvPr.set("hidden", "1")
    shapes.add_picture(ordinary.dot(), 0, 0)._element.nvPicPr.cNvPr.set("descr", "A map")
    assert extract("a.pptx", saved(deck)).text.split("\n")[1:] == [
        *("(c) One", "(d) Two", "[hidden: Old]", "[hidden: Spare]", "[picture: A map]")
    ]


def test_a_charts_values_have_their_units():
    deck, figures = pptx.Presentation(), CategoryChartData(number_format="0%")
    figures.categories = [datetime.date(2024, 3, 4)]
    figures.add_series("Share", (0.25,))
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(XL_CHART_TYPE.LINE, *BOX, figures)
    assert extract("a.pptx", saved(deck)).text.endswith("|  | 2024-03-04 |\n| Share | 25% |")


def test_each_table_on_a_sheet_has_its_own_header_and_rows_keep_their_numbers():
    book = openpyxl.Workbook()
    for header in (["Depot", "Lost"], ["Driver", "Hours"]):
        book.active.append(header)
        for number in range(60):
            book.active.append([f"{header[0]} {number}", number])
        book.active.append([])
    found = extract("a.xlsx", saved(book))
    headers = {
        found.text[part.start :].split()[1]: found.text[slice(*part.header)]
        for part in parts(found.text, 200)
        if part.header
    }
    assert headers == {
        "Depot": "## Sheet: Sheet\n| Depot | Lost |\n",
        "Driver": "| Driver | Hours |\n",
    }
    assert place(found, "Driver 0") == "sheet Sheet, row 64"


def test_a_cells_font_can_change_or_hide_what_it_says():
    book = openpyxl.Workbook()
    book.active.append(["ü", "white", "header", '=HYPERLINK("https://example.org","x")'])
    book.active["A1"].font = Font(name="Wingdings")
    book.active["B1"].font = book.active["C1"].font = Font(color="FFFFFF")
    book.active["C1"].fill = PatternFill("solid", fgColor="000080")
    members = unzipped(saved(book))
    sheet = members["xl/worksheets/sheet1.xml"].replace(b'r="D1"', b'r="D1" t="str"')
    members["xl/worksheets/sheet1.xml"] = re.sub(rb"<v></v>|<v ?/>", b"<v>x</v>", sheet)
    assert extract("a.xlsx", zipped(members)).text.endswith(
        "| ✓ | [hidden: white] | header | [x](https://example.org) |"
    )


def test_a_rule_that_strikes_cells_out_is_named():
    book = openpyxl.Workbook()
    book.active.append(["Call Ann", "done"])
    book.active.conditional_formatting.add("A1", FormulaRule(['B1="done"'], font=Font(strike=True)))
    assert extract("a.xlsx", saved(book)).gaps[0][0] == "sheet Sheet, conditional formats"
