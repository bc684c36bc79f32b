import csv
import shutil
import subprocess
from decimal import Decimal

import openpyxl
import pytest

from fanout.documents.records import records_of
from fanout.records.errors import InputError
from fanout.views import workbooks
from fanout.views.workbooks import write_workbook

TEXTS = ["=1+1", "+1", "-2", "@A1", "#N/A", "007", "TRUE", "2024-03-01", " a\n\tb ", "_x0041_ <&>"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows.xlsx"


def sheets(path):
    return {sheet.title: list(map(list, sheet.values)) for sheet in openpyxl.load_workbook(path)}


def test_text_stays_text_under_a_frozen_header(path):
    assert write_workbook(path, {"rows": (["=head"], ([text] for text in TEXTS))}) == []
    sheet = openpyxl.load_workbook(path)["rows"]
    assert sheet.freeze_panes == "A2"
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert [record.values["=head"] for record in records_of(path, pytest.fail)] == TEXTS


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (3, 3),
        (-0.25, -0.25),
        (Decimal("0.0812"), 0.0812),
        (False, False),
        (None, None),
        ("", None),
        (["é", 1], '["é", 1]'),
        (1234567890123456789, "1234567890123456789"),
        (Decimal("0.12345678901234567"), "0.12345678901234567"),
        (float("inf"), "inf"),
        (Decimal("NaN"), "NaN"),
    ],
)
def test_numbers_and_booleans_are_typed_unless_that_would_change_them(path, value, stored):
    assert write_workbook(path, {"rows": (["a", "b"], [[value, "x"]])}) == []
    assert repr(sheets(path)["rows"][1][0]) == repr(stored)


def test_illegal_characters_are_written_out(path):
    [note] = write_workbook(path, {"rows": (["a"], [["\x1b[0m \0"], ["\ud800 \uffff"]])})
    assert sheets(path)["rows"][1:] == [["\\x1b[0m \\x00"], ["\\ud800 \\uffff"]]
    assert note.startswith("2 cells held characters")


@pytest.mark.parametrize("text", ["=abcdefg" * 10_000, "😀" * 20_000], ids=["long", "wide"])
def test_a_long_cell_goes_on_in_a_sheet_of_its_own(path, text):
    tables = {"rows": (["id", "body"], [[1, text], [2, "x" * 32_767]]), "counts": (["n"], [])}
    [note] = write_workbook(path, tables)
    found = sheets(path)
    assert list(found) == ["rows", "counts", "long cells"]
    start, pointer = found["rows"][1][1].split("\n")
    rest = found["long cells"][1:]
    assert start + "".join(row[3] for row in rest) == text
    assert rest[0][:3] == ["rows", "B2", 2]
    assert all(len(piece.encode("utf-16-le")) <= 64_000 for piece in (start, rest[0][3]))
    assert found["rows"][2][1] == "x" * 32_767
    assert "'long cells'" in pointer
    assert note.startswith("1 cell held more")


def test_rows_go_on_in_further_sheets(path, monkeypatch):
    monkeypatch.setattr(workbooks, "_MAX_ROWS", 3)
    tables = {"rows": (["n"], ([n] for n in range(5))), "rows 2": (["m"], [[7], [8]])}
    [note] = write_workbook(path, tables)
    assert sheets(path) == {
        "rows": [["n"], [0], [1]],
        "rows 3": [["n"], [2], [3]],
        "rows 4": [["n"], [4]],
        "rows 2": [["m"], [7], [8]],
    }
    assert "go on in 'rows 3', 'rows 4'" in note


def test_a_sheet_gets_a_name_that_excel_accepts(path):
    notes = write_workbook(path, dict.fromkeys(["by a/b", "x" * 40, "X" * 41], (["a"], [])))
    assert list(sheets(path)) == ["by a_b", "x" * 31, "X" * 29 + " 2"]
    assert len(notes) == 3


def test_a_failure_leaves_the_old_file(path):
    def rows():
        yield [1]
        raise RuntimeError

    path.write_text("old")
    with pytest.raises(RuntimeError):
        write_workbook(path, {"rows": (["a"], rows())})
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_path_that_cannot_be_written_says_so(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        write_workbook(tmp_path / "no/rows.xlsx", {"rows": (["a"], [])})


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.slow
def test_libreoffice_shows_what_was_written(path):
    write_workbook(path, {"rows": (["a", "b", "c"], ([text, 1.5, True] for text in TEXTS))})
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "csv", path.name]
    subprocess.run(command, cwd=path.parent, check=True, capture_output=True)
    with path.with_suffix(".csv").open(newline="") as file:
        assert list(csv.reader(file))[1:] == [[text, "1.5", "TRUE"] for text in TEXTS]
