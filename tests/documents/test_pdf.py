import pytest

from fanout.documents.extracts import WITH_OCR
from tests.documents.samples import SCAN, extract, pdf, place, stream

FORM = "/AcroForm<</Fields[{}]/DA(/F 10 Tf)/DR<</Font<</F 3 0 R>>>>>>"
STATEMENT = [
    ("Date", "Item", "Paid out", "Paid in"),
    ("3 May", "Transfer A", "120.00", ""),
    ("4 May", "Transfer B", "", "120.00"),
    ("5 May", "Transfer C", "75.00", ""),
]
TABLE = """\
| Date | Item | Paid out | Paid in |
| 3 May | Transfer A | 120.00 |
| 4 May | Transfer B |  | 120.00 |
| 5 May | Transfer C | 75.00 |"""


def text_of(*page, **options):
    return extract("a.pdf", pdf(page, **options)).text


def cells(rows, shift=0):
    """Figures stand `shift` to the right of their headers."""
    return [
        (x + shift * (text[-3] == "."), 700 - 14 * n, text)
        for n, row in enumerate(rows)
        for x, text in zip((50, 120, 300, 420), row, strict=True)
        if text
    ]


def mapped(letters):
    """A font in which A, B and so on stand for these strings."""
    pairs = " ".join(f"<{65 + n:x}> <{s.encode('utf-16-be').hex()}>" for n, s in enumerate(letters))
    table = f"{len(letters)} beginbfchar {pairs} endbfchar"
    return {"font": "/BaseFont/Helvetica/ToUnicode 4 0 R", "more": [stream(table)]}


def test_pages_have_offsets_and_those_without_text_are_named():
    data = pdf([(50, 700, "one")], [], [SCAN], [(50, 700, "four")], [SCAN, (50, 20, "p. 5")])
    found = extract("a.pdf", data)
    assert [found.text[start:].split("\n")[0] for start in found.pages] == [
        *("one", "", "", "four", "p. 5")
    ]
    assert found.gaps == (
        ("pages 2-3", f"no text layer; {WITH_OCR}"),
        ("page 5", f"a picture with almost no text layer; {WITH_OCR}"),
    )


@pytest.mark.parametrize("woven", [False, True])
def test_columns_are_read_in_order(woven):
    left = [(50, 700 - 12 * n, f"the left column goes on {n}") for n in range(6)]
    right = [(320, 700 - 12 * n, f"and the right one follows {n}") for n in range(6)]
    written = sorted(left + right, key=lambda line: -line[1]) if woven else left + right
    lines = extract("a.pdf", pdf([(200, 750, "Title"), *written])).text.split("\n")
    assert lines == ["Title", *(text for _, _, text in left + right)]


def test_table_rows_stay_rows():
    rows = [(f"Item number {n} of many", f"Costs {n} dollars a year") for n in range(6)]
    cells = [(50 + 270 * c, 700 - 12 * n, row[c]) for n, row in enumerate(rows) for c in (0, 1)]
    assert extract("a.pdf", pdf(cells)).text.split("\n") == [f"| {a} | {b} |" for a, b in rows]


def test_words_broken_over_lines_are_joined():
    lines = ["a well-known con-", "troller is well-", "known here"]
    data = pdf([(50, 700 - 12 * n, text) for n, text in enumerate(lines)])
    assert extract("a.pdf", data).text == "a well-known controller is well-known here"


@pytest.mark.parametrize("shift", [0, 60])
@pytest.mark.parametrize("order", [lambda c: 0, lambda c: c[0], lambda c: -c[0]])
def test_amounts_stand_under_their_columns_however_they_were_written(order, shift):
    assert text_of(*sorted(cells(STATEMENT, shift), key=order)) == TABLE


def test_a_table_on_a_page_that_lies_on_its_side():
    assert text_of("0 1 -1 0 750 100 cm", *cells(STATEMENT), each="/Rotate 90") == TABLE


def test_details_above_a_table_are_no_part_of_it():
    details = [(x, 750 - 14 * n, text) for n in range(3) for x, text in ((50, "Code"), (370, "12"))]
    assert text_of(*details, *cells(STATEMENT, 60)).endswith(f"| Code | 12 |\n{TABLE}")


def test_a_table_keeps_its_columns_and_its_header_on_the_next_page():
    rest = [("6 May", "Transfer D", "", "60.00"), ("7 May", "Transfer E", "", "61.00")]
    found = extract("a.pdf", pdf(cells(STATEMENT), [(50, 760, "Page 2"), *cells(rest)]))
    assert found.text[found.pages[1] :].split("\n")[1:3] == [
        *("| Date | Item | Paid out | Paid in |", "| 6 May | Transfer D |  | 60.00 |")
    ]
    assert place(found, "Transfer D") == "page 2"


def test_rules_show_which_cells_wrap_and_which_are_merged():
    rules = "40 640 200 72 re 100 640 m 100 712 l 180 640 m 180 712 l 40 696 m 240 696 l"
    rules += " 100 660 m 240 660 l S"
    header = [(45, 700, "Depot"), (105, 700, "Item"), (185, 700, "Lost")]
    body = [(45, 668, "North"), (105, 684, "Red"), (105, 672, "Crates"), (185, 684, "3")]
    assert text_of(rules, *header, *body, (105, 646, "Bags"), (185, 646, "9")).split("\n") == [
        *("| Depot | Item | Lost |", "| North | Red Crates | 3 |", "| North | Bags | 9 |")
    ]


def test_entries_between_the_same_rules_stay_rows():
    rules = "40 640 460 72 re 40 696 m 500 696 l " + "".join(
        f"{x} 640 m {x} 712 l " for x in (110, 290, 410)
    )
    assert text_of(f"{rules}S", *cells(STATEMENT)) == TABLE


def test_a_column_with_no_rules_across_it_is_not_one_merged_cell():
    rules = "40 654 460 56 re " + "".join(f"{x} 654 m {x} 710 l " for x in (110, 290, 410))
    rules += "".join(f"40 {y} m 290 {y} l " for y in (696, 682, 668)) + "290 696 m 500 696 l "
    rows = [*STATEMENT[:3], ("5 May", "Transfer C", "75.00", "9.00")]
    assert text_of(f"{rules}S", *cells(rows)) == f"{TABLE} 9.00 |"


def test_stretched_lines_and_addresses_side_by_side_are_no_table():
    lines = [
        "Rent is due. It runs on and",
        "on for a year. Then it ends",
        "as agreed. No notice is",
    ]
    stretched = [f"BT /F 10 Tf 6 Tw 50 {700 - 12 * n} Td ({s}) Tj ET" for n, s in enumerate(lines)]
    assert text_of(*stretched).split("\n") == lines
    names = ["Bill to", "Ann Lee", "London", "Ship to", "Bo Chan", "Leeds"]
    blocks = [(50 + 200 * (n // 3), 700 - 12 * (n % 3), name) for n, name in enumerate(names)]
    assert text_of(*blocks).split("\n") == names


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        ([("Up to 10", 0), ("6", 4), (" germs", 0)], "Up to 10⁶ germs"),
        ([("It is $250", 0), ("1", 4), (", net", 0)], "It is $250¹, net"),
        ([("H", 0), ("2", -2), ("O at 5", 0), ("a", 4)], "H₂O at 5^(a)"),
        ([("1", 4), ("2019 figures", 0)], "¹2019 figures"),
        ([("On the 21", 0), ("st", 4), (" day", 0)], "On the 21st day"),
    ],
)
def test_raised_and_lowered_text_does_not_join_its_neighbour(runs, shown):
    operators = " ".join(f"/F {7 if rise else 11} Tf {rise} Ts ({text}) Tj" for text, rise in runs)
    assert text_of(f"BT 50 700 Td {operators} ET") == shown


def test_a_superscript_that_was_written_last_goes_where_it_is_seen():
    lines = [(50, 700, "Up to 10"), (95, 700, "germs"), (50, 680, "Next line")]
    assert text_of(*lines, "BT /F 7 Tf 88 704 Td (6) Tj ET") == "Up to 10⁶ germs\nNext line"


def test_a_fraction_keeps_its_bar():
    parts = [(50, 700, "Each gets"), (98, 707, "1"), (98, 693, "4"), (108, 700, "of it")]
    assert text_of(*parts, "97 703 m 105 703 l S") == "Each gets 1/4 of it"


@pytest.mark.parametrize(
    ("drawn", "shown"),
    [
        ("71 703 m 86 703 l S", "may ~~not~~ keep"),
        ("71 702.5 15 0.6 re f", "may ~~not~~ keep"),
        ("71 698 m 86 698 l S", "may not keep"),
        ("10 703 m 500 703 l S", "may not keep"),
        ("71 696 15 14 re f", "may [hidden: not] keep"),
        ("1 g 71 696 15 14 re f", "may [hidden: not] keep"),
    ],
    ids=["stroke", "thin box", "underline", "grid line", "redaction", "white-out"],
)
def test_what_is_drawn_over_words(drawn, shown):
    assert text_of((50, 700, "may not keep"), drawn) == shown


@pytest.mark.parametrize(
    ("how", "shown"),
    [
        ("1 g", "[hidden: secret]"),
        ("3 Tr", "[hidden: secret]"),
        ("0.1 0 0 0.1 0 0 cm", "[hidden: secret]"),
        ("1 0 0 1 900 0 cm", "[hidden: secret]"),
        ("40 590 90 30 re f 1 g", "secret"),
        ("40 590 90 30 re f", "[hidden: secret]"),
    ],
    ids=["white", "invisible", "tiny", "off the page", "white on black", "black on black"],
)
def test_text_that_cannot_be_seen_is_marked(how, shown):
    assert text_of((50, 700, "Plain"), how, (50, 600, "secret")) == f"Plain\n{shown}"


def test_the_invisible_text_of_a_scan_is_from_ocr_and_not_hidden():
    found = extract("a.pdf", pdf([SCAN, "3 Tr", (50, 600, "scanned words")]))
    assert (found.text, found.gaps) == ("scanned words", ())
    assert place(found, "words") == "page 1, read by OCR"


def test_a_scan_is_named_whatever_is_stamped_on_it_but_a_background_is_not():
    stamp = "Case 1:20-cv-00000 Document 12-3 Filed 01/02/20 Page 1 of 1 PageID 45"
    stamped = extract("a.pdf", pdf(*[[SCAN, (50, 770, stamp)]] * 2))
    assert [what for what, _ in stamped.gaps] == ["pages 1-2"]
    assert extract("a.pdf", pdf([SCAN, (50, 400, stamp)])).gaps[0][0] == "page 1"
    assert extract("a.pdf", pdf(*[[SCAN, (50, 400, stamp)]] * 2)).gaps == ()


def test_what_was_added_to_a_page_is_read_or_named():
    shown = stream("BT /F 10 Tf 2 5 Td (4,800 euros) Tj ET", "/BBox[0 0 150 17]/Subtype/Form")
    added = [
        "/FreeText/Rect[100 695 250 712]/AP<</N 4 0 R>>",
        "/FreeText/Rect[100 675 250 692]/Contents(June)",
        "/StrikeOut/Rect[71 657 86 670]",
        "/Link/Rect[87 657 112 670]/A<</S/URI/URI(https://example.org)>>",
        "/Text/Rect[0 0 9 9]/T(Ann)/Contents(Moved)",
        "/Text/F 2/Rect[0 0 9 9]/Contents(Unseen)",
        "/Ink/Rect[0 0 9 9]",
    ]
    each = f"/Annots[{''.join(f'<</Subtype{one}>>' for one in added)}]"
    page = [(50, 700, "Price:"), (50, 680, "Due:"), (50, 660, "may not keep")]
    found = extract("a.pdf", pdf(page, each=each, more=[shown]))
    assert found.text.split("\n") == [
        *("Price: 4,800 euros", "Due: June", "may ~~not~~ [keep](https://example.org)"),
        "Comment by Ann: Moved",
    ]
    assert [what for what, _ in found.gaps] == ["page 1, drawn by hand"]


def test_a_forms_ticks_and_entries_stand_beside_their_labels():
    states = "/AP<</N<</Yes 7 0 R/Off 7 0 R>>>>"
    fields = [
        f"<</Subtype/Widget/FT/Btn/T(a)/V/Off/AS/Off{states}/Rect[95 698 105 708]>>",
        f"<</Subtype/Widget/FT/Btn/T(b)/V/Yes/AS/Yes{states}/Rect[135 698 145 708]>>",
        "<</Subtype/Widget/FT/Tx/T(c)/V(Ann Lee)/DA(/F 10 Tf)/F 4/Rect[95 676 200 692]>>",
        stream("", "/BBox[0 0 10 10]/Subtype/Form"),
    ]
    listed = "4 0 R 5 0 R 6 0 R"
    page = [(50, 700, "Smoker:"), (108, 700, "Yes"), (148, 700, "No"), (50, 680, "Name:")]
    options = {"each": f"/Annots[{listed}]", "catalog": FORM.format(listed), "more": fields}
    assert text_of(*page, **options) == "Smoker: ☐ Yes ☒ No\nName: Ann Lee"


def test_tick_boxes_that_are_only_drawn():
    boxes = "50 699 9 9 re S 90 699 9 9 re S 90 699 m 99 708 l S 90 708 m 99 699 l S"
    assert text_of(boxes, (62, 700, "Yes"), (102, 700, "No")) == "☐ Yes ☒ No"


@pytest.mark.parametrize(
    ("written", "letters", "shown"),
    [
        ("CBA", ["خ", "لا", "ل"], "خلال"),
        ("CBA", ["\ufea7", "\ufefc", "\ufedd"], "خلال"),
        ("ABC", ["o", "ﬃ", "ce"], "office"),
        ("ABC", ["😀", " ", "a"], "😀 a"),
    ],
)
def test_ligatures_are_spelled_in_order(written, letters, shown):
    assert text_of((50, 700, written), **mapped(letters)) == shown


def test_a_hebrew_phrase_in_an_english_line_keeps_its_order():
    assert text_of((50, 700, "E F E DC BAG F"), **mapped("אבגדxy.")) == "x y x אב גד. y"


def test_a_cell_that_wraps_under_a_centred_title_is_one_cell():
    rows = [
        [(50, 700, "Date"), (160, 700, "Item"), (300, 700, "Paid")],
        [(50, 680, "1 May"), (120, 680, "Rent"), (300, 680, "12.00")],
        [(50, 655, "2 May"), (120, 661, "Sent to the owner"), (120, 649, "reference 781")],
        [(300, 655, "15.00"), (50, 630, "3 May"), (120, 630, "Fee"), (300, 630, "18.00")],
    ]
    assert text_of(*(cell for row in rows for cell in row)).split("\n")[:3] == [
        *("| Date | Item | Paid |", "| 1 May | Rent | 12.00 |"),
        "| 2 May | Sent to the owner reference 781 | 15.00 |",
    ]


def test_figures_set_right_share_a_column_with_words_set_left():
    rows = [("Item", "Value"), ("a", "120.00"), ("b", "n/a"), ("c", "75.00"), ("d", "15.00")]
    page = [
        cell
        for n, (item, value) in enumerate(rows)
        for cell in ((50, 700 - 14 * n, item), (150 + 90 * ("." in value), 700 - 14 * n, value))
    ]
    assert text_of(*page).split("\n") == [f"| {item} | {value} |" for item, value in rows]


def test_a_symbol_font_gives_what_it_shows():
    assert text_of((50, 700, "5 m"), font="/BaseFont/Symbol") in ("5 µ", "5 μ")
    wingdings = mapped(["\uf0fe", "\uf0a8"]) | {"font": "/BaseFont/Wingdings/ToUnicode 4 0 R"}
    assert text_of((50, 700, "AB"), **wingdings) == "☑☐"


def test_a_letter_that_has_no_meaning_is_shown_as_lost_and_named():
    found = extract("a.pdf", pdf([(50, 700, "ABC")], **mapped(["1", "\ue123", "5"])))
    assert (found.text, found.gaps[0][0]) == ("1\ufffd5", "1 character")


def test_a_font_with_a_broken_map_is_named():
    words = "THE TENANT SHALL MAINTAIN EVERY ROOM WITH REASONABLE CARE UNTIL THIS LEASE ENDS"
    lines = [(50, 700, words), (50, 680, "AFTER THAT NOTHING MORE WILL BECOME PAYABLE")]
    shifted = mapped([chr(97 + (n + 5) % 26) for n in range(26)])
    (gap,) = extract("a.pdf", pdf(lines, **shifted)).gaps
    assert gap == (
        "page 1",
        f"its font does not say which letters it draws, so the text may be wrong; {WITH_OCR}",
    )
    assert extract("a.pdf", pdf(lines)).gaps == ()
    names = "".join(f"/g{n}" for n in range(26))
    unmapped = f"/BaseFont/Helvetica/Encoding<</Differences[65{names}]>>"
    assert extract("a.pdf", pdf(lines, font=unmapped)).gaps[0][0] == "page 1"
