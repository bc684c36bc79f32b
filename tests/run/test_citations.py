"""Checked quotes and citations, from a worker's reply to the report."""

import re

import pytest
from pydantic import BaseModel

from fanout import Agent, Coordinator, Source, Task, ToolResult, scripted, tool
from fanout.records.fences import unfence
from fanout.testing import Provider, Reply

DOCUMENTS = {
    "a.txt": "Minutes.\nWe go with rubber because people drop things.\nIt will not cost 12 euros.",
    "b.txt": "Everyone agreed that the case should be rubber. The battery lasts two years.",
}
RUBBER = "- The case is rubber.\n  > We go with rubber because people drop things."
FALSE = "- The price is settled.\n  > It will cost 12 euros."
B = (
    "- Rubber again.\n  > Everyone agreed that the case should be rubber.\n"
    "- The battery lasts.\n  > The battery lasts two years."
)


def fenced(call, tag):
    return {each.name: each.text for each in unfence(call.prompt) if each.tag == tag}


def merges(provider):
    return [call for call in provider.calls if fenced(call, "result")]


@pytest.fixture
def run(provider, coordinator):
    """Runs on the two documents, given what the merge says and what a.txt's worker says in turn."""

    def run(merge=None, a=(RUBBER,), **options):
        def script(call):
            if "a.txt" in fenced(call, "document"):
                return a[min(len(call.said_by("assistant")), len(a) - 1)]
            return B if fenced(call, "document") else merge

        provider.script = script
        return coordinator.run_sync("What was decided?", documents=DOCUMENTS, **options)

    return run


def test_a_false_quote_is_dropped_counted_and_kept_from_the_merge(run, provider):
    report = run(a=[f"{FALSE}\n{RUBBER}"])
    [merge] = merges(provider)
    assert (report.status, report.dropped_findings, report.tasks[0].dropped) == ("complete", 1, 1)
    assert "people drop things" in merge.prompt
    assert "euros" not in merge.prompt
    assert "settled" not in merge.prompt


def test_a_worker_with_no_true_quote_is_told_once_and_then_ungrounded(run, provider):
    report = run(a=[FALSE, FALSE, RUBBER])
    asked = [call for call in provider.calls if "a.txt" in fenced(call, "document")]
    assert len(asked) == 2
    assert "None of your findings" in asked[1].last
    assert (report.status, report.excluded) == ("partial", ["a.txt"])
    assert (report.tasks[0].reason, report.dropped_findings) == ("ungrounded", 2)
    assert "settled" not in merges(provider)[0].prompt
    assert "a.txt" in fenced(merges(provider)[0], "left_out")[""]


def test_a_worker_that_mends_its_quotes_is_trusted_and_its_false_one_still_counts(run):
    report = run(a=[FALSE, RUBBER])
    assert (report.status, report.dropped_findings) == ("complete", 1)


def test_a_loose_quote_is_cited_in_the_words_of_its_source(run):
    reply = "Sure!\n\n1. **Rubber.**\n   > “we go with  RUBBER … people drop things”"
    [citation] = run("Rubber [f1.1].", a=[reply]).citations
    assert citation.quote == DOCUMENTS["a.txt"][citation.start : citation.end]
    assert citation.quote.startswith("We go with rubber because people drop things")
    assert (citation.number, citation.source, citation.line) == (1, "a.txt", 2)


def test_invented_citations_are_removed_and_counted(run):
    report = run("Rubber [f1.1][f1.2]. It flies [f9.1]. It swims [2].")
    assert report.answer == "Rubber [1]. It flies. It swims (2)."
    assert (report.invented_citations, len(report.citations)) == (3, 1)


def test_the_merges_own_numbers_stay_in_the_answer(run):
    report = run("Notice is [30] days [f1.1], for ages [4-12] [f2.1].")
    assert report.answer == "Notice is (30) days [1], for ages (4-12) [2]."


def test_the_files_behind_a_claim_are_counted_from_its_ids(run):
    report = run("All nine files say rubber [f1.1][f2.1]. One says more [f2.1][f2.2].")
    assert [(claim.citations, claim.files) for claim in report.claims] == [((1, 2), 2), ((2, 3), 1)]


def test_without_quotes_free_text_is_trusted_and_nothing_is_cited(run, provider):
    report = run("See item [2].", a=["They like rubber."], quotes=False)
    assert (report.status, report.answer) == ("complete", "See item [2].")
    assert (report.citations, report.dropped_findings, report.invented_citations) == ([], 0, 0)
    assert "They like rubber." in merges(provider)[0].prompt
    assert not any("word for word" in call.prompt for call in provider.calls)


def test_the_no_quotes_flag_turns_the_check_off(fanout, provider, tmp_path):
    provider.script = "They like rubber."
    (tmp_path / "a.txt").write_text(DOCUMENTS["a.txt"])
    model = ["--model", "test", "--base-url", provider.url, "--context-window", "32000"]
    done = fanout("run", "What?", "a.txt", *model, "--price", "1,2", "--budget", "1", "--no-quotes")
    assert (done.returncode, done.stdout.strip()) == (0, "They like rubber.")


class Decisions(BaseModel):
    decisions: list[str]
    votes: list[int]


def test_a_typed_answer_is_cited_too_and_its_numbers_are_left_alone(run):
    written = '{"decisions": ["Rubber [f2.1]", "Wings [f7.7]", "Fins [1]"], "votes": [3]}'
    report = run(written, output_type=Decisions)
    assert report.value == Decisions(decisions=["Rubber [1]", "Wings", "Fins (1)"], votes=[3])
    assert [each.source for each in report.citations] == ["b.txt"]
    assert report.invented_citations == 2


def test_where_nothing_can_be_cited_numbers_in_brackets_are_only_numbers(provider, coordinator):
    provider.script = primes = "The primes are [2, 3, 5]."
    report = coordinator.run_sync("Which?", tasks=[Task("primes", "List them")])
    assert (report.answer, report.invented_citations) == (primes, 0)
    assert Agent(policy=scripted(primes)).run_sync("Which?").answer == primes


def test_without_quotes_a_typed_answer_is_left_as_written(run):
    written = '{"decisions": ["See item [1]"], "votes": [3]}'
    report = run(written, output_type=Decisions, quotes=False)
    assert report.value == Decisions.model_validate_json(written)
    alone = Agent(policy=scripted(written)).run_sync("What?", output_type=Decisions)
    assert alone.answer == written


def test_quotes_are_checked_and_cited_against_a_tools_sources(provider, coordinator):
    @tool(effect="read")
    def fetch() -> ToolResult:
        """Fetch the page."""
        return ToolResult(sources=[Source("https://example.org/minutes", DOCUMENTS["a.txt"])])

    provider.script = [Reply(tools=[("fetch", {})]), f"{FALSE}\n{RUBBER}", "Rubber [f1.1]."]
    report = coordinator.run_sync("What?", tasks=[Task("web", "Look it up")], tools=[fetch])
    [citation] = report.citations
    assert (citation.source, report.dropped_findings) == ("https://example.org/minutes", 1)
    assert DOCUMENTS["a.txt"][citation.start : citation.end] == citation.quote


def test_citations_are_the_same_when_the_merge_is_done_by_a_resume(run, coordinator, provider):
    failed = run(Reply(refusal="No."))
    assert failed.unmerged
    assert len(failed.citations) == 3
    provider.script = "Rubber [f2.1][f1.1][f5.5]."
    report = coordinator.resume_sync(failed.run)
    assert (report.answer, report.invented_citations) == ("Rubber [1][2].", 1)
    assert [each.source for each in report.citations] == ["b.txt", "a.txt"]


def test_the_built_in_model_cites_too(notes):
    documents = notes(3)
    report = Coordinator().run_sync("What was agreed about the remote?", documents=documents)
    assert report.citations
    for each in report.citations:
        assert documents[each.source][each.start : each.end] == each.quote


def test_each_level_of_the_merge_loses_the_citations_that_it_invents(model_for, notes):
    def script(call):
        if not fenced(call, "result"):
            return None
        ids = re.findall(r"\[f\d+\.\d+\]", call.last)
        unseen = next(f"[f{n}.3]" for n in range(1, 61) if f"[f{n}.3]" not in ids)
        return f"- Agreed {ids[0]}. Real, but not shown to me {unseen}. Made up [f999.1]."

    with Provider(script) as provider:
        coordinator = Coordinator(model_for(provider, context_window=4000), budget="5")
        report = coordinator.run_sync("What was agreed?", documents=notes(60))
    calls = merges(provider)
    assert len(calls) > 2
    assert (report.invented_citations, len(report.citations)) == (2 * len(calls), 1)
    assert not any("f999" in call.prompt for call in calls)


def test_offsets_give_back_their_quotes_through_a_deep_merge_of_real_meetings(
    shared_data, model_for
):
    paths = sorted((shared_data / "meetings").glob("*.txt"))
    with Provider(reply_tokens=300, context_window=4000) as provider:
        coordinator = Coordinator(model_for(provider, context_window=4000), budget="5")
        report = coordinator.run_sync("What was decided?", documents=paths)
    inner = [call for call in merges(provider) if "Condense" in call.system]
    assert any("merged" in fenced(call, "result") for call in inner), "three levels or more"
    assert (report.status, report.invented_citations) == ("complete", 0)
    assert len({each.source for each in report.citations}) > 1
    assert any(each.start > 10_000 for each in report.citations), "beyond a file's first part"
    texts = {path.name: path.read_text(encoding="utf-8") for path in paths}
    for each in report.citations:
        text = texts[each.source.rpartition("/")[2]]
        assert text[each.start : each.end] == each.quote
        assert text.count("\n", 0, each.start) + 1 == each.line
        assert f"[{each.number}]" in report.answer
