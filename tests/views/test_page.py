import json

import lxml.html
import pytest

from fanout import Coverage, Gap, Task, ToolResult, scripted, tool
from fanout.journal import Journal
from fanout.records.answers import FinalAnswer
from fanout.stages import Extract, Keep
from fanout.testing import Fault, Reply
from fanout.tools.runbooks import Walk, runbook
from fanout.views.page import prose, sections, table
from merge import Citation, Quote
from tests.views.runs import by_document, multiply


@pytest.fixture
def page(coordinator, tmp_path):
    def export(report):
        coordinator.export(report.run, html=tmp_path / "page.html")
        return lxml.html.fromstring((tmp_path / "page.html").read_bytes())

    return export


def words(element, id=None):
    element = element.get_element_by_id(id) if id else element
    return " ".join(" ".join(element.itertext()).split())


def answer_html(text, **more):
    quotes = [Quote(source, "words", 0, 5, 1) for source in "aab"]
    citations = tuple(Citation(n, "f1.1", quote) for n, quote in enumerate(quotes, 1))
    html = prose.rendered(FinalAnswer(text, 1, citations=citations, **more)).html
    return lxml.html.fragment_fromstring(str(html), create_parent="div")


def test_a_citation_leads_to_its_quote_in_context(coordinator, provider, notes, page):
    provider.script = by_document({}, merge="They agreed. [f1.2][f2.1][f9.9]")
    found = page(coordinator.run_sync("What?", documents=notes(2)))
    link = found.xpath("//*[@id='answer']//a")[0]
    figure = found.get_element_by_id(link.get("href")[1:])
    assert words(figure.find("blockquote")) == notes(1)["note-000.txt"]
    assert "point 1" in figure.find(".//mark").text
    assert "note-000.txt line 1" in words(figure)
    assert "2 files" in words(found, "answer")
    assert "1 citation that no finding backs" in words(found, "coverage")


def test_files_are_counted_and_only_real_citations_are_links():
    found = answer_html(r"**A** [1][2] b [1][3] x[1] `[2]` \[3\] [7]")
    assert [each.text for each in found.find_class("files")] == ["1 file", "2 files"]
    assert words(found).endswith("x[1] [2] [3] [7]")
    assert found.find(".//strong").text == "A"


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "a <img src=x onerror=alert(1)> b",
        "![a](http://127.0.0.1:9/a.png)",
        "[a](javascript:alert(1)) <http://127.0.0.1:9/>",
        "[a]: http://127.0.0.1:9/",
        "&#x202e;",
    ],
)
@pytest.mark.parametrize("value", [None, {}])
def test_a_models_links_images_and_html_stay_text(text, value):
    found = answer_html(text, value=value)
    assert {element.tag for element in found.iter()} <= {"div", "p", "pre"}
    assert words(found) == text


def test_markdown_needs_no_inline_style_and_loses_no_words():
    found = answer_html("# Title\n\n| a |\n|--:|\n| b [3] |")
    assert found[0].tag == "h3"
    assert dict(found.find(".//td").attrib) == {"class": "right"}
    assert found.find(".//td//a").get("href") == "#quote-3"
    assert "deep" in words(answer_html(">" * 40 + " deep"))


def test_the_page_shows_what_was_left_out_and_what_it_cost(coordinator, provider, notes, page):
    provider.script = by_document({"note-001.txt": "- Made up.\n  > these words are not in there"})
    report = coordinator.run_sync("What?", documents=notes(2) | {"scan.pdf": b"%PDF-1.4 broken"})
    found = page(report)
    for task in report.tasks[1:]:
        assert words(found, "coverage").count(f"{task.id} {task.note}") == 1
    assert f"fanout resume {report.run} --retry-excluded" in words(found, "next")
    good, ungrounded, _ = found.find_class("worker")
    assert "3 findings" in words(good)
    used = report.tasks[0].cost / report.tasks[0].share
    assert float(good.find(".//progress").get("value")) == pytest.approx(float(used), abs=0.001)
    assert "Untrusted output, which is not in the answer: - Made up." in words(ungrounded)
    assert f"Merging ${report.cost.by_role['merge']:f}" in words(found, "cost")
    assert f"Wasted ${report.cost.wasted:f}" in words(found, "cost")
    bars = {
        svg.getprevious().text: {path.get("class") for path in svg} - {"alive"}
        for svg in found.iter("svg")
    }
    assert bars == {
        "Coordinator": {"coordination"},
        "note-000.txt": {"useful"},
        "note-001.txt": {"wasted"},
    }
    assert provider.url not in lxml.html.tostring(found, encoding="unicode")


def test_errors_and_unmerged_results_come_first(coordinator, provider, notes, page):
    provider.script = by_document({}, merge=Reply(refusal="No."))
    report = coordinator.run_sync("What?", documents=notes(2))
    assert words(page(report), "notices").startswith(f"Error {report.error} Unmerged")

    provider.script = Fault(401, {"error": {"message": "Bad key."}})
    found = page(coordinator.run_sync("What else?", documents=notes(2)))
    assert "There is no answer." in words(found, "answer")
    assert "Bad key" in words(found, "notices")


def test_a_runbooks_walk_the_plan_and_a_waiting_call_are_shown(coordinator, page):
    @tool(effect="read")
    def disk(host: str) -> ToolResult:
        """How full a disk is."""
        gaps = Coverage(cannot_cover=(Gap("fans", "no sensor"),))
        return ToolResult(93, coverage=gaps, provenance="sample data")

    @tool(effect="irreversible")
    def wipe(host: str) -> str:
        """Wipe a disk."""
        return "wiped"

    @runbook(uses=[disk], version="v2", mode="panel", record="full")
    async def triage(walk: Walk) -> None:
        """Triage the hosts."""
        facts = {"used": await walk.call(disk, host="db1")}
        walk.judge("db1", facts, [("full", "used", ">", 90)], otherwise="fine")

    async def policy(messages):
        move = ("wipe", {"host": "db1"}) if "Wipe it" in messages[1].text else ("triage", {})
        return await scripted(move, "Done.")(messages)

    tasks = [Task("look", "Triage it", done="all judged"), Task("act", "Wipe it", ["look"])]
    found = page(coordinator.run_sync("Well?", tasks=tasks, tools=[triage, wipe], policy=policy))
    assert "waiting for a person" in words(found, "notices")
    assert 'act waits for approval: wipe {"host": "db1"} fanout approve' in words(found, "next")
    assert "sample data" in words(found, "answer")
    assert "fans no sensor" in words(found, "coverage")
    assert "Done when: all judged act Wipe it After look" in words(found, "plan")
    walks = words(found, "walks")
    assert "triage for task look, rules v2" in walks
    assert 'call disk {"host": "db1"} decision db1: used 93 > 90 yes' in walks
    assert "db1 full used > 90" in walks
    assert "The full recording" in walks


def test_the_time_before_a_resume_is_cut_out_of_the_timeline(coordinator, notes, page):
    report = coordinator.run_sync("What?", documents=notes(1))
    with Journal() as journal:
        journal.execute(
            "UPDATE calls SET seconds = 2, started = started + 86400 * (role != 'work')"
        )
        journal.execute("UPDATE tasks SET started = NULL")
    found = page(report)
    assert words(found.find_class("axis")[0]).endswith("4.0 s")
    assert found.find_class("pause")[0].get("d").startswith(("M499 ", "M500 "))


def test_a_huge_run_keeps_cited_and_excluded_workers_and_says_what_it_cut(
    coordinator, provider, notes, page, monkeypatch
):
    monkeypatch.setattr(sections, "MOST_LISTED", 120)
    provider.script = by_document({"note-000.txt": Reply(refusal="No.")}, merge="Yes. [f3.1]")
    report = coordinator.run_sync("What?", documents=notes(3))
    multiply(report.run, 100)
    found = page(report)
    listed = [worker.find(".//b").text for worker in found.find_class("worker")]
    assert len(listed) == 120
    assert {"note-002.txt", "99/note-000.txt"} <= set(listed)
    assert "180 more did not fit" in words(found, "workers")
    assert "99/note-000.txt" in words(found, "coverage")
    assert len(list(found.iter("svg"))) < 10


def test_warnings_follow_the_answer_and_a_copy_names_its_original(coordinator, tmp_path, page):
    (folder := tmp_path / "files").mkdir()
    for name in ("a.txt", "b.txt", ".hidden"):
        (folder / name).write_text("The shop price was confirmed at 25 euros.")
    found = page(coordinator.run_sync("What?", documents=folder))
    assert words(found, "notices") == ""
    assert found.xpath("//section/@id")[:3] == ["answer", "coverage", "warnings"]
    assert "hidden" in words(found, "warnings")
    assert words(found.find_class("worker")[1].find("summary")) == "b.txt same text as a.txt $0"


@pytest.mark.parametrize(
    "text",
    ["a*b*c", "x**2 + y**2", "(a)*(b)*(c)", "α*β*γ", "__main__.py", "__init__", r"\\host\.config"],
)
def test_marks_that_belong_to_a_name_or_a_formula_are_kept(text):
    assert words(answer_html(f"See {text} there.")) == f"See {text} there."


@pytest.mark.parametrize("text", ["**so** [1]", "**so**[1]", "これは**so**です", "_so_", "(*so*)"])
def test_emphasis_is_still_rendered(text):
    assert answer_html(text).xpath(".//strong/text() | .//em/text()") == ["so"]


@pytest.mark.parametrize("value", [None, {}])
@pytest.mark.parametrize(
    "text", ["`x = [1]`", "|a|b|\n|-|-|\n|`x | [1]`|", "a ` b\n`see [1]`", "- a\n```\n[1]\n```"]
)
def test_a_models_number_in_code_is_never_a_link(text, value):
    found = answer_html(f"{text}\n\nSo. [2]", value=value)
    assert found.xpath(".//a/@href") == ["#quote-2"]


def test_places_caveats_and_what_the_checks_took_out_are_shown(coordinator, provider, page):
    reply = (
        "- Rent.\n  > The rent is due monthly\n- Pets.\n  > no such words here\nABSENT: a deposit"
    )
    provider.script = by_document({"lease.html": reply})
    lease = "<h1>Payment</h1><p>The rent is due monthly.</p>"
    report = coordinator.run_sync("What?", documents={"lease.html": lease})
    found, place = page(report), report.citations[0].place
    assert "Payment" in place
    assert place in words(found, "sources") and place in words(found, "workers")
    assert "lease.html absent a deposit" in words(found, "caveats")
    assert report.dropped[0].why in words(found, "dropped")
    assert "no such words here" in words(found, "dropped")


def test_each_item_is_a_line_and_a_pipelines_copy_leads_to_its_original(
    coordinator, provider, page
):
    text = "Two bolts were ordered. One nut was ordered. " + "Nothing else is said. " * 30
    items = [{"part": "bolt", "_quotes": {"part": "Two bolts were ordered."}}, {"part": "nut"}]
    provider.script = lambda call: json.dumps({"rows": [{"_id": "1", "items": items}]})
    fields = {"type": "array", "items": {"properties": {"part": {"type": "string"}}}}
    documents = {"a.txt": text, "b.txt": text}
    found = page(coordinator.run_sync("What?", documents=documents, stages=[Extract(fields)]))
    lines = found.xpath("//*[@id='rows']//tbody/tr")
    assert [words(each) for each in lines] == [
        *("a.txt/1 bolt", "a.txt/2 nut", "b.txt/1 bolt", "b.txt/2 nut")
    ]
    assert [each[1].get("class") for each in lines] == ["quoted", "unquoted"] * 2
    (link,) = found.xpath("//*[@class='worker']//a")
    assert "bolt" in words(found, link.get("href")[1:])


def test_a_table_too_large_keeps_the_rows_that_were_read_and_says_what_it_cut(
    coordinator, page, monkeypatch
):
    monkeypatch.setattr(table, "MOST_LISTED", 10)
    records = [{"body": f"Parcel {n} came late."} for n in range(100)]
    report = coordinator.run_sync("What?", documents=records, stages=[Keep("Late?")], sample=8)
    found = page(report)
    outcomes = found.xpath("//*[@id='rows']//tbody/tr/@data-reason")
    assert (len(outcomes), outcomes.count("not_sampled")) == (10, 2)
    assert "90 more did not fit" in words(found, "rows")


def test_quotes_give_way_when_there_are_too_many_and_the_page_says_so(
    coordinator, provider, page, monkeypatch
):
    quote = "The rent is due monthly."
    provider.script = by_document({"a.txt": f'FIELDS {{"n": 1, "_quotes": {{"n": "{quote}"}}}}'})
    documents = {"a.txt": "Words come first. " * 20 + quote + " Words come after." * 20}
    report = coordinator.run_sync("What?", documents=documents, fields={"properties": {"n": {}}})
    assert "shortened" not in words(page(report), "rows")
    monkeypatch.setattr(table, "_MOST_CHARACTERS", 150)
    found = page(report)
    (cell,) = found.xpath("//td[@class='quoted']")
    assert cell.get("title") == quote
    assert cell.get("data-before").startswith("…") and len(cell.get("data-before")) < 70
    assert "shortened" in words(found, "rows")


def test_a_digest_lists_its_changes_and_a_follow_up_says_that_it_read_nothing(
    coordinator, notes, page
):
    first = coordinator.run_sync("What?", documents=notes(2))
    digest = coordinator.run_sync("What?", documents=notes(3), changes_since=first.run)
    assert words(page(digest), "changes") == f"Changes since run {first.run} New 1 note-002.txt"
    asked = page(coordinator.ask_sync(first.run, "And why?"))
    assert f"findings of run {first.run}; nothing was read again" in words(asked)


def test_a_short_file_is_its_cells_quote_and_a_correction_is_listed(coordinator, page, tmp_path):
    documents = {"a.txt": "The parcel came late.", "b.txt": "The parcel was wet."}
    report = coordinator.run_sync("What?", documents=documents, keep="Late?")
    assert page(report).xpath("//td[@class='quoted']/@title") == list(documents.values())
    (tmp_path / "rows.csv").write_text("id,keep\nb.txt,unsure\n")
    found = page(coordinator.ask_sync(report.run, "What?", corrections=tmp_path / "rows.csv"))
    assert words(found.find_class("corrected")[-1]) == "unsure"
    assert "b.txt" in words(found, "corrections")
