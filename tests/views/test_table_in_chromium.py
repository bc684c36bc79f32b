"""The page's table, funnel and bars."""

import json
import re

import pytest

from fanout.stages import Count, Extract, Keep
from tests.views.chromium import left_of, lines_of, printed
from tests.views.runs import document_of

pytestmark = pytest.mark.service

PHONE = {"width": 360, "height": 640}
FIELDS = {"properties": {"law": {"type": "string"}, "cap": {"type": "number"}}}
LAW = "This agreement is governed by the laws of {}."
TOPICS = ["late delivery", "wrong item", "refund", "praise"]
TOPIC = {"properties": {"topic": {"enum": TOPICS}}}


def reply(values, **quotes):
    return "FIELDS " + json.dumps(values | {"_quotes": quotes})


@pytest.fixture
def contracts(coordinator, provider):
    """One is quoted, one has a value with no quote, one disagrees with itself, one is broken."""
    filler = "".join(f"Clause {n} says nothing of note at all.\n" for n in range(3000))
    documents = {
        "a.txt": f"Preamble here. {LAW.format('Spain')} The cap is 900 euros. Signed.",
        "b.txt": "The cap is 10000 euros.",
        "c.txt": f"{LAW.format('Ohio')}\n{filler}{LAW.format('Iowa')}",
        "d.pdf": b"%PDF-1.4 broken",
    }

    def script(call):
        if document_of(call) is None:
            return "Two laws."
        values, quotes = {}, {}
        if law := re.search(LAW.format(r"(\w+)"), call.prompt):
            values["law"], quotes["law"] = law[1], law[0]
        if cap := re.search(r"The cap is (\d+) euros", call.prompt):
            values["cap"] = int(cap[1])
            quotes |= {"cap": cap[0]} if law else {}
        return "NOTHING RELEVANT\n" + reply(values, **quotes)

    provider.script = script
    return coordinator.run_sync("Which law?", documents=documents, fields=FIELDS)


@pytest.fixture
def tickets(coordinator, provider):
    """Praise is screened out, and the others get their topic."""

    def script(call):
        rows = []
        for id, text in re.findall(r'<record id="(\d+)">(.*?)</record>', call.prompt, re.DOTALL):
            topic = next(each for each in TOPICS if each in text)
            keep = {"keep": "no" if topic == "praise" else "yes", "keep_why": "so it says"}
            rows.append({"_id": id, **(keep if "complaint" in call.prompt else {"topic": topic})})
        return json.dumps({"rows": rows})

    def run(count, **options):
        provider.script = script
        records = [{"body": f"Ticket {n}: {TOPICS[n % 7 % 4]}.", "n": n} for n in range(count)]
        stages = [Keep("Is it a complaint?"), Extract(TOPIC), Count(by="topic")]
        job = {"documents": records, "text_columns": ["body"], "stages": stages}
        return coordinator.run_sync("What is wrong?", **job, **options)

    return run


def names(page):
    return page.locator("#rows .items > :visible > th").all_inner_texts()


def cell(page, row, column):
    return page.locator(f"#rows tr:has(> th:text-is('{row}')) > [data-label='{column}']")


def test_a_cell_opens_its_quote_in_context(contracts, visit):
    page = visit(contracts)
    assert names(page) == ["a.txt", "b.txt", "c.txt", "d.pdf"]
    assert cell(page, "a.txt", "law").inner_text() == "Spain"
    cell(page, "a.txt", "law").click()
    assert page.inner_text("dialog figcaption") == "a.txt line 1"
    assert LAW.format("Spain").startswith(page.inner_text("dialog mark"))
    assert re.fullmatch("Preamble here.*Signed.", page.inner_text("dialog blockquote"))
    page.keyboard.press("Escape")
    cell(page, "c.txt", "law").press("Enter")
    assert re.fullmatch(r"Part 1: Ohio\nPart \d: Iowa", page.inner_text("dialog pre"))


def test_each_kind_of_evidence_looks_different_even_without_colour(contracts, visit):
    page = visit(contracts)
    cells = [
        ("a.txt", "cap"),
        ("b.txt", "cap"),
        ("c.txt", "law"),
        ("b.txt", "law"),
        ("d.pdf", "law"),
    ]
    marks = [
        cell(page, *each).evaluate("e => getComputedStyle(e, '::after').content") for each in cells
    ]
    assert marks == ["none", '"no quote"', '"disputed"', '"not stated"', '"not checked"']
    tints = {cell(page, *e).evaluate("e => getComputedStyle(e).backgroundColor") for e in cells[:3]}
    assert len(tints) == 3


def test_rows_are_sorted_filtered_and_searched(contracts, visit):
    page = visit(contracts)
    page.click("#rows th :text-is('cap')")
    assert names(page)[:2] == ["a.txt", "b.txt"]  # as numbers, and with the empty ones last
    page.click("#rows th :text-is('cap')")
    assert names(page)[:2] == ["b.txt", "a.txt"]
    for act, found in [
        (lambda: page.get_by_label("Filter by cap").fill("> 1000"), "b.txt"),
        (lambda: page.get_by_label("Filter by law").select_option(label="Spain"), "a.txt"),
        (lambda: page.get_by_label("Filter by evidence").select_option(label="Disputed"), "c.txt"),
        (lambda: page.get_by_label("Filter by outcome").select_option("unreadable"), "d.pdf"),
        (lambda: page.get_by_label("Search the rows").fill("900 EUROS"), "a.txt"),
    ]:
        page.click("#rows :text-is('Clear')")
        act()
        assert names(page) == [found]


def test_the_values_and_quotes_are_there_without_scripts(contracts, visit):
    page = visit(contracts, java_script_enabled=False)
    assert "Spain" in page.locator("#rows td.quoted").first.get_attribute("title")
    assert page.locator("#rows td.unquoted").inner_text() == "10000"


def test_the_funnel_and_the_bars_show_the_reports_numbers_and_lead_to_rows(tickets, visit):
    report = tickets(70)
    page = visit(report)
    assert "60 of 70, 10 filtered out" in page.locator("#stages .bar").first.inner_text()
    for counts, chart in zip(report.counts, page.locator(".counts").all(), strict=True):
        for group, bar in zip(counts.groups, chart.locator("a.bar").all(), strict=True):
            assert bar.locator("b").all_inner_texts() == [group.key[0], str(group.count)]
            width = float(bar.locator("rect").get_attribute("width"))
            assert width == pytest.approx(group.count / counts.groups[0].count, abs=0.001)
            bar.click()
            assert len(names(page)) == group.count
    page.click("a.bar:has-text('refund')")
    page.locator("#rows td.quoted:visible").last.click()
    assert re.fullmatch(r"Ticket \d+: refund\.", page.inner_text("dialog blockquote"))


def test_a_samples_bars_have_their_intervals(tickets, visit):
    report = tickets(700, sample=70)
    page = visit(report)
    assert page.inner_text("#summary").startswith("70 of 700 rows were read, and 630 were not")
    group, bar = report.counts[0].groups[0], page.locator("a.bar").first
    assert f"{group.count} seen; {group.low} to {group.high} in all" in bar.inner_text()
    seen, interval = (bar.locator(each).bounding_box() for each in (".useful", ".interval"))
    assert (interval["x"] - seen["x"]) / seen["width"] == pytest.approx(
        group.low / group.count, 0.02
    )
    assert "model's mistakes" in page.inner_text("#counts")
    bar.click()
    assert len(names(page)) == group.count


def test_ten_thousand_rows_can_be_worked_in(tickets, visit):
    page = visit(tickets(10_000))
    assert len(names(page)) == 100
    page.click("a.bar:has-text('refund')")
    assert page.text_content("#rows output") == "2,857 found; the first 100 are shown"
    for _ in range(2):
        page.click("#rows th :text-is('n')")
    assert "Ticket 9998:" in page.locator("#rows .items > :visible").first.inner_text()
    page.get_by_label("Search the rows").fill("ticket 4006:")
    assert len(names(page)) == 1


@pytest.mark.parametrize("scripts", [True, False])
def test_print_has_every_column_with_its_quote(coordinator, provider, visit, scripts):
    values = {f"column_number_{n}": f"value{n}x" for n in range(17)}
    quotes = {name: f"The words behind {value} are here." for name, value in values.items()}
    provider.script = lambda call: document_of(call) and reply(values, **quotes)
    fields = {"properties": {name: {"type": "string"} for name in values}}
    documents = {"a.txt": " ".join(quotes.values())}
    report = coordinator.run_sync("What?", documents=documents, fields=fields)
    paper = printed(visit(report, java_script_enabled=scripts))
    for value in values.values():
        assert f"{value}“Thewordsbehind{value}arehere" in paper


def test_cells_stay_text_and_keep_their_direction_and_width(coordinator, provider, visit):
    values = {
        "ar": "قرر الفريق استخدام API في الإصدار القادم",
        "ja": "契約期間は三年間で自動的に更新されます",
        "<i>": '"></td><b>a*b*c</b>',
    }
    provider.script = lambda call: document_of(call) and reply(values, **values)
    fields = {"properties": {name: {"type": "string"} for name in values}}
    documents = {"a.txt": "\n".join(values.values())}
    page = visit(coordinator.run_sync("What?", documents=documents, fields=fields), viewport=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert lines_of(cell(page, "a.txt", "ja")) <= 2
    assert cell(page, "a.txt", "<i>").inner_text() == values["<i>"]
    page.set_viewport_size({"width": 1280, "height": 800})
    arabic = cell(page, "a.txt", "ar")
    assert left_of(arabic, "الفريق") > left_of(arabic, "API")
    arabic.click()
    assert left_of(page.locator("dialog mark"), "الفريق") > left_of(
        page.locator("dialog mark"), "API"
    )


def test_a_filtered_table_is_printed_with_its_filter_and_its_header(tickets, visit):
    page = visit(tickets(420))
    page.click("a.bar:has-text('refund')")
    paper = printed(page)
    assert "Filterbytopic:refund" in paper
    assert (
        len(re.findall(r"Ticket\d+:", paper)) == len(re.findall(r"Ticket\d+:refund", paper)) == 120
    )
    assert paper.count("keep_why") > 1


def test_a_full_page_keeps_its_quotes_and_drops_their_context(contracts, visit, monkeypatch):
    monkeypatch.setattr("fanout.views.page.table._MOST_CHARACTERS", 1)
    monkeypatch.setattr("fanout.views.page.table._SHORTEST", 70)
    page = visit(contracts)
    assert "shortened to fit" in page.inner_text("#rows .key")
    cell = page.locator("#rows td[title]:not([data-before], [data-after])").first
    cell.click()
    assert page.inner_text("dialog blockquote") == cell.get_attribute("title")
