import csv
import tracemalloc
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanout.documents.records import is_table, records_of
from fanout.records.errors import InputError
from tests.documents.records.tables import read, values

ROWS = [
    {"id": "007", "body": 'Late, and "très" rude; twice', "city": "Köln"},
    {"id": "008", "body": "Two lines\n\nof text", "city": ""},
    {"id": "009", "body": "Größe stimmt nicht", "city": "Málaga"},
]


def saved(rows=ROWS, separator=",", end="\n", **options):
    lines = []
    file = SimpleNamespace(write=lambda line: lines.append(line.removesuffix("\r\n") + end))
    writer = csv.writer(file, delimiter=separator, **options)
    writer.writerows([list(rows[0]), *(row.values() for row in rows)])
    return "".join(lines)


@pytest.mark.parametrize(
    "content",
    [
        *(saved(separator=separator) for separator in ",;\t|"),
        saved(quoting=csv.QUOTE_ALL),
        saved().replace("\n", "\r\n"),
        saved().replace("\n", "\r"),
        saved().rstrip("\n"),
        saved() + "\x1a",
        saved(end=",\n"),
        saved(end="\n,,\n\n"),
        "\n\n" + saved(),
        "sep=^\n" + saved(separator="^"),
        *(saved().encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
    ],
)
def test_each_saving_gives_the_same_records_without_a_note(tmp_path, content):
    records, notes = read(tmp_path, "t.csv", content)
    assert (values(records), notes) == (ROWS, "")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (saved().encode("cp1252"), "read as cp1252"),
        (saved().encode().replace("á".encode(), b"\xe1"), "some of its bytes"),
        ("Tickets\n" + saved(), "skipped: 'Tickets' (line 1)"),
        ("Tickets,,\nExported:,2024-01-31,\n,,\n" + saved(), "(lines 1, 2)"),
        ("Tickets, March\n\n" + saved(), "'Tickets March'"),
        ("Tickets, March\n" + saved(separator=";"), "'Tickets, March'"),
        ("# made by a, b, c, d\n" + saved(), "# made by"),
        (saved() + "id,body,city\n", "repeats of the header were skipped (line 7)"),
        (saved().replace('text",', 'text"'), "too few cells"),
        (saved() + "\nMade by the help desk\nPage 1\n", "below the table was skipped: 'Made"),
        ("Account,Main\nPeriod,March\n" + saved(), "skipped: 'Account Main' (lines 1, 2)"),
        (saved().replace("\n", "\n--,----,----\n", 1), "units or dashes"),
        (saved() + "Total,,3\n", "skipped: 'Total 3' (line 7)"),
        (f"```csv\n{saved()}```\n", "below the table was skipped: '```'"),
        (saved().replace("\n", "\n(no.),,\n", 1), "a row of units"),
    ],
)
def test_what_is_guessed_or_skipped_is_told(tmp_path, content, note):
    records, notes = read(tmp_path, "t.csv", content)
    assert values(records) == ROWS
    assert notes.startswith("t.csv: ")
    assert note in notes


def test_a_record_has_the_line_that_it_starts_on(tmp_path):
    records, _ = read(tmp_path, "t.csv", "sep=,\n\n" + saved())
    assert [record.number for record in records] == [4, 5, 8]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,a,,a_2\nw,x,y,z\n", [{"a": "w", "a_3": "x", "column_3": "y", "a_2": "z"}]),
        (",body\n0,hi\n1,ho\n", [{"column_1": "0", "body": "hi"}, {"column_1": "1", "body": "ho"}]),
        (
            "1,hi\n2,ho\n",
            [{"column_1": "1", "column_2": "hi"}, {"column_1": "2", "column_2": "ho"}],
        ),
        ("name,2023,q1\nAl,5,6\n", [{"name": "Al", "2023": "5", "q1": "6"}]),
        ('id, body\n1, "a, b"\n', [{"id": "1", "body": "a, b"}]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [{"a": "1,5", "b": "2,5"}, {"a": "3,5", "b": "4,5"}]),
        ("body\nLate, again\nRude, too\n", [{"body": "Late, again"}, {"body": "Rude, too"}]),
        ('body\n"Late, again"\nRude; too\n', [{"body": "Late, again"}, {"body": "Rude; too"}]),
        ('" Gro\u0308ße\nin cm ",n\nx,1\n', [{"Größe in cm": "x", "n": "1"}]),
        ("body\nbody\n", [{"body": "body"}]),
        ("our text\nLate, again\nOk, ta\n", [{"our text": "Late, again"}, {"our text": "Ok, ta"}]),
        ("Our tickets\nbody\nToo late\n", [{"body": "Too late"}]),
        ("Tickets\n\nbody\nToo late\n", [{"body": "Too late"}]),
        ("Tickets, March\n\ntopic\nlate\nrude\n", [{"topic": "late"}, {"topic": "rude"}]),
        ("Saved,2024-01-31\n,\nid,body\n1,hi\n", [{"id": "1", "body": "hi"}]),
        ("Tickets,\nbody,why\nToo late,\n", [{"body": "Too late", "why": ""}]),
        ("T001\nT002\n", [{"column_1": "T001"}, {"column_1": "T002"}]),
    ],
)
def test_columns_are_found_and_named(tmp_path, content, expected):
    assert values(read(tmp_path, "t.csv", content)[0]) == expected


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('"never closed', '"never closed'),
        ('"Great" service', '"Great" service'),
        ('"she said "no", twice"', None),
        ('"she said "no" twice, loudly"', 'she said "no" twice, loudly'),
        ('"she said \\"no\\" twice"', 'she said "no" twice'),
        ('"a "big" box\nand more"', 'a "big" box\nand more'),
    ],
)
@pytest.mark.parametrize("later", ["plain", '"quoted, well"'])
def test_a_wrong_quotation_mark_costs_no_other_row(tmp_path, cell, text, later):
    records, notes = read(tmp_path, "t.csv", f"id,body,n\n1,{cell},5\n2,{later},6\n3,last,7\n")
    assert [record.values["id"] for record in records] == ["1", "2", "3"]
    assert records[0].values["body"] == text if text else records[0].problem
    assert [record.values["body"] for record in records[1:]] == [later.strip('"'), "last"]
    assert "do not pair up were read as part of the text (line 2)" in notes


def test_a_row_whose_cells_have_slipped_is_not_trusted(tmp_path):
    records, _ = read(tmp_path, "t.csv", "id,body,n\n1,late, again,5\n2,fine,6\n3,good,7,,\n")
    assert "4 cells under a header of 3" in records[0].problem
    assert [record["n"] for record in values(records[1:])] == ["6", "7"]


@pytest.mark.parametrize(
    ("content", "count", "note"),
    [
        ("firm,n\nShell,1\nTotal,2\n", 2, "line 3 looks like a total"),
        ("id,q\nIts number,Why?\n1,a\n2,b\n", 3, "line 2 looks like more of the header"),
        ("My card has not come yet\nNor has mine\n", 1, "line 1 was taken for the header"),
        ('id\tbody\n1\t"a\n2\tof 5"\n', 1, "quotation marks join them (line 2)"),
        ("id,body\nr1,1,a\nr2,2,b\n", 2, "if it is the first column that has no name"),
        ("name,n,\nAl,n/a,x\nBo,1,y\nCy,2,z\n", 3, "read as column_3"),
        ("id,body,n\n1,a,2\n3", 2, "too few cells"),
    ],
)
def test_a_doubtful_row_is_kept_and_told_of(tmp_path, content, count, note):
    records, notes = read(tmp_path, "t.csv", content)
    assert len(records) == count
    assert note in notes


def test_a_huge_cell_is_whole(tmp_path):
    rows = [{"id": "1", "body": "a line, long\n" * 30_000}, {"id": "2", "body": "x" * 300_000}]
    assert values(read(tmp_path, "t.csv", saved(rows))[0]) == rows


def test_the_encoding_is_found_however_late_it_shows(tmp_path):
    content = "id,body\n" + f"1,{'plain ' * 200}\n" * 500 + "2,Größe stimmt nicht\n"
    records, _ = read(tmp_path, "t.csv", content.encode("cp1252"))
    assert records[-1].values["body"] == "Größe stimmt nicht"


def test_pounds_in_an_english_file_stay_pounds(tmp_path):
    bodies = ["A fee of £1 on it", "Why a €1 fee?", "It took 1£ too", "Is it a £1?"]
    records, _ = read(tmp_path, "t.csv", "\n".join(["body", *bodies]).encode("cp1252"))
    assert [row["body"] for row in values(records)] == bodies


def test_repeated_names_do_not_decide_the_encoding(tmp_path):
    content = "city;body\n" + "Köln;Late\nMálaga;Late again\n" * 50 + "Graz;a charge of £1 on it\n"
    records, _ = read(tmp_path, "t.csv", content.encode("cp1252"))
    assert records[-1].values["body"] == "a charge of £1 on it"


def test_a_long_file_is_not_held_in_memory(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("id,body\n" + f"1,{'word ' * 400}\n" * 15_000)
    tracemalloc.start()
    try:
        assert sum(1 for _ in records_of(path, pytest.fail)) == 15_000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    bodies=st.lists(st.text('ab é,;\t|"\n\\', max_size=12), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
)
def test_whatever_a_csv_writer_saves_comes_back(tmp_path_factory, bodies, separator):
    rows = [{"id": str(n), "body": body} for n, body in enumerate(bodies)]
    records, _ = read(tmp_path_factory.getbasetemp(), "t.csv", saved(rows, separator))
    assert values(records) == rows


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "no records"),
        ("t.csv", "id,body\n,\n", "no records"),
        ("t.xlsx", "", "no records"),
        ("t.csv", bytes(range(256)) * 9, "binary data"),
        ("t.xls", "<html><table></table></html>", "web page"),
    ],
)
def test_a_file_without_records_says_why(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}.*; "):
        read(tmp_path, name, content)


def test_a_missing_file_says_so(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: cannot be opened"):
        list(records_of(tmp_path / "gone.csv", pytest.fail))


def test_a_table_is_known_by_its_suffix(tmp_path):
    names = ["a.CSV", "a.jsonl", "a.ods", "a.parquet", "a.txt", "csv"]
    assert [is_table(tmp_path / name) for name in names] == [True] * 4 + [False] * 2
