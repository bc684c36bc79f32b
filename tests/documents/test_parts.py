import csv
import io
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanout.documents import parts, split, splitting
from fanout.records.tokens import estimate
from tests.documents.samples import extract

PROSE = ["word ", "1234567", "\n", "\n\n", "\n# H\n", ". ", "日本語。", "a, b", '"', "\f"]
TABULAR = [*PROSE, "\n| a | b |", "\n| 1 | 22 |", "\n|---|---|", ',"x\ny",', "x" * 90]
ROWS = "".join(f"| Depot {n} | {n * 7} |\n" for n in range(300))


def texts(pieces):
    return st.lists(st.sampled_from(pieces), max_size=150).map("".join)


def shown(text, room, delimiter=""):
    """What each part's worker is given, as its header and its own text."""
    return [
        (text[slice(*header)] if header else "", text[start:end])
        for start, end, header in parts(text, room, delimiter)
    ]


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(texts(PROSE), st.integers(1, 200))
def test_text_with_no_table_is_cut_as_split_cuts_it(text, room):
    assert parts(text, room) == [(start, end, None) for start, end in split(text, room)]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(texts(TABULAR), st.integers(4, 200), st.sampled_from(["", ","]))
def test_parts_cover_the_text_and_fit_with_their_headers(text, room, delimiter):
    cut = parts(text, room, delimiter)
    assert (cut[0].start, cut[-1].end) == (0, len(text))
    assert all(a.start < a.end == b.start < b.end for a, b in pairwise(cut))
    assert all(part.header[1] <= part.start for part in cut if part.header)
    assert all(estimate(a) + estimate(b) <= room for a, b in shown(text, room, delimiter))
    assert (len(cut) == 1) == (estimate(text) <= room)


@pytest.mark.parametrize("name", ["a.csv", "-"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("room", [70, 100, 400])
def test_csv_rows_stay_whole_under_their_header(name, delimiter, room):
    note = 'First line, "quoted".\n\n# Second line; and more.\nThird.'
    rows = [["Depot", "Note\non it", "Lost"], *([f"D {n}", note, str(n)] for n in range(80))]
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows(rows)
    found = extract(name, saved.getvalue())
    seen = []
    for header, body in shown(found.text, room, found.delimiter):
        first, *rest = csv.reader(io.StringIO(header + body), delimiter=delimiter)
        assert first == rows[0]
        seen += rest
    assert seen == rows[1:]


@pytest.mark.parametrize(
    "header",
    [
        "## Sheet: Stock\n| Depot | Lost |\n",
        "Table 2. Losses.\n\n| Depot | Lost |\n|---|--:|\n",
        "## Sheet: Stock\n| Losses in May |\n| Depot | Lost |\n",
        "|  | 2024 |\n| Depot | Lost |\n",
        "| Depot | 2023 | 2024 |\n",
        "| Depot | Losses |\n| Depot | Crates | Pallets |\n",
    ],
)
def test_a_header_comes_with_its_caption_and_only_within_its_table(header):
    prose = "Some words follow here.\n" * 100
    cut = shown(f"{prose}\n{header}{ROWS}\n{prose}", 200)
    within = [pair for pair in cut if pair[1].startswith("| Depot ") and header not in pair[1]]
    assert len(within) > 10
    assert {above for above, _ in within} == {header}
    assert sum(bool(above) for above, _ in cut) == len(within)
    assert all(body.endswith("\n") for _, body in cut)
    assert any(f"{header}| Depot 0 |" in body for _, body in cut)


def test_a_first_row_of_data_is_not_repeated():
    assert {header for header, _ in shown(ROWS, 200)} == {""}


def test_title_rows_give_way_to_the_header_when_room_is_short():
    text = f"Report{' of many words' * 12},,\n,,\nDepot,In,Out\n" + "North,1,2\n" * 200
    assert {header for header, _ in shown(text, 60, ",")[-5:]} == {"Depot,In,Out\n"}


def test_a_row_larger_than_the_room_is_cut_under_its_header():
    cut = shown("Id,Text\n1," + "many words " * 200 + "\n2,short\n", 100, ",")
    assert {header for header, _ in cut[1:]} == {"Id,Text\n"}


@pytest.mark.parametrize(
    "text",
    ["Well, so it goes\n" * 99, "2024-01-01 10:00:00,123 started\n" * 99, "a = 1;\n" * 99],
    ids=["prose", "log", "code"],
)
def test_other_text_is_not_taken_for_csv(text):
    assert extract("a.txt", text).delimiter == ""


@pytest.mark.parametrize("unit", ["| a | 1 |\n", "| a | 1 |\n| b | 2 |\n\n", "| a"])
def test_work_is_linear(unit, monkeypatch):
    seen = []
    monkeypatch.setattr(splitting, "estimate", lambda s: seen.append(len(s)) or estimate(s))
    text = "| x | y |\n" + unit * 10_000
    parts(text, 100)
    assert sum(seen) < 20 * len(text)
