import shlex
import unicodedata

import pytest

from fanout import Coordinator, Task
from fanout.records.text import line, printable
from fanout.testing import Fault, Provider, Reply
from tests.views.chromium import left_of, lines_of, printed
from tests.views.runs import by_document, document_of, multiply

pytestmark = pytest.mark.service

PHONE = {"width": 360, "height": 640}
ARABIC = "قرر الفريق استخدام API في الإصدار القادم"
BROKEN = {"scan.pdf": b"%PDF-1.4 broken"}


def test_markup_and_control_characters_stay_text(coordinator, provider, visit):
    markup = (
        f'"></pre></title></script><img src={provider.url}/x onerror=window.ran=1>'
        "<script>window.ran=1</script>\x1b[31m\u202e"
    )
    link = f"![a]({provider.url}/a.png) [b]({provider.url}/b)"
    quote = "the <b>case</b> will be made of rubber & plastic"

    def script(call):
        if document_of(call) is None:
            return f"{markup} {link} [f1.1]"
        return f"- claim {markup}\n  > {quote}" if quote in call.prompt else f"Loose {markup}"

    provider.script = script
    documents = {f"a{markup}\n.txt": f"Before <i>, {quote}. <!-- after", f"b{markup}.txt": "Other."}
    report = coordinator.run_sync(f"Goal {markup}", documents=documents)
    assert [task.reason for task in report.tasks] == [None, "ungrounded"]
    page = visit(report)

    def text(selector):
        return page.locator(selector).first.text_content()

    good, bad = (line(name) for name in documents)
    assert text("h1") == printable(f"Goal {markup}")
    assert text(".prose").startswith(printable(f"{markup} {link}"))
    assert text("#coverage .gaps b") == bad
    assert text(".worker b") == good
    assert text(".worker pre") == printable(f"Loose {markup}")
    page.click(".prose a")
    assert text("dialog b") == good
    assert text("dialog blockquote").startswith(f"Before <i>, {quote}. <!-- after")
    assert page.locator("img, body script, a:not([href^='#'])[href]").count() == 1  # our script
    assert page.evaluate("window.ran") is None
    assert not set(text("body")) & set("\x1b\u202e")


def test_the_policy_stops_what_escaping_might_miss(browser, coordinator, notes, tmp_path):
    path = tmp_path / "page.html"
    coordinator.export(coordinator.run_sync("What?", documents=notes(1)).run, html=path)
    with Provider() as elsewhere, browser.new_page() as page:
        added = f"<img src={elsewhere.url}/bill><script>window.ran = 1</script></main>"
        path.write_text(path.read_text("utf-8").replace("</main>", added), "utf-8")
        blocked = []
        page.on("requestfailed", lambda request: blocked.append(request.failure))
        page.goto(path.as_uri())
        assert (page.evaluate("window.ran"), blocked) == (None, ["csp"])


@pytest.mark.parametrize("scripts", [True, False])
def test_a_citation_opens_its_quote_in_context(coordinator, notes, visit, scripts):
    page = visit(coordinator.run_sync("What?", documents=notes(2)), java_script_enabled=scripts)
    shown = page.locator("dialog blockquote" if scripts else "#quote-1 blockquote")
    assert "point 1" not in page.locator("#quote-1").inner_text()
    page.locator(".prose a").first.click()
    assert shown.inner_text() == notes(1)["note-000.txt"]
    if scripts:
        page.click("dialog button")
        assert not shown.is_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_colour_scheme_and_fits_a_phone(coordinator, notes, visit, scheme):
    report = coordinator.run_sync("W" * 90, documents={"n" * 200 + ".txt": "word" * 50} | notes(2))
    page = visit(report, color_scheme=scheme, viewport={"width": 320, "height": 640})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red > 128) == (scheme == "light")


def test_one_worker_in_ten_thousand_can_be_found_and_read(coordinator, notes, visit):
    report = coordinator.run_sync("What?", documents=notes(20))
    multiply(report.run, 500)
    page = visit(report)
    assert page.locator(".worker").count() == 10_000
    page.fill("input", "499/NOTE-007")
    assert page.text_content("output") == "1 found"
    worker = page.locator(".worker:not([hidden])")
    worker.locator("summary").click()
    assert "In meeting 7 the team agreed on point 2" in worker.inner_text()


def long_file(lines=3000):
    return "".join(f"In line {n} the team agreed on the case.\n" for n in range(lines))


def shown(page):
    return page.locator("#workers .items > :visible > summary > b").all_inner_texts()


def test_a_partial_run_says_what_was_read_and_what_to_do_on_a_phones_first_screen(
    coordinator, provider, notes, visit
):
    def script(call):
        return Reply(refusal="Not this.") if "In line" in call.prompt else None

    provider.script = script
    documents = notes(3) | BROKEN | {"long.txt": long_file(6000)}
    report = coordinator.run_sync("What was agreed? " * 40, documents=documents)
    page = visit(report, viewport=PHONE)
    assert page.inner_text("#summary") == (
        "3 of 5 files were read, and 2 were not: 1 could not be opened or had no text, "
        "and the model refused 1."
    )
    command = page.locator(".command").first
    assert command.inner_text() == report.next_steps[1].commands[0]
    assert command.bounding_box()["y"] + command.bounding_box()["height"] < PHONE["height"]
    parts = sum(task.source == "long.txt" for task in report.tasks)
    assert parts > 2
    assert f"long.txt ({parts} of {parts} parts)" in page.inner_text("#coverage")
    assert page.text_content("#coverage").count(report.tasks[-1].note) == 1


def test_a_sample_does_not_look_like_a_whole_run(coordinator, notes, visit):
    page = visit(coordinator.run_sync("What?", documents=notes(9), sample=2))
    assert page.title() == "Sample: What?"
    assert page.locator(".status").all_text_contents() == ["sample"]
    assert page.inner_text("#summary").startswith("2 of 9 files were read, and 7 were not")
    assert page.inner_text("#answer h2") == "Answer from a sample"


def test_workers_sort_by_cost_with_a_files_parts_added_up(coordinator, provider, visit):
    wordy = "- It is long.\n  > The team agreed on a case.\n" + "Well. " * 400
    provider.script = by_document({"b.txt": wordy})
    documents = {"a.txt": "The team agreed on a price.", "b.txt": "The team agreed on a case."}
    report = coordinator.run_sync("What?", documents=documents | {"c.txt": long_file()})
    page = visit(report)
    page.select_option("#workers [name=order]", label="Dearest first")
    assert shown(page) == ["c.txt", "b.txt", "a.txt"]
    costs = [task.cost for task in report.tasks if task.source == "c.txt"]
    assert len(costs) > 1
    assert f"${sum(costs)} of" in page.locator(".worker > summary").first.inner_text()


def test_headings_reasons_and_decomposed_names_are_found(coordinator, notes, visit):
    name = unicodedata.normalize("NFD", "Résumé.txt")
    documents = notes(2) | BROKEN | {name: "The team agreed on a price."}
    page = visit(coordinator.run_sync("What?", documents=documents))
    for query, found in [("Could not be read", "scan.pdf"), ("résumé", name), ("RESUME", name)]:
        page.fill("#workers input", query)
        assert shown(page) == [found]
    page.click("#coverage h3 a")
    assert shown(page) == ["scan.pdf"]
    page.select_option("#workers [name=reason]", label="Trusted")
    assert len(shown(page)) == 3


def test_what_no_worker_read_is_found_too(coordinator, notes, visit):
    page = visit(coordinator.run_sync("What?", documents=notes(4), sample=1))
    page.fill("#workers input", page.inner_text("#coverage h3 a"))
    assert page.locator("#workers .gap:visible").count() == 3


def test_every_match_can_be_reached(coordinator, notes, visit):
    report = coordinator.run_sync("What?", documents=notes(2))
    multiply(report.run, 320)
    page = visit(report)
    page.fill("#workers input", "note-001")
    assert page.text_content("#workers output") == "320 found; the first 100 are shown"
    page.click("#workers :text('Show 100 more')")
    assert len(shown(page)) == 200
    page.click("#workers :text('Show all')")
    assert len(set(shown(page))) == 320


def test_a_copy_leads_to_its_original_even_when_that_is_filtered_out(coordinator, notes, visit):
    page = visit(
        coordinator.run_sync("What?", documents=notes(1) | {"z.txt": notes(1).popitem()[1]})
    )
    page.fill("#workers input", "z.txt")
    page.click(".worker:visible summary")
    page.click(".worker:visible a")
    assert "agreed on point 2" in page.locator(".worker:target").inner_text()


@pytest.mark.parametrize("scripts", [True, False])
def test_print_has_what_is_folded_and_all_of_a_wide_table(
    coordinator, provider, notes, visit, scripts
):
    table = "|".join(f"column{n}" for n in range(16)) + "\n" + "|".join("-" * 16) + "\n"
    cited = " ".join(f"So. [f{task}.{n}]" for task in range(1, 41) for n in (1, 2, 3))
    provider.script = by_document({}, merge=f"{table}{'wide|' * 15}rightmost\n\n{cited}")
    report = coordinator.run_sync("What?", documents=notes(40))
    multiply(report.run, 3)
    page = visit(report, java_script_enabled=scripts)
    paper = printed(page)
    assert "rightmost" in paper
    last = report.citations[-1]
    assert last.number > 100
    assert "".join(f"{last.number}{last.source}{last.place}{last.quote}".split()) in paper
    assert paper.count("Itsays:Inmeeting39theteamagreedonpoint2") == 3
    assert page.locator("details[open]").count() == 0


def test_arabic_with_a_latin_word_reads_from_the_right(coordinator, provider, visit):
    replies = {"a.txt": f"- {ARABIC}\n  > {ARABIC}", "b.txt": Reply(refusal=ARABIC)}
    provider.script = by_document(replies, merge=f"API {ARABIC}\n\n|a|\n|-|\n|{ARABIC} [f1.1]|")
    documents = {"a.txt": f"{ARABIC}.", "b.txt": "Other words are here."}
    page = visit(coordinator.run_sync("What?", documents=documents))
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    places = [".prose p", ".prose td", "#quote-1", "#coverage .gaps p", "#worker-1 > p"]
    for selector in [*places, "#worker-0 > p", "#worker-0 blockquote"]:
        element = page.locator(selector).first
        assert left_of(element, "قرر") > left_of(element, "القادم"), selector


def test_a_japanese_column_keeps_its_width_on_a_phone(coordinator, provider, notes, visit):
    row = f"|契約期間は三年間で自動的に更新されます|{'Notwithstanding everything|' * 4}"
    provider.script = by_document({}, merge=f"|項目|a|b|c|d|\n|-|-|-|-|-|\n{row}")
    page = visit(coordinator.run_sync("What?", documents=notes(1)), viewport=PHONE)
    assert lines_of(page.locator(".prose td").first) <= 2
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_names_and_formulas_keep_their_marks(coordinator, provider, notes, visit):
    text = "Compute a*b*c in __main__.py"
    provider.script = by_document({}, merge=f"{text}, **now**. [f1.1] Not `x = [1]`.")
    page = visit(coordinator.run_sync("What?", documents=notes(1)))
    assert page.inner_text(".prose").startswith(f"{text}, now.")
    assert page.locator(".prose a").count() == 1


def test_selecting_a_quote_leaves_its_pop_up_open(coordinator, notes, visit):
    page = visit(coordinator.run_sync("What?", documents=notes(1)))
    page.locator(".prose a").first.click()
    box = page.locator("dialog mark").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(2, box["y"] + 5, steps=5)
    page.mouse.up()
    assert page.locator("dialog").is_visible()
    page.mouse.click(2, 2)
    assert not page.locator("dialog").is_visible()


@pytest.mark.parametrize("status", [400, 401])
def test_the_providers_address_is_not_on_the_page(coordinator, provider, notes, visit, status):
    host = provider.url.split("/")[2]
    provider.script = by_document({"note-001.txt": Fault(status, {"error": f"{host} says no"})})
    page = visit(coordinator.run_sync("What?", documents=notes(2)))
    assert "[address] says no" in page.inner_text("body")
    assert host.partition(":")[0] not in page.content()


def test_a_long_answer_has_a_list_of_contents(coordinator, provider, notes, visit):
    parts = [f"## Part {n} [f1.1]\n\n" + "Words and words.\n\n" * 15 for n in range(4)]
    provider.script = by_document({}, merge="".join(parts))
    page = visit(coordinator.run_sync("What?", documents=notes(1)))
    assert page.locator(".contents a").all_inner_texts() == [f"Part {n}" for n in range(4)]
    page.click(".contents :text('Part 2')")
    assert page.locator(":target").inner_text().startswith("Part 2")


def test_the_command_that_is_copied_from_the_page_finishes_the_run(
    provider, model_for, visit, fanout
):
    needs_700 = Reply("Done.", reasoning_tokens=700)
    provider.script = lambda call: needs_700 if "Do a" in call.prompt else "Fine."
    capped = Coordinator(model_for(provider, max_output_tokens=500), budget="1")
    page = visit(capped.run_sync("What?", tasks=[Task("a", "Do a"), Task("b", "Do b")]))
    page.click(".command")
    assert fanout(*shlex.split(page.evaluate("String(getSelection())"))[1:]).returncode == 0
