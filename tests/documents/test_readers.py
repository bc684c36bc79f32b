"""Readers that users give for a suffix."""

import os
import re
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from fanout.documents import File, check, limits
from fanout.records.errors import InputError
from tests.documents.samples import place, read_now


def one(reader, name="a.xyz", data=b"bytes"):
    (reading,) = read_now([File(name, None, data)], readers={".xyz": reader})
    return reading


def test_a_reader_gets_the_file_itself_or_a_copy_of_that_name(tmp_path):
    (tmp_path / "a.PDF").write_bytes(b"%PDF-1.4\nreal")
    files = [File("a.PDF", str(tmp_path / "a.PDF")), File("in/b.pdf", None, b"given")]
    readers = {"pdf": lambda path: f"{path}\n{path.read_text()}"}
    real, given, other = read_now([*files, File("c.txt", None, b"ours")], readers=readers)
    assert real.extracts[0].text == f"{tmp_path}/a.PDF\n%PDF-1.4\nreal"
    copy, text = given.extracts[0].text.split("\n")
    assert (Path(copy).name, text, Path(copy).exists()) == ("b.pdf", "given", False)
    assert other.extracts[0].text == "ours"


def test_a_list_is_pages_and_blank_ones_are_named():
    (found,) = one(lambda _: ["one", " ", "three"]).extracts
    assert place(found, "three") == "page 3"
    assert found.gaps == (("page 2", "your reader for .xyz found no text"),)


@pytest.mark.parametrize(
    ("reader", "problem"),
    [
        (lambda _: 1 / 0, "your reader for .xyz raised ZeroDivisionError"),
        (lambda _: __import__("not_installed"), "raised ModuleNotFoundError"),
        (lambda _: sys.exit(2), "raised SystemExit"),
        (lambda _: input(), "raised EOFError"),
        (lambda _: None, "gave NoneType"),
        (lambda path: [path.read_bytes()], "gave bytes"),
        (lambda _: [], "found no text"),
        (lambda _: os.abort(), "crashed"),
    ],
)
def test_a_failing_reader_costs_its_file(reader, problem):
    assert problem in one(reader).problem


def test_a_reader_has_the_time_limit_and_leaves_no_copy_behind(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_READ_SECONDS", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert "took more than" in one(lambda _: re.match("(a+)+$", "a" * 99 + "b")).problem
    assert list(tmp_path.iterdir()) == []


def test_a_readers_text_never_has_a_key_that_another_job_has():
    files = [File("a.xyz", None, b"same"), File("b.txt", None, b"same")]
    (first, ours), (second, again) = (read_now(files, readers={".xyz": str}) for _ in range(2))
    assert len({first.digest, second.digest, read_now(files)[0].digest}) == 3
    assert first.content == second.content
    assert ours.digest == again.digest == read_now(files)[1].digest


async def later(path):
    return ""


@pytest.mark.parametrize(
    ("readers", "cause"),
    [
        ([str], "must map suffixes"),
        ({"": str}, "not a suffix"),
        ({("a", "b"): str}, "not a suffix"),
        ({".pdf": str, "PDF": str}, "twice"),
        ({".pdf": "docling"}, "cannot be called"),
        ({".pdf": later}, "is async"),
        ({".pdf": lambda: ""}, "one argument"),
        ({".pdf": lambda _, lock=threading.Lock(): ""}, "another process"),  # noqa: B008
    ],
)
def test_bad_readers_are_refused_before_the_run(readers, cause):
    with pytest.raises(InputError, match=cause):
        check(readers=readers)


def test_ocr_without_its_engine_is_refused_with_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    check()
    with pytest.raises(InputError, match="apt install tesseract-ocr"):
        check(ocr=True)
