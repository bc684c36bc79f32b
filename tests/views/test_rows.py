import json
import re
from decimal import Decimal
from pathlib import Path

import pytest

from fanout import Coordinator, InputError, Task
from fanout.testing import Fault, Reply
from tests.views.runs import by_document, document_of, read_csv, read_lines

EXAMPLES = Path(__file__).parents[2] / "examples"
FIELDS = {
    "properties": {
        "vendor": {"type": "string"},
        "price": {"type": "number"},
        "tags": {"type": "array"},
    }
}
FILLER = "The rest of this contract is the usual small print about nothing much. "


def filled(**fields):
    return f"NOTHING RELEVANT\nFIELDS {json.dumps(fields)}"


def as_written(call):
    """Fills the fields from the `name=JSON;` pairs in a document."""
    if "POISON" in call.prompt:
        return Reply(refusal="No.")
    pairs = re.findall(r"(\w+)=([^;\n]+);", call.last)
    return filled(**{name: json.loads(value) for name, value in pairs})


@pytest.fixture
def rows(coordinator, tmp_path):
    def export(report, suffix="jsonl"):
        path = tmp_path / f"rows.{suffix}"
        coordinator.export(report.run, rows=path)
        return read_csv(path) if suffix == "csv" else read_lines(path)

    return export


def test_the_example_fields_are_filled_for_each_meeting(coordinator, provider, rows):
    quote = "The shop price was confirmed at 25 euros."
    fields = {"unit_cost": 12.35, "design_frozen": True, "decisions": ["keep the rubber"]}
    review = f"- It will cost 25 euros.\n  > {quote}\nFIELDS {json.dumps(fields)}"

    def script(call):
        name = document_of(call)
        return name and (review if "05-" in name else filled(meeting=name[:2]))

    provider.script = script
    report = coordinator.run_sync(
        "What was decided?", documents=EXAMPLES / "meetings", fields=EXAMPLES / "fields.json"
    )
    *others, last = rows(report)
    assert [row["meeting"] for row in others] == ["01", "02", "03", "04"]
    assert dict(list(last.items())[:12]) == {
        "file": "05-cost-review.txt",
        "status": "trusted",
        "reason": None,
        "note": None,
        "meeting": None,
        "date": None,
        **fields,
        "disagreements": {},
        "findings": ["It will cost 25 euros."],
        "cost": f"{report.tasks[4].cost:f}",
    }
    cells = rows(report, "csv")[-1]
    assert list(cells) == list(last)
    assert [cells[name] for name in fields] == ["12.35", "true", '["keep the rubber"]']


def test_without_fields_every_file_has_a_row_and_the_excluded_have_no_findings(
    coordinator, provider, notes, rows
):
    provider.script = by_document({"note-001.txt": "- Made up.\n  > these words are not in there"})
    report = coordinator.run_sync("What?", documents=notes(2) | {"scan.pdf": b"%PDF-1.4 broken"})
    good, ungrounded, unread = found = rows(report, "csv")
    assert [row["status"] for row in found] == ["trusted", "excluded", "excluded"]
    assert len(good["findings"].splitlines()) == 3
    assert (ungrounded["reason"], ungrounded["findings"]) == ("ungrounded", "")
    assert (unread["file"], unread["reason"]) == ("scan.pdf", "unreadable")
    assert unread["note"] == report.tasks[2].note
    assert sum(Decimal(row["cost"]) for row in found) == report.cost.work


def test_parts_are_combined_and_say_where_they_disagree(provider, model_for, rows):
    provider.script = as_written
    start = 'vendor="Acme"; price=10; tags=["a", "b"];\n\n'
    end = '\n\nvendor="Acme"; price=12; tags=["b", "c"];'
    middle = "\n\n".join(f"{n} {FILLER}" * 5 for n in range(60))
    documents = {"long.txt": start + middle + end, "cut.txt": f"{start}1{middle} POISON"}
    small = Coordinator(model_for(provider, context_window=4000), budget="1")
    report = small.run_sync("What?", documents=documents, fields=FIELDS)
    parts = sum(task.source == "long.txt" for task in report.tasks)
    long, cut = rows(report)
    assert parts > 1
    assert (long["vendor"], long["price"], long["tags"]) == ("Acme", 10, ["a", "b", "c"])
    assert long["disagreements"] == {
        "price": [{"part": 1, "value": 10}, {"part": parts, "value": 12}]
    }
    assert rows(report, "csv")[0]["disagreements"] == f"price: 10 in part 1, 12 in part {parts}"
    assert (cut["status"], cut["reason"], cut["price"]) == ("partial", "refused", 10)
    assert re.fullmatch(r"part (\d) of \1 is refused: No.", cut["note"])


def test_a_file_that_was_read_in_halves_has_the_fields_of_both(coordinator, provider, rows):
    too_long = Fault(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}})
    provider.script = lambda call: too_long if call.number == 1 else as_written(call)
    text = 'vendor="Acme";\n\n' + "\n\n".join([FILLER * 5] * 30) + "\n\nprice=0;"
    (row,) = rows(coordinator.run_sync("What?", documents={"a.txt": text}, fields=FIELDS))
    assert provider.requests == 4  # the refusal, two halves and the merge
    assert (row["vendor"], row["price"], row["disagreements"]) == ("Acme", 0, {})


def test_copies_samples_and_reused_results_all_have_rows(coordinator, provider, rows):
    provider.script = as_written
    documents = {f"{n}.txt": f"price={n}; {FILLER}" for n in range(4)}
    trial = coordinator.run_sync("What?", documents=documents, fields=FIELDS, sample=1)
    found = rows(trial)
    assert [row["file"] for row in found] == list(documents)
    left_out = [(row["note"], row["price"]) for row in found if row["status"] == "not_checked"]
    assert left_out == [("not in the sample", None)] * 3

    copies = {f"copy of {name}": text for name, text in documents.items()}
    found = rows(
        coordinator.run_sync("What?", documents=documents | copies, fields=FIELDS, reuse=trial.run)
    )
    assert provider.requests == 4 + 2  # and each run's merge
    assert [(row["status"], row["price"]) for row in found] == [
        ("trusted", n % 4) for n in range(8)
    ]
    assert [row["note"] for row in found].count(f"reused from run {trial.run}") == 1
    assert (found[4]["note"], found[4]["cost"]) == ("same text as 0.txt", "0")


def test_a_field_keeps_its_name_when_it_is_one_of_ours(coordinator, provider, rows):
    provider.script = [filled(Status="paid", fanout_status="late", cost=3)]
    fields = {"properties": {"Status": {}, "fanout_status": {}, "cost": {}}}
    (row,) = rows(coordinator.run_sync("What?", documents={"a.txt": FILLER}, fields=fields))
    assert (row["Status"], row["fanout_status"], row["cost"]) == ("paid", "late", 3)
    paid = provider.calls[0].cost
    assert (row["fanout_fanout_status"], Decimal(row["fanout_cost"])) == ("trusted", paid)


def test_formulas_are_defused_in_csv_and_untouched_in_json_lines(coordinator, provider, rows):
    provider.script = [filled(**{"=A1": "@SUM(1)", "price": -2.5})]
    fields = {"properties": {"=A1": {}, "price": {}}}
    report = coordinator.run_sync("What?", documents={"+Müller 電池.txt": FILLER}, fields=fields)
    (cells,), (row,) = rows(report, "csv"), rows(report)
    assert [cells[c] for c in ("file", "'=A1", "price")] == [
        "'+Müller 電池.txt",
        "'@SUM(1)",
        "-2.5",
    ]
    assert [row[c] for c in ("file", "=A1", "price")] == ["+Müller 電池.txt", "@SUM(1)", -2.5]


def test_a_run_without_files_is_refused_and_the_old_file_stays(coordinator, tmp_path):
    report = coordinator.run_sync("What?", tasks=[Task("t", "Do it")])
    (tmp_path / "rows.csv").write_text("old")
    with pytest.raises(InputError, match="no files"):
        coordinator.export(report.run, rows=tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text() == "old"
    assert not list(tmp_path.glob(".*"))
