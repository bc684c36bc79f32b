"""What the readers know of a file reaches the workers, the citations and later runs."""

import io
import re

import docx
import pytest

from fanout import Coordinator, InputError
from fanout.documents import reading
from tests.documents.samples import zipped

GOAL = "What is the rent?"
RENT = "The rent is nine hundred euros for each month."


def lease():
    document, saved = docx.Document(), io.BytesIO()
    document.add_heading("Payments")
    document.add_paragraph(RENT)
    document.save(saved)
    return saved.getvalue()


def test_a_citation_names_a_place_that_a_reader_can_find(coordinator, fanout):
    report = coordinator.run_sync(GOAL, documents={"lease.docx": lease(), "a.txt": f"Hi\n\n{RENT}"})
    places = {each.source: each.place for each in report.citations}
    assert "Payments" in places["lease.docx"] and places["a.txt"] == "line 3"
    assert f"lease.docx, {places['lease.docx']}:" in fanout("show", report.run).stdout


def test_every_part_of_a_long_table_has_its_header_and_may_quote_it(model_for, provider):
    header = "flat,monthly rent in euros,tenant"
    table = "\n".join([header, *(f'{n},{900 + n},"Tenant\nnumber {n}"' for n in range(900))])
    provider.script = lambda call: f"- Rents.\n  > {header}" if "<document" in call.prompt else None
    coordinator = Coordinator(model_for(provider, context_window=4000), budget="1")
    report = coordinator.run_sync(GOAL, documents={"rents.csv": table.encode()})

    parts = [call.prompt for call in provider.calls if "<document" in call.prompt]
    assert report.status == "complete" and len(parts) > 2
    assert all(f'">\n{header}\n' in part and part.count('"') % 2 == 0 for part in parts)
    assert [(each.start, each.line) for each in report.citations] == [(0, 1)]


def test_a_quote_may_run_from_a_repeated_header_into_the_rows_below_it(model_for, provider):
    table = "\n".join(["flat,monthly rent", *(f"Flat {n},{900 + n}" for n in range(900))])

    def top_of_the_part(call):
        top = re.search(r"<document name.*>\n(.*)\n(.*)", call.last)
        return top and f"- Rents.\n  > {top[1]} {top[2]}"

    provider.script = top_of_the_part
    coordinator = Coordinator(model_for(provider, context_window=4000), budget="1")
    report = coordinator.run_sync(GOAL, documents={"rents.csv": table.encode()})
    assert report.status == "complete" and len(report.tasks) > 2


def test_an_archives_bad_file_is_unreadable_by_itself_also_when_the_text_is_stored(coordinator):
    documents = {"case.zip": zipped({"a.txt": RENT, "b.pdf": "%PDF-1.4\n"})}
    for _ in range(2):
        report = coordinator.run_sync(GOAL, documents=documents)
        assert (report.status, list(report.excluded)) == ("partial", ["case.zip/b.pdf"])


def test_a_users_reader_is_used_and_reuse_says_why_it_reads_again(coordinator, provider):
    documents = {"a.txt": RENT.encode()}
    first = coordinator.run_sync(GOAL, documents=documents)
    report = coordinator.run_sync(
        GOAL,
        documents=documents,
        reuse=first.run,
        readers={".txt": lambda p: p.read_text().upper()},
    )
    assert report.citations[0].quote == RENT.upper()
    assert any("reading 1 unchanged file again" in each for each in report.warnings)
    with pytest.raises(InputError, match="readers"):
        coordinator.run_sync(GOAL, documents=documents, readers=[str])


def test_a_run_id_goes_by_the_bytes_of_its_files(coordinator, provider, monkeypatch):
    first = coordinator.run_sync(GOAL, documents={"a.txt": RENT.encode()}, run_id="r")
    monkeypatch.setattr(reading, "READER_VERSION", 99)
    other = {"readers": {".txt": lambda path: "Quite another text comes of it now."}}
    again = coordinator.run_sync(GOAL, documents={"a.txt": RENT.encode()}, run_id="r", **other)
    assert (again.answer, provider.requests) == (first.answer, 2)
    with pytest.raises(InputError, match="differs in: documents"):
        coordinator.run_sync(GOAL, documents={"a.txt": b"Other bytes."}, run_id="r")
