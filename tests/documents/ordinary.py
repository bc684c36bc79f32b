"""Ordinary documents, as people make them, and LibreOffice to save them in other formats."""

import datetime
import io
import subprocess

import docx
import openpyxl
import pptx
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font, PatternFill
from PIL import Image
from pptx.util import Inches

from tests.documents.samples import saved

LINK = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/hyperlink"
NAMESPACES = nsdecls("w", "r", "m")

LEASE = [
    "Flat 7, Mill Lane",
    "# Tenancy",
    "The tenant may ~~not~~ keep a dog.",
    "The rent is ~~900~~750 euros.",
    "Notice is [hidden: ninety or] thirty days.",
    "The fee is $250¹ for 80 m².",
    "The limit is 10⁶ ppm of CO₂.",
    "The dose is 5 µg.",
    "Each heir receives 1/4 of it.",
    "Smoker: ☐ Yes ☒ No",
    "Cover: Silver",
    "Prices are [here](https://example.org/prices).",
    "Die Gebühr für Ελλάδα, Россия und Łódź.",
    "# Terms",
    "4. Payment",
    "  4.1 Rent is due monthly.",
    "  4.2 Interest runs on",
    "    (a) late rent, and",
    "    (b) late fees.",
    "5. Repairs",
    "  5.1 The owner repairs the roof.",
    "# Inventory",
    "- Kitchen",
    "  - Oven",
    "- Garden",
    "[picture: A plan of the flat]",
    "| Room | Item | Paid out | Paid in |",
    "| North | A long description of a sofa that wraps in its cell | 120.00 |",
    "| North | Lamp |  | 45.50 |",
    "| South | Desk | 75.00 |",
    "Signed in May.[^c0]",
    "[^c0]: Comment by Ann: Or June?",
]

PRICES = """\
## Sheet: Offers
| Region | Offer | Amount | [hidden: Margin] |
| North | [Offer 2](https://example.org/offer) | R$ 500 | [hidden: 31] |
| North | Offer 3 | CHF 500 | [hidden: 31] |
| South | Per 10³ | 500 kg | [hidden: 31] |
| South | Offer 5 | 1.5M | [hidden: 31] |
| South | Offer 6 | 12.5% | [hidden: 31] |
| South | Offer 7 | 40 DR | [hidden: 31] |
| South | Offer 8 | 123-45-6789 | [hidden: 31] |
| South | Offer 9 | 2024-03-04 | [hidden: 31] |
| South | Offer 10 | ~~900~~ | [hidden: 31] |
| [hidden: South] | [hidden: Offer 11] | [hidden: 77] | [hidden: 31] |
Comment on B5: Ask again

## Sheet: Old (hidden)
| Last year | 12 |"""

TALK = """\
## Slide 1
Plan
- We will ~~not~~ ship
  - At most 10⁶ units
- [Prices](https://example.org/prices)
Speaker notes: Say this slowly
\f
## Slide 2
Depots
| Depot | Ordered | Returned |
| North | 40 | 3 |
| North | 55 | 9 |"""


def run(text, looks=""):
    return f'<w:r><w:rPr>{looks}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, form="", result=None):
    shown = "" if result is None else f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{result}'
    return (
        f'<w:r><w:fldChar w:fldCharType="begin">{form and f"<w:ffData>{form}</w:ffData>"}'
        f"</w:fldChar></w:r><w:r><w:instrText> {code} </w:instrText></w:r>{shown}"
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def tick_box(ticked):
    form = f'<w:checkBox><w:sizeAuto/><w:default w:val="{ticked:d}"/></w:checkBox>'
    return field("FORMCHECKBOX", form)


def level(depth, style, text, start=1, more=""):
    return (
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{style}"/>{more}'
        f'<w:lvlText w:val="{text}"/><w:pPr><w:ind w:left="{720 * (depth + 1)}" w:hanging="720"/>'
        "</w:pPr></w:lvl>"
    )


def item(id, depth=0):
    return f'<w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{id}"/></w:numPr></w:pPr>'


def add_list(document, id, *levels):
    numbering = document.part.numbering_part.element
    scheme = f'<w:abstractNum {NAMESPACES} w:abstractNumId="{id}">{"".join(levels)}</w:abstractNum>'
    numbering.insert(0, parse_xml(scheme))
    numbering.append(
        parse_xml(f'<w:num {NAMESPACES} w:numId="{id}"><w:abstractNumId w:val="{id}"/></w:num>')
    )


def add(document, *paragraphs):
    for markup in paragraphs:
        document.element.body[-1].addprevious(parse_xml(f"<w:p {NAMESPACES}>{markup}</w:p>"))


def dot():
    picture = io.BytesIO()
    Image.new("L", (8, 8), 128).save(picture, "PNG")
    return picture


def lease():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Flat 7, Mill Lane"
    document.styles.add_style("Void", WD_STYLE_TYPE.CHARACTER).font.strike = True
    add_list(
        document,
        91,
        level(0, "decimal", "%1.", start=4),
        level(1, "decimal", "%1.%2"),
        level(2, "lowerLetter", "(%3)"),
    )
    add_list(document, 92, level(0, "bullet", "•"), level(1, "bullet", "◦"))
    link = document.part.relate_to("https://example.org/prices", LINK, is_external=True)
    raised, lowered = (f'<w:vertAlign w:val="{way}script"/>' for way in ("super", "sub"))
    choices = '<w:result w:val="1"/><w:listEntry w:val="Bronze"/><w:listEntry w:val="Silver"/>'
    document.add_heading("Tenancy", 1)
    add(
        document,
        run("The tenant may ") + run("not ", "<w:strike/>") + run("keep a dog."),
        run("The rent is ") + run("900", '<w:rStyle w:val="Void"/>') + run("750 euros."),
        run("Notice is ") + run("ninety or ", "<w:vanish/>") + run("thirty days."),
        run("The fee is $250") + run("1", raised) + run(" for 80 m") + run("2", raised) + run("."),
        run("The limit is 10")
        + run("6", raised)
        + run(" ppm of CO")
        + run("2", lowered)
        + run("."),
        run("The dose is 5 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g."),
        run("Each heir receives ")
        + "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num>"
        + "<m:den><m:r><m:t>4</m:t></m:r></m:den></m:f></m:oMath>"
        + run(" of it."),
        run("Smoker: ") + tick_box(False) + run("Yes ") + tick_box(True) + run("No"),
        run("Cover: ") + field("FORMDROPDOWN", f"<w:ddList>{choices}</w:ddList>"),
        run("Prices are ") + f'<w:hyperlink r:id="{link}">{run("here")}</w:hyperlink>' + run("."),
        run("Die Gebühr für Ελλάδα, Россия und Łódź."),
    )
    document.add_heading("Terms", 1)
    add(
        document,
        item(91) + run("Payment"),
        item(91, 1) + run("Rent is due monthly."),
        item(91, 1) + run("Interest runs on"),
        item(91, 2) + run("late rent, and"),
        item(91, 2) + run("late fees."),
        item(91) + run("Repairs"),
        item(91, 1) + run("The owner repairs the roof."),
    )
    document.add_heading("Inventory", 1)
    add(document, item(92) + run("Kitchen"), item(92, 1) + run("Oven"), item(92) + run("Garden"))
    picture = document.add_picture(dot(), Inches(0.3))
    picture._inline.docPr.set("descr", "A plan of the flat")
    rows = [
        ("Room", "Item", "Paid out", "Paid in"),
        ("North", "A long description of a sofa that wraps in its cell", "120.00", ""),
        ("", "Lamp", "", "45.50"),
        ("South", "Desk", "75.00", ""),
    ]
    table = document.add_table(len(rows), 4, "Table Grid")
    for cells, texts in zip(table.rows, rows, strict=True):
        for cell, text in zip(cells.cells, texts, strict=True):
            cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0)).text = "North"
    document.add_comment(document.add_paragraph("Signed in May.").runs, "Or June?", "Ann")
    return saved(document)


def prices():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Offers"
    sheet.append(["Region", "Offer", "Amount", "Margin"])
    amounts = [
        (500, "[$R$-416] 0"),
        (500, "[$CHF-807] 0"),
        (500, '0 "kg"'),
        (1500000, '0.0,,"M"'),
        (0.125, "0.0%"),
        (-40, '0 "CR";0 "DR"'),
        (123456789, "000-00-0000"),
        (datetime.date(2024, 3, 4), "yyyy-mm-dd"),
        (900, "0"),
        (77, "0"),
    ]
    for number, (amount, code) in enumerate(amounts, 2):
        sheet.append(["South", f"Offer {number}", amount, 31])
        sheet.cell(number, 3).number_format = code
    sheet["A2"] = "North"
    sheet.merge_cells("A2:A3")
    sheet["B2"].hyperlink = "https://example.org/offer"
    sheet["B4"] = CellRichText("Per 10", TextBlock(InlineFont(vertAlign="superscript"), "3"))
    sheet["B5"].comment = Comment("Ask again", "Ann")
    sheet["C10"].font = Font(strike=True)
    sheet.row_dimensions[11].hidden = True
    sheet.column_dimensions["C"].width = 20
    sheet.column_dimensions["D"].hidden = True
    book.create_sheet("Old").append(["Last year", 12])
    book["Old"].sheet_state = "hidden"
    return saved(book)


def talk():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text = "Plan"
    frame = slide.placeholders[1].text_frame
    lines = [
        [("We will ", {}), ("not ", {"strike": "sngStrike"}), ("ship", {})],
        [("At most 10", {}), ("6", {"baseline": "30000"}), (" units", {})],
        [("Prices", {})],
    ]
    for number, runs in enumerate(lines):
        paragraph = frame.add_paragraph() if number else frame.paragraphs[0]
        paragraph.level = number % 2
        for text, looks in runs:
            added = paragraph.add_run()
            added.text = text
            added._r.get_or_add_rPr().attrib.update(looks)
    added.hyperlink.address = "https://example.org/prices"
    slide.notes_slide.notes_text_frame.text = "Say this slowly"
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Depots"
    table = slide.shapes.add_table(3, 3, Inches(1), Inches(2), Inches(8), Inches(2)).table
    texts = ["Depot", "Ordered", "Returned", "North", "40", "3", "", "55", "9"]
    for index, text in enumerate(texts):
        table.cell(*divmod(index, 3)).text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    return saved(deck)


def memo():
    """Words that only their colour or their size hides."""
    document = docx.Document()
    white = '<w:color w:val="FFFFFF"/>'
    add(
        document,
        run("White ") + run("one", white),
        run("Tiny ") + run("two", '<w:sz w:val="2"/>'),
        run("Black ") + run("three", '<w:color w:val="000000"/><w:highlight w:val="black"/>'),
        run("Banner ") + run("four", f'{white}<w:shd w:val="clear" w:fill="000080"/>'),
    )
    return saved(document)


def ledger():
    """What lies around a sheet's values: colours, a printed header and a rule."""
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append([-7, 1, 2, 3])
    sheet["A1"].number_format = "0;[Red]0"
    sheet["B1"].font = sheet["C1"].font = Font(color="FFFFFF")
    sheet["C1"].fill = sheet["D1"].fill = PatternFill("solid", fgColor="000080")
    sheet["D1"].font = Font(color="000080")
    sheet.oddHeader.center.text = "All amounts in thousands"
    sheet.oddFooter.center.text = "Page &P of &N"
    for name, font in (("Bold", Font(bold=True)), ("Done", Font(strike=True))):
        book.create_sheet(name).append([9])
        book[name].conditional_formatting.add("A1", CellIsRule(">", ["5"], font=font))
    return saved(book)


def draft():
    """A deck with words on its master, and beside its slide."""
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for left, text in ((1, "Sales rose"), (15, "Or fell"), (5, "Draft figures")):
        box = shapes.add_textbox(Inches(left), Inches(1), Inches(2), Inches(1))
        box.text_frame.text = text
    deck.slide_master.shapes._spTree.append(box._element)
    return saved(deck)


def convert(folder, target, *sources):
    """The files as LibreOffice saves them in another format."""
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", target, "--outdir", folder]
    subprocess.run([*command, *sources], check=True, capture_output=True)
    return [(folder / source.name).with_suffix(f".{target.split(':')[0]}") for source in sources]
