import datetime
import json
import subprocess
import sys
from decimal import Decimal

import numpy
import pandas
import polars
import pyarrow
import pytest

from fanout.documents.records import is_records, records_in, records_of
from fanout.records.errors import InputError
from tests.documents.records.tables import read, values

GIVEN = [
    {"id": "007", "n": 1.5, "at": datetime.datetime(2024, 3, 1, 9, 30), "tags": ["a"], "ok": True},
    {"id": "008", "n": None, "at": None, "tags": [], "ok": False},
]
ROWS = [{**GIVEN[0], "at": "2024-03-01T09:30:00"}, GIVEN[1]]


@pytest.mark.parametrize(
    "make", [list, tuple, pandas.DataFrame, polars.DataFrame, pyarrow.Table.from_pylist]
)
def test_each_kind_of_table_gives_the_same_records(make):
    assert is_records(make(GIVEN))
    records = list(records_in(make(GIVEN)))
    assert json.dumps(values(records)) == json.dumps(ROWS)
    assert [record.number for record in records] == [1, 2]


@pytest.mark.parametrize("value", ["a.csv", ["a.csv"], [], {"a": 1}, [{"a": 1}, "a.csv"], None])
def test_other_things_are_not_records(value):
    assert not is_records(value)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (float("nan"), None),
        (pandas.NA, None),
        (pandas.NaT, None),
        (numpy.datetime64("NaT"), None),
        (numpy.datetime64("2024-03-01T09:30", "ns"), "2024-03-01T09:30:00"),
        (pandas.Timestamp("2024-03-01"), "2024-03-01"),
        (numpy.int64(3), 3),
        (numpy.float32(0.1), 0.1),
        (numpy.array([True]), [True]),
        (Decimal("0.10"), "0.10"),
        ({1: {"b", "a"}, "1": b"text"}, {"1": ["a", "b"], "1_2": "text"}),
        (b"\xff", "data:application/octet-stream;base64,/w=="),
    ],
)
def test_values_are_those_that_json_can_hold(given, expected):
    assert json.dumps(values(list(records_in([{"a": given}])))) == json.dumps([{"a": expected}])


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pandas.Index([9, 4]), [{}, {}]),
        (pandas.Index(["x", "y"]), [{"index": "x"}, {"index": "y"}]),
        (pandas.Index([9, 4], name="id"), [{"id": 9}, {"id": 4}]),
        (pandas.RangeIndex(5, 7, name="id"), [{"id": 5}, {"id": 6}]),
    ],
)
def test_an_index_that_means_something_is_a_column(tmp_path, index, expected):
    frame = pandas.DataFrame({"body": ["hi", "hi"]}, index=index)
    expected = [{**labels, "body": "hi"} for labels in expected]
    assert values(list(records_in(frame))) == expected
    assert values(read(tmp_path, "t.parquet", frame.to_parquet())[0]) == expected


def test_columns_of_one_name_are_all_kept():
    frame = pandas.DataFrame([[1, 2, 3]], columns=["a", "a", 7], index=pandas.Index([0], name="a"))
    assert values(list(records_in(frame))) == [{"a_3": 0, "a": 1, "a_2": 2, "7": 3}]


def test_an_empty_frame_says_so():
    with pytest.raises(InputError, match="no records"):
        list(records_in(pandas.DataFrame({"a": []})))


def test_parquet_gives_the_frame_s_records(tmp_path):
    polars.DataFrame(GIVEN).write_parquet(tmp_path / "t.parquet")
    assert values(list(records_of(tmp_path / "t.parquet", pytest.fail))) == ROWS


def test_damaged_parquet_says_so(tmp_path):
    with pytest.raises(InputError, match=r"t\.parquet: damaged"):
        read(tmp_path, "t.parquet", pandas.DataFrame(GIVEN).to_parquet()[:-20])


def test_parquet_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"fanout-llm\[parquet\]"):
        read(tmp_path, "t.parquet", b"PAR1")


def test_no_library_of_frames_is_imported():
    program = (
        "import sys; from fanout.documents.records import is_records; is_records(object());"
        "sys.exit(bool({'pandas', 'polars', 'pyarrow', 'numpy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
