from fanout.documents import label
from fanout.documents.extracts import Builder
from tests.documents.samples import place


def sheet(rows):
    built = Builder()
    built.add("## Sheet: A", "sheet A")
    for number in rows:
        built.add(f"| item {number} |", f"sheet A, row {number}", tight=True)
    built.add("Comment", "sheet A")
    return built.extract()


def test_a_quote_has_the_place_at_which_it_starts_and_says_if_any_of_it_is_from_ocr():
    places, ocr = [(5, "page 1"), (20, "page 2"), (40, "")], [(20, 30), (50, 60)]
    spans = [(0, 4), (5, 20), (19, 21), (29, 35), (30, 50), (55, 58)]
    assert [label(places, ocr, *span) for span in spans] == [
        *("", "page 1", "page 1, read by OCR", "page 2, read by OCR", "page 2", "read by OCR")
    ]


def test_a_long_sheet_has_few_places_and_its_text_gives_the_very_row():
    found = sheet(range(1, 100_001))
    assert len(found.places) == 1002
    start = found.text.index("item 54321 ")
    assert label(found.places, (), start, start + 9) == "sheet A, rows 54301-54400"
    for number in (1, 100, 101, 54321, 100_000):
        assert place(found, f"item {number} ") == f"sheet A, row {number}"


def test_a_range_with_blank_rows_in_it_is_not_narrowed_by_a_guess():
    assert place(sheet(range(1, 6001, 2)), "item 3 ") == "sheet A, rows 1-5"


def test_an_included_document_keeps_its_places_gaps_and_ocr():
    inner, outer = Builder(), Builder()
    inner.add("typed", "page 1")
    inner.add_recognised("scanned", "page 2")
    inner.gaps.append(("page 3", "blank"))
    outer.add("Dear Ann", "body")
    outer.include(inner.extract(), "attachment a.pdf")
    found = outer.extract()
    assert [place(found, words) for words in ("Ann", "typed", "scanned")] == [
        *("body", "attachment a.pdf, page 1", "attachment a.pdf, page 2, read by OCR")
    ]
    assert found.gaps == (("attachment a.pdf, page 3", "blank"),)
