import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanout.records.answers import FinalAnswer
from fanout.views.page.prose import rendered
from merge import Finding, Quote, Statement, cite, finding_ids, prune
from merge.citations import tidy

A, B, C = Quote("a", "one", 0, 3, 1), Quote("a", "two", 4, 7, 1), Quote("b", "one", 0, 3, 1)
QUOTES = {"f1.1": (A,), "f1.2": (B,), "f1.3": (A, B), "f3.1": (C,)}
FINDINGS = {id: Finding(id, "A claim.", quotes) for id, quotes in QUOTES.items()}


@pytest.mark.parametrize(
    "written",
    [
        "[f1.2][f3.1]",
        "[f1.2, f3.1]",
        "[f1.2], [f3.1]",
        "[F1.2; F3.1; f1.2]",
        "(f1.2 and f3.1)",
        "(see f1.2, f3.1)",
        "([f1.2], [f3.1])",
        "【f1.2】【f3.1】",
        "[[f1.2]][[f3.1]]",
        "[**f1.2**][^f3.1]",
        "`[f1.2][f3.1]`",
        "[f1.2](#f1.2) [f3.1](#)",
        "f1.2, f3.1",
    ],
)
def test_citations_are_normalised(written):
    assert prune(f"Rubber {written}.", FINDINGS) == ("Rubber [f1.2][f3.1].", 0)


@pytest.mark.parametrize("written", ["[f1.1-f1.3]", "[f1.1–3]", "(f1.1 to f1.3)", "[f1.1-1.3]"])
def test_a_range_cites_all_that_it_spans(written):
    assert prune(written, FINDINGS) == ("[f1.1][f1.2][f1.3]", 0)


@pytest.mark.parametrize(
    ("written", "left", "count"),
    [
        ("Rubber [f9.9].", "Rubber.", 1),
        ("Rubber [f9.9, f1.2, f1.4].", "Rubber [f1.2].", 2),
        ("Rubber [f9.9]is 5[f9.9]0.", "Rubber is 5 0.", 2),
        ("橡胶【f9.9】很好。", "橡胶很好。", 1),
        ("Rubber [f1.3-f1.999999999].", "Rubber [f1.3].", 1),
    ],
)
def test_an_invented_citation_is_removed_and_counted(written, left, count):
    assert prune(written, FINDINGS) == (left, count)


@pytest.mark.parametrize(
    ("written", "left", "count"),
    [
        ("Notice is [30] days [f1.1].", "Notice is (30) days [f1.1].", 1),
        ("For ages [4-12] only.", "For ages (4-12) only.", 2),
        ("Rubber [1, 2][4] it is.", "Rubber (1, 2) (4) it is.", 3),
        ("Rubber [3][f1.2][4].", "Rubber (3)[f1.2] (4).", 2),
        ("Rubber [see f1.2][4].", "Rubber [f1.2] (4).", 1),
        ("Rubber [f1].", "Rubber (f1).", 1),
        ("橡胶【3】。", "橡胶(3)。", 1),
        ("Rubber [[f9.9]3].", "Rubber (3).", 2),
        ("It is $250[^1].\n\n[^1]: A month.", "It is $250(^1).\n\n(^1): A month.", 2),
        (r"Rubber \[3\], [**3**] and [ 3 ].", "Rubber (3), (**3**) and ( 3 ).", 3),
        ("_Rubber_[3] [sic][3] [3](days)", "_Rubber_(3) [sic] (3) (3)(days)", 3),
        ("A tick `` ` `` is not [3] `code`.", "A tick `` ` `` is not (3) `code`.", 1),
        ("A fast lens (f1.8) [f3.1].", "A fast lens (f 1.8) [f3.1].", 1),
        ("See [3](https://example.com).", "See [(3)](https://example.com).", 0),
        ("[Docs][3]\n\n[3]: https://example.com", "[Docs][(3)]\n\n[(3)]: https://example.com", 0),
    ],
)
def test_the_models_own_numbers_stay_and_cannot_pass_for_citations(written, left, count):
    assert prune(written, FINDINGS) == (left, count)
    assert prune(left, FINDINGS) == (left, 0)


def test_each_change_is_listed_with_its_reason():
    text, edits = tidy("Pay in [30] days [f1.1, f9.9], as f1.2 says (F7.1).", FINDINGS)
    assert text == "Pay in (30) days [f1.1], as [f1.2] says (F 7.1)."
    assert [(edit.text, edit.why, edit.invented) for edit in edits] == [
        ("[30]", "it would pass for a citation, so it now reads (30)", 1),
        ("(F7.1)", "it names no finding that the merge was shown, so it now reads (F 7.1)", 1),
        ("f1.2", "it has no brackets, but was read as a citation", 0),
        ("[f9.9]", "it cites a finding that the merge was not shown", 1),
    ]


def test_a_year_passes_for_a_citation_once_there_are_that_many():
    quotes = tuple(Quote("a", "x", at, at + 1, 1) for at in range(2000))
    cited = cite("Founded [1998] [f1.1].", {"f1.1": Finding("f1.1", "A claim.", quotes)})
    assert cited.text.startswith("Founded (1998) [1][2]")


@pytest.mark.parametrize(
    "text",
    [
        "See [the docs](https://example.com).\n~~~\ny = [1, 2]\n~~~",
        "Use a[3] or grid[1][2] or `x = [3]`.\n```\ny = [1, 2]\n```",
        "It was founded [1998] and scores lie in [0, 1].",
        "An f1.8 lens, in f1.2.txt; press [F1].",
    ],
)
def test_what_only_looks_like_a_citation_is_left_alone(text):
    assert prune(text, FINDINGS) == (text, 0)


def test_ids_are_listed_once_in_order():
    assert finding_ids("A [f3.1]. B (F1.2, f3.1). An f1.8 lens.") == ["f3.1", "f1.2"]


def test_each_distinct_quote_gets_one_number_in_order_of_first_use():
    cited = cite("A [f3.1]. B [f1.3] [f9.9]. C[f1.1][f3.1]. D [1].", FINDINGS)
    assert cited.text == "A [1]. B [2][3]. C [1][2]. D (1)."
    assert [(c.number, c.finding, c.quote) for c in cited.citations] == [
        (1, "f3.1", C),
        (2, "f1.3", A),
        (3, "f1.3", B),
    ]


def test_the_files_behind_each_statement_are_counted():
    text = (
        "# Answer\nNo source here. Dr. Lee wants 2.5 mm [f1.1][f1.2], in rubber. [f1.1][f3.1]\n"
        "1. It is orange. It\n   is cheap [f3.1].\n"
    )
    assert cite(text, FINDINGS).claims == (
        Statement("Dr. Lee wants 2.5 mm", (1, 2), files=1),
        Statement("in rubber.", (1, 3), files=2),
        Statement("It is orange. It is cheap", (3,), files=1),
    )


@pytest.mark.parametrize("claim", [".5 mm is the gap", "#1 is price", ">5 mg is unsafe"])
def test_a_statement_keeps_the_marks_that_are_part_of_it(claim):
    cited = cite(f"## {claim} [f1.1]. {claim} [f1.2]", FINDINGS)
    assert [each.text for each in cited.claims] == [claim, claim]


BITS = ["[", "]", "(", ")", "f1.2", "f9.9", "[f3.1]", "3", ", ", " ", "-", "word", "\n"]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(BITS), max_size=12).map("".join))
def test_no_unknown_id_survives(text):
    pruned, _ = prune(text, FINDINGS)
    assert set(finding_ids(pruned)) <= set(FINDINGS)
    assert finding_ids(cite(text, FINDINGS).text) == []


OWN = [
    "[1]",
    "[2]",
    "[1-2]",
    "[^1]",
    "[",
    "]",
    "(",
    ")",
    "1",
    "word",
    " ",
    "\n",
    "\n\n",
    ": ",
    "\\",
]
OWN += ["_", "*", "`", "``", "\n```\n", "(https://a.b)", "https://a.b", "> ", "- ", "[f9.9]"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(OWN), max_size=10).map("".join))
def test_no_word_or_number_is_lost_and_the_page_links_only_real_citations(text):
    cited = cite(f"Rubber [f1.3].\n\n{text}", FINDINGS)
    own = text.replace("[f9.9]", "")
    assert re.findall(r"\w", cited.text) == re.findall(r"\w", f"Rubber 12 {own}")
    page = rendered(FinalAnswer(cited.text, 1, citations=cited.citations)).html
    assert page.count('class="cite"') == 2
