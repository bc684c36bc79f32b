import json
import sys
from pathlib import Path

import pytest

from fanout import InputError
from fanout.documents import File, find, parts, programs
from fanout.documents.extracts import Unreadable
from fanout.documents.records import records_of
from tests.documents.samples import SCAN, compound, extract, pdf, place, read_now, zipped

SHARED = Path(__file__).parents[3] / "shared/data/files"
FAULTS = SHARED.with_name("faults")


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public sample files are not here")
def test_real_files_read_as_labelled():
    readings = {reading.name: reading for reading in read_now(find([SHARED]).files)}
    for label in map(json.loads, (SHARED / "expected.jsonl").read_text().splitlines()):
        reading = readings[label["file"]]
        if "unreadable" in label:
            assert label["unreadable"].replace("_", " ") in reading.problem
            continue
        text = " ".join(reading.extracts[0].text.split())
        assert [phrase for phrase in label["contains"] if phrase not in text] == []
        assert [phrase for phrase in label.get("navigation", ()) if phrase in text] == []


@pytest.mark.skipif(not FAULTS.is_dir(), reason="the sample faults are not here")
def test_known_faults_read_as_labelled():
    found = {reading.name: reading.extracts[0] for reading in read_now(find([FAULTS]).files)}
    for label in map(json.loads, (FAULTS / "expected.jsonl").read_text().splitlines()):
        text = found[label["file"]].text
        assert [phrase for phrase in label["contains"] if phrase not in text] == []
        assert [phrase for phrase in label["lacks"] if phrase in text] == []
    assert {name: each.gaps[0][0] for name, each in found.items() if each.gaps} == {
        "stamped_scan.pdf": "page 1"
    }
    table = found["long.csv"]
    _, *later = parts(table.text, 1500, table.delimiter)
    assert {table.text[slice(*part.header)] for part in later} == {"Depot,Ordered,Returned,Lost\n"}


def test_files_written_into_a_text_as_base64_are_left_out_line_for_line():
    data = "QUJD" * 19
    text = (
        f"![Sales](data:image/png;base64,{data}\n{data})\n[x](data:application/pdf;base64,{data})"
    )
    found = extract("a.md", text)
    assert found.text == "![Sales](data:image/png,omitted\n)\n[x](data:application/pdf,omitted)"
    assert [what for what, _ in found.gaps] == ["embedded application/pdf"]
    assert data not in extract("a.json", json.dumps({"logo": text.split()[0]})).text


def test_characters_that_could_not_be_decoded_are_named_unless_the_file_shows_that():
    assert (
        extract("a.txt", "x \ud800 y".encode("utf-16", "surrogatepass")).gaps[0][0] == "1 character"
    )
    assert extract("a.txt", "x \ufffd y").gaps == ()


@pytest.mark.parametrize("name", ["a.doc", "a.ppt"])
def test_old_office_files_say_that_they_need_libreoffice(name, monkeypatch):
    monkeypatch.setattr(programs, "libreoffice", lambda: None)
    data = compound({"WordDocument" if name == "a.doc" else "PowerPoint Document": bytes(20)})
    with pytest.raises(Unreadable, match="LibreOffice, which is not installed; install it, or"):
        extract(name, data)


def test_an_export_that_only_calls_itself_xls_is_read_as_what_it_is():
    assert extract("a.xls", "<table><tr><td>a<td>1</table>").text == "| a | 1 |"
    assert extract("a.xls", "a\tb\n" + "x\t1\n" * 9).delimiter == "\t"


@pytest.mark.parametrize("name", ["a.txt", "A.MD", "a.csv", "a.log", "a.py", "README"])
def test_plain_text_is_exactly_the_file(name):
    text = "\n  # é, \\u00e9 <b>\t\n\n\nlast  "
    assert extract(name, text).text == text


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", b"", "empty"),
        ("a.txt", b"\xef\xbb\xbf \r\n", "empty"),
        ("a.html", b"<script>app()</script>", "empty"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(20), "a picture"),
        ("a.bin", bytes(range(256)), "unknown format"),
        ("a.gz", b"\x1f\x8b\x08" + bytes(20), "unpack it"),
        ("a.pages", zipped({"Index/Document.iwa": "x"}), "Pages, Numbers or Keynote"),
        ("a.pub", compound({"Contents": b"x"}), "old Office"),
        ("a.doc", compound({"WordDocument": bytes(11) + b"\1"}), "password"),
        ("a.xls", compound({"Workbook": b"\x2f\0\0\0"}), "password"),
        ("a.odt", zipped({"META-INF/manifest.xml": "<encryption-data/>"}), "password"),
        ("a.docx", b"PK\x03\x04 cut short", "damaged"),
        ("a.pdf", pdf([(50, 700, "words")])[:90], "damaged"),
        ("a.pdf", pdf([SCAN]), "no text layer"),
        (
            "a.xlsx",
            b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "EncryptedPackage".encode("utf-16-le"),
            "password",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_name_the_cause_and_the_way_out(name, data, cause):
    with pytest.raises(Unreadable, match=cause) as error:
        extract(name, data)
    assert "; " in str(error.value)
    assert "\n" not in str(error.value)


def test_contents_give_the_format_where_the_name_does_not():
    assert extract("wrong.txt", pdf([(50, 700, "words")])).text == "words"
    assert extract("-", "<!DOCTYPE html><p>words".encode("utf-16")).text == "words"
    assert extract("-", "From: a@b\r\nMessage-ID: <1>\r\n\r\nwords").text == "From: a@b\n\nwords"


def test_json_escapes_are_spelled_out_line_for_line():
    text = extract("a.json", r'{"a": "caf\u00e9 \ud83d\ude00 \ud83d a\/b \\u0041 \u000a"}').text
    assert text == '{"a": "café 😀 \ufffd a/b \\\\u0041  "}'


@pytest.mark.parametrize("name", ["a.jsonl", "-"])
def test_json_lines_give_a_document_for_each_record(name):
    data = b'{"text": "one\\ntwo", "by": {"id": 1.10}}\r\n\n{"cut": \n'
    (reading,) = read_now([File(name, None, data)], per_record=True)
    assert [(each.suffix, each.text) for each in reading.extracts] == [
        ("#1", "text: one\ntwo\nby.id: 1.10"),
        ("#3", '{"cut": '),
    ]
    assert len(read_now([File(name, None, data)])[0].extracts) == 1


@pytest.mark.parametrize(
    ("data", "second"), [(b'[{"a": 1},\n\n{"a": 2}]', "#2"), (b'{\n"a": 1\n}\n{\n"a": 2\n}', "#4")]
)
def test_records_saved_as_an_array_or_indented(data, second):
    (reading,) = read_now([File("a.jsonl", None, data)], per_record=True)
    assert [(e.suffix, e.text) for e in reading.extracts] == [("#1", "a: 1"), (second, "a: 2")]


def test_captions_become_turns_with_speakers():
    vtt = """WEBVTT\n\nNOTE not spoken\n\nid-1\n00:01.000 --> 00:02.000 align:start
<v.loud Ann Lee>We pick <i>rubber</i></v>\n\n00:02.000 --> 00:03.000\n<v Ann Lee>for R&amp;D.
\n00:04.000 --> 00:05.000\n<v Bo>Is 1 < 2?"""
    srt = """1\n00:00:01,000 --> 00:00:02,000\nAnn Lee: We pick\n{\\an8}rubber for R&D.
2\n00:00:04,000 --> 00:00:05,000\nBo: Is 1 < 2?\n"""
    turns = "[{0}00:01] Ann Lee: We pick rubber for R&D.\n[{0}00:04] Bo: Is 1 < 2?\n"
    assert extract("a.vtt", vtt).text == turns.format("")
    assert extract("a.srt", srt).text == turns.format("00:")
    assert place(extract("a.vtt", vtt), "Is 1") == "at 00:04"


@pytest.mark.parametrize(
    ("name", "data"), [("a.md", b" \n\t"), ("a.md", " \n".encode("utf-16")), ("a.html", b"\n")]
)
def test_a_blank_file_is_called_empty_and_not_sent_to_ocr(name, data):
    with pytest.raises(Unreadable, match=r"^empty file; fill it or remove it$"):
        extract(name, data)


def test_without_its_extra_an_old_office_file_names_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "xlrd", None)
    (book := tmp_path / "a.xls").write_bytes(compound({"Workbook": b"\x09\x08\x10\0"}))
    with pytest.raises(Unreadable, match=r"install fanout-llm\[legacy\]"):
        extract(book.name, book.read_bytes())
    with pytest.raises(InputError, match=r"install fanout-llm\[legacy\]"):
        list(records_of(book, print))
