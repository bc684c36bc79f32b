import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from merge import Source, ground
from merge.quotes import Lookup


def look_up(words, text):
    result = ground(f"- A claim.\n  > {words}", [Source("a.txt", text)], "f1")
    assert len(result.findings) + result.dropped == 1
    for quote in (quote for finding in result.findings for quote in finding.quotes):
        assert text[quote.start : quote.end] == quote.text
        return quote.text
    return None


@pytest.mark.parametrize(
    ("written", "original"),
    [
        ("we go with rubber", "we  go\n\twith\xa0rubber"),
        ("WE GO WITH RUBBER", "we go with Rubber"),
        ("well, we go with rubber", "well , we go with rubber"),
        ("the final office plan", "the ﬁnal oﬃce plan"),
        ("le café est fermé", "le cafe\u0301 est ferme\u0301"),
        ("die STRASSE ist gesperrt", "die Straße ist gesperrt"),
        ("it emits CO2 at night", "it emits CO₂ at night"),
        ('it\'s the "best" case - by far', "it’s the “best” case—by far"),
        ("the best case -- by far", "the best case — by far"),
        ("we manufacture the case", "we manu-\nfacture the case"),
        ("we manu- facture the case", "we manu-\r\n  facture the case"),
        ("we manufacture the case", "we manu\xadfacture the case"),
        ("a well-known manufacturer of cases", "a well-\nknown manu-\nfacturer of cases"),
        ("we go ... drop these things", "we go with rubber as people drop these things"),
        ("we go with […] people … things", "we go with rubber as people drop these things"),
        ("...with rubber as people…", "with rubber as people"),
        ("-5 Degrees at night", "−5 degrees at night"),
        ("电池使用两节七号电池", "电池使用两节\n七号电池"),
        ("価格は25ユーロです", "価格は２５ユーロです"),
    ],
)
def test_a_quote_is_forgiven_its_form_and_given_in_the_sources_own(written, original):
    assert look_up(written, f"ﬁrst İ…ß. {original}. And so on.") == original


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("the price is 25 euros", "the price is 26 euros"),
        ("5 euros for each unit", "15 euros for each unit"),
        ("5 euros for each unit", "1.5 euros for each unit"),
        ("5 euros for each unit", "just .5 euros for each unit"),
        ("5 degrees at night", "it is -5 degrees at night"),
        ("it is 5 degrees at night", "it is −5 degrees at night"),
        ("-5 degrees at night", "it is 5 degrees at night"),
        ("the unit price is 5", "the unit price is 5,000"),
        ("the unit price is 5.", "the unit price is 5.50"),
        ("the unit price is 5", "the unit price is 5 000"),
        ("the unit price is 5", "the unit price is 5 million"),
        ("the unit price is 15", "the unit price is 1 5"),
        ("see step 1.5 units remain", "see step 1. 5 units remain"),
        ("we need 1015 units", "we need 10-\n15 units"),
        ("we need 102 units", "we need 10² units"),
        ("the error is near 10", "the error is near 10⁻³"),
        ("add 11⁄2 cups of water", "add 1½ cups of water"),
        ("the price is ... 10 euros", "the price is 5 euros and postage is 10 euros"),
        ("the price is fixed (15 euros)", "the price is fixed (25 euros)"),
        ("五欧元是最终的价格", "十五欧元是最终的价格"),
    ],
)
def test_a_changed_number_never_matches(written, text):
    assert look_up(written, f"First. {text}. Last.") is None


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("we will use rubber", "we will not use rubber"),
        ("we will ... use rubber", "we will not use rubber"),
        ("we really … want to use rubber", "we really don’t want to use rubber"),
        ("use rubber for the case", "we will not use rubber for the case"),
        ("use rubber for the case", "we won't\nuse rubber for the case"),
        ("the supplier says we can", "the supplier says we cannot"),
        ("the supplier says we can", "the supplier says we can't"),
        ("the supplier says we can", "the supplier says we can not"),
        ("we can ... the rubber case", "we cannot afford the rubber case"),
        ("safe for small children", "it is unsafe for small children"),
        ("safe for small children", "it is un-\nsafe for small children"),
        ("toxic when it is burnt", "it is non-toxic when it is burnt"),
        ("the supplier is notable", "the supplier is not able"),
        ("we go with rubber — Not", "we go with rubber"),
        ("使用橡胶做外壳", "我们不使用橡胶做外壳"),
    ],
)
def test_a_dropped_not_never_matches(written, text):
    assert look_up(written, f"First. {text}. Last.") is None


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("we go with the rubber", "we go with rubber"),
        ("let us eat grandma", "let us eat, grandma"),
        (" ... ".join(["we go on"] * 50), "we go on and " * 50),
        ("she will resign today", "she will re-sign today"),
        ("people drop these ... we go with rubber", "we go with rubber as people drop these"),
        ("we go with ... hard plastic", "we go with rubber. " + "Talk. " * 80 + "hard plastic"),
    ],
)
def test_nothing_else_is_forgiven(written, text):
    assert look_up(written, f"First. {text}. Last.") is None


@pytest.mark.parametrize(
    "written", ["rubber", "with rubber", "go to it", "橡胶", "...", "go ... to"]
)
def test_a_few_words_are_no_evidence(written):
    assert look_up(written, "We go to it... with rubber, 用橡胶做外壳。") is None


def test_the_whole_of_a_tiny_source_is_evidence():
    assert look_up("approved", "Approved.\n") == "Approved"
    assert look_up("Approved.", "Approved.\n") == "Approved."
    assert look_up("approved", "Not approved.\n") is None


def test_a_fair_occurrence_is_found_after_an_unfair_one():
    source = Source("a", "It was 15 euros for each unit. Now it is 5 euros for each unit.")
    [finding] = ground("- Cheap.\n> 5 euros for each unit", [source], "f1").findings
    assert finding.quotes[0].start == source.text.rindex("5 euros")


def test_a_quote_is_placed_in_the_whole_that_its_source_came_from():
    whole = "one\n" * 100 + "two\n" * 100 + "we go with rubber\n" + "three\n" * 100
    part = Source("a.pdf", whole[400:], offset=400, line=101, pages=(0, 400, 800, 900))
    sources = [Source("other", "Something else."), part]
    [quote] = ground("- Rubber.\n> We go with rubber", sources, "f1").findings[0].quotes
    assert (quote.source, quote.start, quote.line, quote.page) == ("a.pdf", 800, 201, 3)
    assert quote.before + quote.text + quote.after == whole[600 : quote.end + 200]


def test_offsets_hold_at_the_end_of_a_large_source():
    text = "The ﬁrst  café—Straße…\n" * 17_000 + "We go\nwith rubber."
    assert look_up("we go with rubber", text) == "We go\nwith rubber"


WORDS = st.sampled_from(["ﬁx", "Straße", "café", "cafe\u0301", "İş", "rubber", "a—b", "l’eau", "ǅ"])


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(WORDS, min_size=6, max_size=12), st.integers(0, 600), st.sampled_from("\n\t\xa0"))
def test_any_run_of_words_is_found_wherever_it_falls(words, padding, space):
    original = space.join(["start", *words, "end"])
    text = f"{'ﬃ' * padding}. {original}. More."
    assert look_up(" ".join(["START", *words, "end"]), text) == original


REASONS = (
    """We do **not** use rubber for the case. The unit price is 5 bn. Unsafe for small children.
The old price was 7 euros, and postage is 10 euros. You may ~~not~~ keep a dog.
[hidden: The notice is ninety days.] We go on. """
    + "Talk. " * 60
    + "So it all ends."
)


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ("we go with steel", "not in the source"),
        ("steel", "not in the source"),
        ("rubber", "too short"),
        ("...", "too short"),
        ("use rubber for the case", "cuts off a negation"),
        ("The unit price is 5", "cuts a number or its unit"),
        ("safe for small children", "cuts a word"),
        ("We ... rubber for the case", "leaves out a negation"),
        ("The old price was ... 10 euros", "leaves out a number"),
        ("We go on ... it all ends", "leaves out too much"),
        ("You may not keep a dog", "gives struck or hidden words without their marks"),
        ("The notice is ninety days", "gives struck or hidden words without their marks"),
    ],
)
def test_a_refusal_has_a_reason(written, why):
    assert look_up(written, REASONS) is None
    assert Lookup(Source("a", REASONS)).why_not(written) == why


def test_a_literal_lookup_forgives_form_but_neither_markup_nor_a_lines_end():
    source = Source("a", "We go **with** rubber. Smoker: No\nWalks five miles a day.")
    literal, usual = Lookup(source, literal=True), Lookup(source)
    assert literal.loosely("WE GO **WITH** RUBBER")
    for words in "We go with rubber", "Walks five miles a day":
        assert usual.loosely(words)
        assert literal.loosely(words) is None
