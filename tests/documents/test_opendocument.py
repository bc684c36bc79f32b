import pytest

from tests.documents.samples import extract, place, zipped

STYLES = """<font-face-decls><font-face name="S1" font-family="Symbol"/></font-face-decls>
<automatic-styles>
<style name="void" family="text"><text-properties text-line-through-style="solid"/></style>
<style name="heir" family="text" parent-style-name="void"/>
<style name="up" family="text"><text-properties text-position="33% 58%"/></style>
<style name="greek" family="text"><text-properties font-name="S1"/></style>
<style name="pale" family="text"><text-properties color="#ffffff"/></style>
<style name="band" family="paragraph"><paragraph-properties background-color="#000080"/>
<text-properties background-color="transparent"/></style>
<style name="off" family="table"><table-properties display="false"/></style>
<list-style name="L"><list-level-style-number level="1" num-format="1" start-value="4"
num-suffix="."/><list-level-style-number level="2" num-format="a" display-levels="2"/></list-style>
<outline-style name="O"><outline-level-style level="1" num-format="I"/></outline-style>
</automatic-styles>"""
FRACTION = "<math><mfrac><mn>1</mn><mn>4</mn></mfrac></math>"


def packed(kind, body):
    content = f"<document-content>{STYLES}<body><{kind}>{body}</{kind}></body></document-content>"
    return zipped({"mimetype": "", "content.xml": content, "Object 1/content.xml": FRACTION})


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ('<p>may <span style-name="heir">not</span><s c="2"/>keep</p>', "may ~~not~~  keep"),
        ('<p>10<span style-name="up">6</span> <span style-name="greek">m</span>g</p>', "10⁶ µg"),
        ('<p>a <span style-name="pale">b</span></p>', "a [hidden: b]"),
        ('<p style-name="band">a <span style-name="pale">b</span></p>', "a b"),
        ('<section display="none"><p>old</p></section>', "[hidden: old]"),
        ("<tracked-changes><p>gone</p></tracked-changes><p>kept</p>", "kept"),
        ('<p><a href="https://example.org">a</a></p>', "[a](https://example.org)"),
        ('<p>Pay <frame><object href="./Object 1"/></frame> now</p>', "Pay 1/4 now"),
        ("<p>a<frame><text-box><p>Boxed</p></text-box></frame></p>", "a\n\nBoxed"),
        (
            "<p>$250<note><note-citation>1</note-citation><p>Net.</p></note></p>",
            "$250[^1]\n\n[^1]: Net.",
        ),
        (
            '<forms><form><checkbox id="c" current-state="checked" label="No"/></form></forms>'
            '<p><control control="c"/></p>',
            "☒ No",
        ),
        (
            '<h>Fees</h><list style-name="L"><list-item><p>a</p><list><list-item><p>b</p>'
            '</list-item></list></list-item></list><list style-name="L" continue-numbering="true">'
            "<list-item><p>c</p></list-item></list><h>Term</h>",
            "# I Fees\n\n4. a\n\n  4.a b\n\n5. c\n\n# II Term",
        ),
        (
            '<table><table-row><table-cell number-rows-spanned="2"><p>N</p></table-cell>'
            "<table-cell><p>1</p></table-cell></table-row><table-row><covered-table-cell/>"
            "<table-cell><p>2</p></table-cell></table-row></table>",
            "| N | 1 |\n| N | 2 |",
        ),
    ],
)
def test_a_text_says_what_it_shows(body, shown):
    assert extract("a.odt", packed("text", body)).text == shown


def test_a_sheet_is_read_through_its_repeats():
    blank = '<table-cell number-columns-repeated="16000"/>'
    body = f"""<table name="A" style-name="off"><table-column/><table-column visibility="collapse"/>
    <table-row number-rows-repeated="9">{blank}</table-row><table-row number-rows-repeated="2">
    <table-cell value-type="float" value="5" number-columns-repeated="2"><p>5 kg</p></table-cell>
    <table-cell value-type="date" date-value="2024-03-04"><p>03/04/24</p></table-cell>{blank}
    </table-row><table-row number-rows-repeated="1048000">{blank}</table-row></table>"""
    found = extract("misnamed.zip", packed("spreadsheet", body))
    assert found.text == "## Sheet: A (hidden)" + "\n| 5 kg | [hidden: 5 kg] | 2024-03-04 |" * 2
    assert place(found, "5 kg") == "sheet A (hidden), row 10"


def test_a_presentation_in_one_xml_file():
    page = '<frame><p>Body</p></frame><frame class="title"><p>Plan</p></frame>'
    notes = "<notes><frame><p>Slowly</p></frame></notes>"
    flat = (
        f"<document><body><presentation><page>{page}{notes}</page></presentation></body></document>"
    )
    assert extract("a.fodp", flat).text == "## Slide 1\nPlan\nBody\nSpeaker notes: Slowly"


@pytest.mark.parametrize(
    ("stored", "printed", "shown"),
    [
        ('value="-7"', "7", "-7"),
        ('value="-7"', "(7)", "(7)"),
        ('value="-7"', "7 DR", "7 DR"),
        ('value="-0.001"', "0.00", "0.00"),
        ('value-type="date" date-value="2024-03-04"', "3/4/24", "2024-03-04"),
        ('value-type="date" date-value="2024-03-04"', "4 March", "4 March"),
        ('value-type="date" date-value="2024-03-04"', "03/2024", "03/2024"),
    ],
)
def test_a_cell_keeps_the_sign_and_the_month_that_its_figures_leave_in_doubt(
    stored, printed, shown
):
    row = f"<table-row><table-cell {stored}><p>{printed}</p></table-cell></table-row>"
    found = extract("a.ods", packed("spreadsheet", f'<table name="A">{row}</table>'))
    assert found.text == f"## Sheet: A\n| {shown} |"
