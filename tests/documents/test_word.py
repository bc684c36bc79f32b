import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.shared import Inches, RGBColor

from tests.documents import ordinary
from tests.documents.ordinary import NAMESPACES, add, add_list, field, item, level, run
from tests.documents.samples import extract, place, saved, unzipped, zipped


def lines(document):
    return extract("a.docx", saved(document)).text.split("\n\n")


def math(kind, **parts):
    inner = "".join(f"<m:{name}>{text}</m:{name}>" for name, text in parts.items())
    return f"<m:{kind}>{inner}</m:{kind}>"


def sign(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def test_an_ordinary_lease_says_what_it_shows():
    found = extract("a.docx", ordinary.lease())
    assert [line for line in found.text.split("\n") if line] == ordinary.LEASE
    assert found.gaps == ()
    quotes = ("Mill Lane", "keep a dog", "Interest", "late fees", "Repairs", "Lamp", "Or June")
    assert [place(found, words) for words in quotes] == [
        *("header", 'heading "Tenancy"', "clause 4.2", "clause 4.2(b)", 'heading "Terms", item 5'),
        *('heading "Inventory", table row 3', "comment by Ann"),
    ]


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        (run("a ", "<w:strike/>") + run("b", "<w:dstrike/><w:b/>"), "~~a b~~"),
        (run("a", '<w:strike w:val="0"/><w:vanish w:val="false"/>'), "a"),
        (run("a ") + run("b", '<w:color w:val="FFFFFF"/>'), "a [hidden: b]"),
        (run("a ") + run("b", '<w:highlight w:val="black"/>'), "a [hidden: b]"),
        (run("b", '<w:shd w:fill="000000"/>'), "b"),
        (run("a ") + run("b", '<w:sz w:val="2"/>'), "a [hidden: b]"),
        (run("b", '<w:color w:val="FFFFFF"/><w:shd w:fill="000080"/>'), "b"),
        (run("10") + run("6", '<w:position w:val="8"/>'), "10⁶"),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 µg"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "☑"),
        (field('SYMBOL 177 \\f "Symbol"') + run("2"), "±2"),
        (run("2") + field("EQ \\f(1,4)"), "2 1/4"),
        (
            field('HYPERLINK "https://example.org" \\l "b"', result=run("a")),
            "[a](https://example.org#b)",
        ),
        (field('HYPERLINK \\l "_Toc1"', result=run("a")), "a"),
        (
            field("IF", result=run("shown")).replace(
                "</w:instrText>", "</w:instrText><w:t>x</w:t>"
            ),
            "shown",
        ),
        (
            f"<m:oMath>{sign(2)}{math('f', num=sign('a+b'), den=sign(4))}{sign('c')}</m:oMath>",
            "2 (a+b)/4 c",
        ),
        (f"<m:oMath>{math('sSup', e=sign(10), sup=sign('-3'))}</m:oMath>", "10⁻³"),
        (f"<m:oMath>{math('rad', deg=sign(3), e=math('d', e=sign('x')))}</m:oMath>", "³√((x))"),
        (f"<m:oMath>{math('nary', sub=sign(0), sup=sign('n'), e=sign('x'))}</m:oMath>", "∫₀^(n) x"),
    ],
)
def test_a_paragraph_says_what_it_shows(markup, shown):
    document = docx.Document()
    add(document, markup)
    assert lines(document) == [shown]


def test_a_whole_number_does_not_run_into_the_equation_after_it():
    document = docx.Document()
    add(
        document,
        f"{run('Pay 2')}<m:oMath>{math('f', num=sign(1), den=sign(4))}</m:oMath>{run('5')}",
    )
    assert lines(document) == ["Pay 2 1/4 5"]


def test_a_field_that_is_never_closed_costs_no_later_text():
    document = docx.Document()
    add(document, '<w:r><w:fldChar w:fldCharType="begin"/></w:r>', run("Kept"))
    assert lines(document) == ["Kept"]


def test_a_symbol_that_is_not_known_is_named():
    document = docx.Document()
    add(document, run("Grade ") + '<w:r><w:sym w:font="Mystery" w:char="F041"/></w:r>')
    found = extract("a.docx", saved(document))
    assert (found.text, found.gaps[0][0]) == ("Grade \ufffd", "1 character")


def test_styles_hand_down_their_numbers_and_their_looks():
    document, parent = docx.Document(), None
    add_list(
        document,
        90,
        level(0, "upperRoman", "Article %1", start=3),
        level(1, "decimalZero", "%1.%2", more='<w:pStyle w:val="Second"/><w:isLgl/>'),
    )
    for name, own in (("First", '<w:numId w:val="90"/>'), ("Second", ""), ("Void", "")):
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, parent = parent, style
        style.element.append(parse_xml(f"<w:pPr {NAMESPACES}><w:numPr>{own}</w:numPr></w:pPr>"))
    parent.font.strike = True
    for name in ("First", "Second", "Void", "First", "Second"):
        document.add_paragraph("Text", name)
    assert lines(document) == [
        *("Article III Text", "  3.01 Text", "  3.02 ~~Text~~", "Article IV Text", "  4.01 Text")
    ]


def test_lists_restart_and_skip_as_word_counts_them():
    document = docx.Document()
    add_list(document, 90, level(0, "decimal", "%1.", start=5), level(1, "decimal", "%1.%2"))
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    document.part.numbering_part.element.append(
        parse_xml(f'<w:num {NAMESPACES} w:numId="91"><w:abstractNumId w:val="90"/>{again}</w:num>')
    )
    gone = item(90).replace("</w:pPr>", "<w:rPr><w:del/></w:rPr></w:pPr>")
    unseen = item(90).replace("</w:pPr>", "<w:rPr><w:vanish/></w:rPr></w:pPr>")
    add(document, item(90, 1) + run("a"), f"{gone}<w:del>{run('x')}</w:del>", item(90) + run("b"))
    add(document, unseen + run("y", "<w:vanish/>"), item(90) + run("c"))
    add(document, item(91) + run("d"), item(91) + run("e"))
    assert lines(document) == ["  5.1 a", "6. b", "[hidden: y]", "7. c", "1. d", "2. e"]


def test_a_hidden_row_and_a_header_that_is_switched_off_are_marked():
    document = docx.Document()
    document.sections[0].first_page_header.paragraphs[0].text = "Draft"
    table = document.add_table(2, 2)
    for index, cell in enumerate(table._cells):
        cell.text = str(index)
    table.rows[1]._tr.get_or_add_trPr().append(parse_xml(f"<w:hidden {NAMESPACES}/>"))
    assert lines(document) == ["[hidden: Draft]", "| 0 | 1 |\n| [hidden: 2] | [hidden: 3] |"]


def test_a_picture_as_large_as_a_page_is_named():
    document = docx.Document()
    document.add_paragraph("Annex")
    for inches in (1, 7):
        document.add_picture(ordinary.dot(), Inches(inches))
    found = extract("a.docx", saved(document))
    assert (found.text, [what for what, _ in found.gaps]) == ("Annex", ["picture 2"])


def test_a_page_that_word_merges_in_is_read():
    parts = unzipped(saved(docx.Document()))
    parts["word/document.xml"] = parts["word/document.xml"].replace(
        b"<w:body>", b'<w:body><w:altChunk r:id="n"/>'
    )
    links = "word/_rels/document.xml.rels"
    link = b'<Relationship Id="n" Type="x/aFChunk" Target="/a.html"/></Relationships>'
    parts[links] = parts[links].replace(b"</Relationships>", link)
    assert extract("a.docx", zipped({**parts, "a.html": "<p>10<sup>6</sup>"})).text == "10⁶"


@pytest.mark.parametrize(
    ("style", "shown"), [("Table Grid", "| [hidden: a] |"), ("Medium Shading 1", "| a |")]
)
def test_white_text_in_a_table_is_hidden_unless_its_style_may_shade_the_cell(style, shown):
    document = docx.Document()
    words = document.add_table(1, 1, style).cell(0, 0).paragraphs[0].add_run("a")
    words.font.color.rgb = RGBColor(255, 255, 255)
    assert lines(document) == [shown]
