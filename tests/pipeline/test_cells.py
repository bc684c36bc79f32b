"""Cells and their evidence, over the parts of long files. Plain `fields=` has the same."""

import json
import re

import pydantic
import pytest

from fanout import Coordinator
from fanout.stages import Extract, Keep
from fanout.testing import Provider

CAP = "Liability shall not exceed five million euros."
RENEWS = "This agreement renews every year."
ENDS = "This agreement does not renew."
FILLER = "\n\n".join(
    f"Clause {'abcdefgh'[n % 8] * 3} is about nothing much at all." for n in range(330)
)
BOOLEAN = {"type": "boolean"}


@pytest.fixture(params=["plain", "pipeline"])
def extract(request, provider, model_for):
    def run(text, fields, script, **options):
        provider.script = script
        asked = {"fields": fields} if request.param == "plain" else {"stages": [Extract(fields)]}
        coordinator = Coordinator(model_for(provider, context_window=4000), budget=1)
        report = coordinator.run_sync("Terms?", documents={"a.txt": text}, **asked | options)
        return report, report.rows()[0]

    return run


def fields(**cells):
    quotes = {name: cell[1] for name, cell in cells.items() if isinstance(cell, tuple)}
    values = {name: cell[0] if name in quotes else cell for name, cell in cells.items()}
    return "FIELDS " + json.dumps(values | {"_quotes": quotes})


def by_part(replies, otherwise="FIELDS {}"):
    def script(call):
        if "<document" not in call.prompt:
            return None
        return next((reply for seen, reply in replies.items() if seen in call.prompt), otherwise)

    return script


def test_a_cell_leads_to_its_quote_and_one_without_keeps_its_value(extract):
    class Terms(pydantic.BaseModel):
        cap: int
        law: str
        court: str | None

    reply = fields(cap=(5_000_000, CAP), law="Dutch")
    report, row = extract(f"{FILLER}\n\n{CAP}", Terms, by_part({CAP: reply}))
    cap = [row[f"cap{each}"] for each in ("", "_evidence", "_quote", "_place")]
    assert cap == [5_000_000, "quoted", CAP, "line 661"]
    assert [row[f"law{each}"] for each in ("", "_evidence", "_quote")] == [
        "Dutch",
        "unquoted",
        None,
    ]
    assert (row["court_evidence"], report.status) == ("not_stated", "complete")


@pytest.mark.parametrize("mends", [True, False])
def test_a_false_quote_is_sent_back_once_and_then_empties_its_cell(extract, provider, mends):
    wrong = fields(cap=(5, "Liability shall exceed five million euros."), renews=(True, RENEWS))
    right = fields(cap=(5, CAP), renews=(True, RENEWS))
    script = by_part({"not accepted": right if mends else wrong, CAP: wrong})
    schema = {"properties": {"cap": {}, "renews": BOOLEAN}}
    report, row = extract(f"{FILLER}\n\n{CAP} {RENEWS}", schema, script)
    assert (
        sum(CAP in call.said_by("user")[0] for call in provider.calls if "<document" in call.prompt)
        == 2
    )
    assert (row["cap"], row["cap_evidence"]) == ((5, "quoted") if mends else (None, "rejected"))
    assert (row["renews"], report.status) == (True, "complete")
    assert any("rejected cell (a.txt)" in each for each in report.warnings) != mends
    assert ["cap: 5" in each.text for each in report.dropped] == ([] if mends else [True])


def test_a_boolean_is_not_false_because_a_silent_part_came_first(extract):
    script = by_part({RENEWS: fields(renews=(True, RENEWS))}, fields(renews=False))
    report, row = extract(f"{FILLER}\n\n{RENEWS}", {"properties": {"renews": BOOLEAN}}, script)
    assert (row["renews"], row["renews_evidence"], row["renews_quote"]) == (True, "quoted", RENEWS)
    assert [(g.key, g.count) for g in report.counts[0].groups] == [([True], 1)]


@pytest.mark.parametrize(
    ("how", "value", "evidence"),
    [
        (None, False, "disputed"),
        ("any", True, "quoted"),
        ("all", False, "quoted"),
        ("first", False, "quoted"),
        ("last", True, "quoted"),
    ],
)
def test_parts_that_disagree_are_disputed_unless_the_column_combines_them(
    extract, how, value, evidence
):
    script = by_part({ENDS: fields(renews=(False, ENDS)), RENEWS: fields(renews=(True, RENEWS))})
    schema = {"properties": {"renews": BOOLEAN | ({"x-combine": how} if how else {})}}
    report, row = extract(f"{ENDS}\n\n{FILLER}\n\n{RENEWS}", schema, script)
    assert (row["renews"], row["renews_evidence"]) == (value, evidence)
    assert row["renews_quote"] == (RENEWS if value else ENDS)
    assert bool(row["disagreements"]) == any("disputed" in w for w in report.warnings) == (not how)


def test_nothing_is_absent_from_a_file_that_was_not_all_read(extract):
    script = by_part({ENDS: fields(renews=(False, ENDS)), CAP: "FIELDS {broken"})
    schema = {"properties": {"renews": BOOLEAN, "cap": {}}}
    report, row = extract(f"{ENDS}\n\n{FILLER}\n\n{CAP}", schema, script)
    assert (row["renews"], row["cap_evidence"], report.status) == (False, "not_checked", "partial")
    assert re.search(r"part (\d) of \1 is check_failed", row["note"])


def test_the_output_cap_grows_with_the_columns(provider, coordinator):
    caps = []
    for count in (2, 40):
        schema = {"properties": {f"column_{n}": BOOLEAN for n in range(count)}}
        provider.calls.clear()
        coordinator.run_sync("Terms?", documents={"a.txt": FILLER}, fields=schema)
        caps.append(provider.calls[0].max_output)
    assert caps[1] > caps[0] + 38 * 45


def test_one_part_that_says_yes_keeps_a_long_file(provider, model_for):
    script = by_part({CAP: fields(keep=("yes", CAP), keep_why="a cap")}, fields(keep="no"))
    provider.script, documents = script, {"a.txt": f"{FILLER}\n\n{CAP}", "b.txt": FILLER}
    coordinator = Coordinator(model_for(provider, context_window=4000), budget=1)
    rows = coordinator.run_sync("?", documents=documents, stages=[Keep("Has it a cap?")]).rows()
    cells = [(row["keep"], row["keep_why"], row["keep_quote"]) for row in rows]
    assert cells == [("yes", "a cap", CAP), ("no", None, None)]
    assert all("This is part " in call.prompt for call in provider.calls)


def test_a_text_that_the_provider_finds_too_long_is_read_in_halves(model_for):
    with Provider(by_part({CAP: fields(cap=(5, CAP))}), context_window=2500) as provider:
        coordinator = Coordinator(model_for(provider), budget=1)
        stages = [Extract({"properties": {"cap": {}}})]
        report = coordinator.run_sync("?", documents=[{"text": f"{FILLER}\n{CAP}"}], stages=stages)
    [row] = report.rows()
    assert (row["cap"], row["cap_quote"], report.status) == (5, CAP, "complete")
