import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from merge import Source, finding_ids, ground, prune, says_nothing

RUBBER = "we go with rubber because people drop these things"
PRICE = "the price stays at 25 euros"
SOURCES = [Source("a.txt", f"Designer: So {RUBBER}, you see.\nManager: Fine, and {PRICE}.\n")]


def read(reply):
    result = ground(reply, SOURCES, "f7")
    return [(f.claim, *(quote.text for quote in f.quotes)) for f in result.findings], result.dropped


@pytest.mark.parametrize(
    "reply",
    [
        *(f"{bullet} Rubber.\n  > {RUBBER}" for bullet in ["-", "*", "•", "–", "1.", "2)", "(3)"]),
        f"- **Rubber.**\n> {RUBBER}",
        f"**1. Rubber.**\n\n> *{RUBBER}*",
        f"### Rubber.\n>{RUBBER}",
        f"Sure! Here are the findings:\n\n- Rubber.\n  > {RUBBER}\n\nI hope that helps.",
        f"```markdown\n- Rubber.\r\n  > {RUBBER}\r\n```",
        f'- Rubber.\n  > "{RUBBER}"',
        f"- Rubber.\n  > “{RUBBER.capitalize()}.”",
        f'- Rubber.\n  > Designer: "{RUBBER}"',
        "- Rubber.\n  > we go with **rubber** because people drop these things",
        "- Rubber.\n  > we go with rubber\n  > because people drop these things",
        "- Rubber.\n  > we go with rubber\n    because people drop these things",
        '- Rubber.\n  "we go with rubber\nbecause people drop these things"',
        f"- Rubber.\n  Quote: {RUBBER}",
        f'- Rubber.\n  - **Quote:** "{RUBBER}"',
        f'- Rubber.\n  - "{RUBBER}"',
        f"- Rubber.\n  Evidence:\n  {RUBBER}",
        f"Finding 1: Rubber.\nQuote: {RUBBER}",
        f'- **Finding:** Rubber.\n- **Quote:** "{RUBBER}"',
        f'- Rubber.\n  > "{RUBBER}" — the designer',
        f'- Rubber.\n  > "{RUBBER}" (a.txt, line 1)',
        f"- Rubber.\n  > {RUBBER} (Designer)",
        f"- Rubber.\n  > {RUBBER} - a.txt, line 1",
        f"- Rubber.\n  > {RUBBER}\n  > — Designer",
        f"- Rubber.\n  > {RUBBER}\n  — Designer",
        f"- Rubber.\n  > {RUBBER}\n  - Source: a.txt",
        f"- Rubber. > {RUBBER}",
        f'- Rubber. Quote: "{RUBBER}"',
        f'- Rubber. "{RUBBER}"',
        f'- Rubber. ("{RUBBER}")',
        f"1. **The case**\n   - Rubber.\n     > {RUBBER}",
        f"- Rubber.\n  > {RUBBER}\n\nNOTHING RELEVANT",
        f"- NOTHING RELEVANT on price.\n- Rubber.\n  > {RUBBER}",
    ],
)
def test_a_finding_is_read_as_models_write_it(reply):
    assert read(reply) == ([("Rubber.", RUBBER)], 0)
    assert not ground(reply, SOURCES, "f7").nothing
    assert not says_nothing(reply)


@pytest.mark.parametrize(
    "quotes",
    [
        f"> {RUBBER}\n> {PRICE}",
        f"> {RUBBER}\n>\n> {PRICE}\n\n> {RUBBER}",
        f'> "{RUBBER}" and "{PRICE}"',
        f"> we go with rubber\n> because people drop these things\n> {PRICE}",
    ],
)
def test_a_finding_may_have_several_quotes_and_all_must_stand(quotes):
    assert read(f"- Both\n  of them.\n{quotes}") == ([("Both of them.", RUBBER, PRICE)], 0)
    assert read(f"- Both.\n{quotes.replace('25', '35')}") == ([], 1)


def test_what_fails_is_counted_and_leaves_no_trace():
    reply = f"- No quote.\n* Rubber.\n> {RUBBER}\n- Steel.\n> we go with steel\n- Price.\n> {PRICE}"
    result = ground(reply, SOURCES, "f7")
    assert result.text == f"- Rubber.\n  > {RUBBER}\n- Price.\n  > {PRICE}"
    assert [finding.id for finding in result.findings] == ["f7.1", "f7.2"]
    assert result.dropped == 2


def test_a_quote_with_no_claim_is_its_own_claim():
    assert read(f"> {PRICE}") == read(f'- "{PRICE}"') == ([(PRICE, PRICE)], 0)


@pytest.mark.parametrize(
    "reply",
    [
        "NOTHING RELEVANT",
        "**NOTHING RELEVANT.**",
        "- Nothing relevant",
        "> NOTHING RELEVANT",
        "```\nNOTHING_RELEVANT\n```",
        "Answer: nothing relevant",
        "NOTHING RELEVANT\n\nThese notes are about an office move.",
        "These notes are about an office move, so: NOTHING RELEVANT",
    ],
)
def test_nothing_relevant_is_a_result(reply):
    result = ground(reply, SOURCES, "f1")
    assert says_nothing(reply)
    assert (result.nothing, result.empty, result.dropped) == (True, False, 0)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "They chose rubber.",
        "Nothing relevant on price, but the case will be rubber.",
        "NOTHING RELEVANT on price. " + "The case will be rubber. " * 20,
        "- Steel.\n  > we go with steel\nNOTHING RELEVANT",
    ],
)
def test_a_reply_with_no_evidence_is_empty_and_does_not_pass_for_nothing(reply):
    assert ground(reply, SOURCES, "f1").empty
    assert not says_nothing(reply)


def test_a_claim_cannot_borrow_another_findings_id():
    [finding] = ground(f"- As [f1.2], (F3.1) and f1.2 say.\n> {PRICE}", SOURCES, "f7").findings
    assert finding_ids(prune(finding.claim, {"f1.2", "f3.1"})[0]) == []


def test_a_prefix_that_could_not_be_cited_is_refused():
    with pytest.raises(ValueError, match="like 'f12'"):
        ground("", SOURCES, "a.txt")


BITS = ["- ", "> ", "\n", "  ", '"', "**", "Quote:", "...", "—", "(", ")", "\0", RUBBER, PRICE, "x"]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(BITS), max_size=14).map("".join))
def test_whatever_the_reply_every_quote_is_a_slice_of_its_source(reply):
    for finding in ground(reply, SOURCES, "f1").findings:
        assert finding.claim
        assert finding.quotes
        for quote in finding.quotes:
            assert SOURCES[0].text[quote.start : quote.end] == quote.text


def test_quotes_that_stand_without_forgiving_markup_keep_their_spans():
    source = Source("a", f"- {RUBBER}\n- {PRICE}")
    [finding] = ground(f"- Both.\n> {RUBBER}\n> {PRICE}", [source], "f1").findings
    assert [quote.text for quote in finding.quotes] == [RUBBER, PRICE]
