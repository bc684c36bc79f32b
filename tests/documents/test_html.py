import pytest

from tests.documents.samples import extract, place


def test_content_is_kept_and_navigation_dropped():
    page = """<title>T</title><style>p{}</style><body class="nav"><form>
    <a class="skip-link" href="#m">Skip</a><nav><h2>Menu</h2><a href="/">Home</a></nav>
    <div class="has-sidebar"><header><h1>Head</h1></header><p>One <b>bo</b>ld
    &amp; <a href="x">a link that is part of the text</a><br>two</p></div>
    <ol start=3><li>c<li>d</ol><pre>x\n  y</pre><aside>A caveat.</aside>
    <table><tr><th colspan=2>H<th>I<tr><td><p>1</p><td><td>3</table>
    <footer><a href="p">Privacy</a></footer></form></body></html><p>After"""
    assert extract("a.HTM", page).text.split("\n\n") == [
        *("T", "# Head", "One bold & [a link that is part of the text](x)\ntwo", "3. c\n4. d"),
        *("x\n  y", "A caveat.", "| H |  | I |\n| 1 |  | 3 |", "After"),
    ]


def test_content_survives_bad_markup():
    prose = "Real content. " * 30
    assert prose.strip() in extract("a.html", f"<p>x<nav><a href=/>Home</a><p>{prose}").text
    assert extract("a.html", "<div>" * 5000 + "deep").text == "deep"
    assert extract("a.html", "<nav><a href=a>Only links</a></nav>").text == "[Only links](a)"


@pytest.mark.parametrize("codec", ["shift_jis", "utf-8", "utf-16"])
def test_a_page_saved_again_under_a_stale_charset(codec):
    page = '<meta charset="Shift_JIS"><p>会議は来週です</p>'
    assert extract("a.html", page.encode(codec)).text == "会議は来週です"


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("may <s>not </s>keep <del>900</del>750", "may ~~not~~ keep ~~900~~750"),
        ("<style>p .a{text-decoration:line-through}</style><p><b class='x a'>no</b>", "~~no~~"),
        ("a <b style='color:#000;background:black'>b</b>", "a [hidden: b]"),
        ("a <b style='font-size:1px'>b</b> <i style='font-size:1em'>c</i>", "a [hidden: b] c"),
        ("a <b style='position:absolute;left:-9999px'>b</b>", "a [hidden: b]"),
        ("<body bgcolor=white>a <font color='#ffffff'>b</font>", "a [hidden: b]"),
        ("<body bgcolor=navy>a <font color='#ffffff'>b</font>", "a b"),
        ("a <b style='opacity:0'>b</b>", "a [hidden: b]"),
        ("a <b style='opacity:0'>b</b><script>fadeIn()</script>", "a b"),
        ("a<dialog>b</dialog><dialog open>c</dialog>", "a\n[hidden: b]\nc"),
        ("p <font face=Symbol>£</font> 5 <font face=Symbol>µ</font>g", "p ≤ 5 µg"),
        (
            "<table><tr><td>a<td>1<tr><td>b<td><table><tr><td>2<td>3</table></table>",
            "| a | 1 |\n| b | \\| 2 \\| 3 \\| |",
        ),
        ("<s><p>one<p>two</s>", "~~one~~\n\n~~two~~"),
        ("10<sup>6</sup> H<sub>2</sub>O 5<sup>a</sup> 2<sup>nd</sup>", "10⁶ H₂O 5^(a) 2nd"),
        ("$250<sup><a href='#n'>1</a></sup>", "$250¹"),
        ("10<b style='font-size:.6em;position:relative;top:-.4em'>6</b>", "10⁶"),
        ("2<math><mfrac><mn>1</mn><mn>4</mn></mfrac></math>", "2 1/4"),
        ("1 <math><msup><mi>x</mi><mn>2</mn></msup><annotation>x^2</annotation></math>", "1 x²"),
        ("a <b hidden>b</b> <b style='display: none'>c] d</b>", "a [hidden: b] [hidden: c) d]"),
        ("<b style='font-size:0'>a <b style='font-size:9px'>b</b></b>", "[hidden: a] b"),
        ("a <b style='color:#fff'>b</b>", "a [hidden: b]"),
        ("<p style='background:red'>a <b style='color:#fff'>b</b>", "a b"),
        ("<style>.t{display:none}.p>.on{display:block}</style><i class=p><b class='t on'>a", "a"),
        (
            "<style>.a{display:none}@media (min-width:9px){.a{display:block}}</style><b class=a>a",
            "a",
        ),
        ("<style>@media print{b{display:none}}</style><body hidden><b>a</b>", "a"),
        ("<input type=checkbox>Yes <input type=radio checked>No", "☐ Yes ☒ No"),
        ("Cover: <select><option>Bronze<option selected>Silver</select>", "Cover: Silver"),
        ("Name: <input value=Ann><input type=password value=x>", "Name: Ann"),
        ("5 <font face=Symbol>m</font>g <b style='font-family:Wingdings'>þ</b>", "5 µg ☑"),
        ("<ol type=a start=2><li>x<li value=7>y</ol>", "b. x\ng. y"),
        ("<ol reversed style='list-style:upper-roman'><li>x<li>y</ol>", "II. x\nI. y"),
        ("<ul><li>a<ul><li><p>b</ul><li>c</ul>", "- a\n\n  - b\n\n- c"),
        (
            "<base href='https://example.org/a/'><a href='b (1)'>c</a>",
            "[c](https://example.org/a/b%20%281%29)",
        ),
        (
            "<a href='https://example.org/'>example.org</a> <a href='javascript:x'>b</a>",
            "example.org b",
        ),
        (
            "<img alt='A plan'><img alt=a.png><p>Pay <img src=x> now",
            "[picture: A plan]\n\nPay [picture] now",
        ),
    ],
)
def test_a_page_says_what_it_shows(markup, shown):
    assert extract("a.html", markup).text == shown


def test_every_row_is_right_by_itself():
    table = """<table><thead><tr><th rowspan=9>Depot<th colspan=2>2024<tr><th>In<th>Out</thead>
    <tfoot><tr><td>All<td>4<td>2</tfoot><tbody><tr><td>North<td>1<td rowspan=0>2
    <tr><td>South<tr hidden><td>Old<td>12<br>500</tbody></table>"""
    assert extract("a.html", table).text.split("\n") == [
        *("| Depot | 2024 |", "| Depot | In | Out |", "| North | 1 | 2 |", "| South |  | 2 |"),
        *("| [hidden: Old] | [hidden: 12] [hidden: 500] | 2 |", "| All | 4 | 2 |"),
    ]


def test_quotes_are_placed_by_what_a_reader_can_find():
    page = """<p>Opening<h2>Fees</h2><p>Prose<p>4.2 The clause<ol type=a><li>Its item</ol>
    <h2>Stock</h2><table><tr><td>a<td>b<tr><td>Crates<td>3</table>"""
    found = extract("a.html", page)
    assert [place(found, words) for words in ("Opening", "Prose", "clause", "item", "Crates")] == [
        *("paragraph 1", 'heading "Fees"', "clause 4.2", "clause 4.2(a)"),
        'heading "Stock", table row 2',
    ]


def test_numbers_that_a_style_sheet_counts_are_named():
    page = "<style>h2::before{content:counter(n)}</style><h2>Fees</h2>"
    assert extract("a.html", page).gaps[0][0] == "numbers that a style sheet counts"


def test_a_long_mark_is_closed_often_enough_to_survive_a_cut():
    lines = extract("a.html", f"<s>{'It is void. ' * 500}</s>").text.split("\n")
    assert all(line[:2] == line[-2:] == "~~" and len(line) < 700 for line in lines)
    assert "".join(lines).count("void") == 500


@pytest.mark.parametrize(
    ("markup", "gaps"),
    [
        ("<style>p::before{content:'not '}</style>", ["words that a style sheet adds"]),
        ("<style>p::before{content:'\\f1ab'}</style>", []),
        ("<iframe src='terms.html'></iframe>", ["a document in a frame"]),
        ("<embed src='https://example.org/a.pdf#page=2'>", ["a document in a frame"]),
        ("<iframe src='https://example.org/film.html'></iframe>", []),
    ],
)
def test_words_that_a_page_shows_and_does_not_hold_are_named(markup, gaps):
    assert [what for what, _ in extract("a.html", f"{markup}<p>allowed").gaps] == gaps
