import json

import pytest

from fanout.records.errors import InputError
from tests.documents.records.tables import read, values

ROWS = [{"id": 1, "body": "Größe\u2028ok", "tags": ["a"]}, {"id": 2, "by": {"name": None}}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        (LINES, [1, 2]),
        (LINES.replace("\n", "\r\n\r\n").encode("utf-16"), [1, 3]),
        (LINES.replace("\n", ",\n").encode("utf-8-sig"), [1, 2]),
        (json.dumps(ROWS), [1, 2]),
        (json.dumps(ROWS, indent=2), [1, 2]),
        ("\n".join(json.dumps(row, indent=2) for row in ROWS), [1, 8]),
    ],
)
def test_each_saving_gives_the_same_records(tmp_path, name, content, numbers):
    records, notes = read(tmp_path, name, content)
    assert (values(records), notes) == (ROWS, "")
    assert [record.number for record in records] == numbers


@pytest.mark.parametrize("indent", [None, 2])
def test_an_object_may_hold_the_array(tmp_path, indent):
    content = json.dumps({"pages": [1, 2], "data": {"items": ROWS}}, indent=indent)
    records, notes = read(tmp_path, "t.json", content)
    assert values(records) == ROWS
    assert "under 'data.items'" in notes


@pytest.mark.parametrize("broken", ['{"id": 3, "bo', "oops", "7", "{" + '"a":{' * 5000 + "}"])
def test_a_broken_line_costs_only_itself(tmp_path, broken):
    records, _ = read(tmp_path, "t.jsonl", f"{broken}\n{LINES}{broken}")
    assert values(records[1:3]) == ROWS
    assert [record.number for record in records if record.problem] == [1, 4]


def test_values_are_those_that_json_can_hold(tmp_path):
    line = '{"a": NaN, "b": -Infinity, "c": "\\ud83d \\ud83d\\ude00", "a": 2}\n'
    records, notes = read(tmp_path, "t.jsonl", line * 2)
    assert values(records) == [{"a": None, "b": "-inf", "c": "? 😀", "a_2": 2}] * 2
    assert notes.count("'a_2'") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no records"),
        ("[]", "no records"),
        ('{"name": "x"}', "no array of objects"),
        ('["a", "b"]', "only bare values"),
        ('{"a": [{}], "b": [{}]}', r"several arrays of objects \('a', 'b'\)"),
        ('[{"a": 1},\n{"a": }]', "line 2 is not valid JSON"),
    ],
)
def test_a_file_without_records_says_why(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"t.json: .*{cause}.*; "):
        read(tmp_path, "t.json", content)
