import datetime
import shutil
import subprocess

import openpyxl
import pytest

from fanout.documents.records import records_of
from fanout.records.errors import InputError
from tests.documents.records.tables import read, values
from tests.documents.samples import compound, saved, zipped

TABLE = [["id", "body"], [1, "Late"], [2, "Rude"]]
ROWS = [{"id": 1, "body": "Late"}, {"id": 2, "body": "Rude"}]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def varied():
    book = workbook(
        Cover=[["Tickets of March"]],
        Data=[
            ["Tickets"],
            [],
            [None, "team", "zip", "body", "day", "n", "share", "ok"],
            [None, "A", 501, "Two\n  lines", datetime.date(2024, 3, 1), 0.1 + 0.2, 0.07, True],
            [None, None, "007", "Größe", datetime.datetime(2024, 3, 2, 9, 30), 12, None, False],
        ],
    )
    sheet = book["Data"]
    sheet["C4"].number_format, sheet["G4"].number_format = "00000", "0%"
    sheet["F5"].number_format = "#,##0.00"
    sheet.merge_cells("B4:B5")
    sheet.row_dimensions[5].hidden = True
    return book


def assert_varied(records, notes):
    assert [list(row.values()) for row in values(records)] == [
        ["A", "00501", "Two\n  lines", "2024-03-01", 0.3, "7%", True],
        ["A", "007", "Größe", "2024-03-02T09:30:00", 12, None, False],
    ]
    assert list(records[0].values) == ["team", "zip", "body", "day", "n", "share", "ok"]
    assert [(record.sheet, record.number) for record in records] == [("Data", 4), ("Data", 5)]
    for told in ("'Cover' was skipped", "'Tickets' (row 1)", "merged cells", "hidden or filtered"):
        assert told in notes


def test_cells_are_values_and_what_is_guessed_is_told(tmp_path):
    assert_varied(*read(tmp_path, "t.xlsx", saved(varied())))


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_libreoffice_s_savings_give_the_same_records(tmp_path, kind):
    varied().save(tmp_path / "t.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", "out", "t.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    notes = []
    records = list(records_of(tmp_path / f"out/t.{kind}", notes.append))
    assert_varied(records, "\n".join(notes))


@pytest.mark.parametrize("name", ["t.xlsx", "misnamed.csv"])
def test_a_clean_sheet_needs_no_note_and_no_name(tmp_path, name):
    records, notes = read(tmp_path, name, saved(workbook(Empty=[], Data=TABLE)))
    assert (values(records), notes, records[0].sheet) == (ROWS, "", None)


def test_sheets_with_the_same_columns_are_one_table(tmp_path):
    swapped = [row[::-1] for row in TABLE]
    book = workbook(Codes=[["code", "means"], ["L", "late"]], May=TABLE, June=swapped, Old=TABLE)
    book["Old"].sheet_state = "hidden"
    records, notes = read(tmp_path, "t.xlsx", saved(book))
    assert values(records) == ROWS * 2
    assert [record.sheet for record in records] == ["May", "May", "June", "June"]
    assert "'Codes' was skipped, as its columns are not those of 'May'" in notes
    assert "'Old' was skipped, as it is hidden" in notes


def test_the_lower_row_of_a_merged_header_names_the_columns(tmp_path):
    rows = [["id", "Ticket"], [None, "body", "n"], [1, "Late", 5], [2, "Rude", 6]]
    book = workbook(Data=rows)
    book["Data"].merge_cells("A1:A2")
    book["Data"].merge_cells("B1:C1")
    records, notes = read(tmp_path, "t.xlsx", saved(book))
    assert values(records) == [{**ROWS[0], "n": 5}, {**ROWS[1], "n": 6}]
    assert "skipped: 'id Ticket' (row 1)" in notes


def test_a_cell_beside_the_table_is_kept(tmp_path):
    records, notes = read(tmp_path, "t.xlsx", saved(workbook(Data=[*TABLE, [3, "Ok", None, "!"]])))
    assert values(records) == [*ROWS, {"id": 3, "body": "Ok", "column_4": "!"}]
    assert "column_4" in notes


def test_a_formula_with_no_value_is_told(tmp_path):
    _, notes = read(tmp_path, "t.xlsx", saved(workbook(Data=[*TABLE, [3, "=B2"]])))
    assert "formulas with no saved value" in notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: saved(workbook(Data=TABLE[:1])), "no records"),
        (lambda: saved(workbook(Data=TABLE))[:-99], "damaged"),
        (lambda: zipped({"a.txt": "x"}), "not a workbook"),
        (lambda: compound({"EncryptedPackage": b"x"}), "password"),
    ],
)
def test_a_workbook_without_records_says_why(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"t.xlsx: .*{cause}.*; "):
        read(tmp_path, "t.xlsx", content())
