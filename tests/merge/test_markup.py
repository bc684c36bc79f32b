"""Quotes are matched with what a reader sees, and are still slices of the source as it is."""

import html
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from merge import Source, ground


def look_up(words, text):
    findings = ground(f"- A claim.\n  > {words}", [Source("a.md", text)], "f1").findings
    for quote in (quote for finding in findings for quote in finding.quotes):
        assert text[quote.start : quote.end] == quote.text
        return quote.text
    return None


@pytest.mark.parametrize(
    ("written", "original"),
    [
        ("The cap is five million euros", "The cap is **five million** euros"),
        ("The cap is five million", "__The cap__ is ***five*** `million`"),
        ("See the price list today", "See [the price list](https://a.org/p_(1) 'Prices') today"),
        ("See the price list", "See [the *price* list][2]"),
        ("See https://a.org/p_1 today", "See <https://a.org/p_1> today"),
        ("The chart shows growth", "![The chart](chart.png) shows growth"),
        ("We ship on the first of May", "We ship on the\n> first of\r\n> > May"),
        ("We manufacture the case", "We manu-\n> facture the case"),
        ("The cap - five million", "The **cap**\n> - five million"),
        ("It holds if p > 0.05", "It *holds* if p\n> 0.05"),
        ("Bring these: a hat a coat", "Bring these:\n\n- a hat\n  * a coat"),
        ("Terms The cap is five", "Terms\n=====\n\n## The cap is five"),
        ("Leaves Ash, Elm 50", "Leaves | Ash, Elm |   50"),
        ("Leaves | Ash, Elm | 50", "**Leaves** | Ash, Elm | 50"),
        ("Food Calories Leaves 50", "Food | Calories |\n|---|--:|\n| Leaves | 50"),
        ("Tom & Jo's café is shut", "Tom &amp; Jo&#39;s caf&eacute; is&nbsp;shut"),
        ("We met at the café", "We met at the caf&eacute;"),
        ("The cap is five million", '<b>The cap</b> is<br/><a href="/x">five</a> million'),
        ("It emits 10⁶ t of CO2", "It emits 10<sup>6</sup> t of CO<sub>2</sub>"),
        ("The fee is $250 a month", "The fee is \\$250[^1] a month"),
        ("They agreed. It was signed", "They agreed.¹ It was signed"),
        ("The cap is five million", "The\u202fcap\u1680is\u2003five \u2066million"),
        ("-5 degrees at night", "-**5** degrees at night"),
        ("这个产品不适合儿童", "这个产品**不**适合儿童"),
        ("The cap is _five_ `million`", "The cap is five million"),
        ("The cap is [five](https://a.org) <i>million</i>", "The cap is **five** million"),
        ("## The cap is five million", "The cap is five million"),
    ],
)
def test_markup_is_forgiven_in_the_source_and_in_the_quote(written, original):
    assert look_up(written, f"So it was.\n\n{original}\n\nAnd so on.") == original


def test_a_short_line_is_found_without_its_markup():
    assert look_up("Status: Final", "# Plan\n> - **Status:** Final\nMore.") == "**Status:** Final"


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("The board did ... approve the merger", "The board did _not_ approve the merger"),
        ("The board did approve the merger", "The board did [not](a.html) approve the merger"),
        ("The fine was 5 ... in the end", "The fine was **5** bn in the end"),
        ("The area is 23 metres", "The area is 2*3 metres"),
        ("The area is 23 metres", "The area is 2\\*3 metres"),
        ("The area is 2 3 metres", "The area is 2 * 3 metres"),
        ("The change was 5 3 today", "The change was 5 - 3 today"),
        ("It holds if p 0.05", "It holds if p > 0.05"),
        ("-5 degrees at night", "- 5 **degrees** at night"),
        ("The totals are 56 in all", "The totals are | 5|6 | in all"),
        ("Call the username function", "Call the user_name function"),
        ("Signed by for the buyer", "Signed by <Company name> for the buyer"),
        ("The buyer shall pay the fee", "The buyer [shall][shall not] pay the fee"),
        ("The limit is 106 cells", "The limit is 10⁶ cells"),
        ("The limit is 10 cells", "The limit is 10⁶ cells"),
        ("The limit is 106 cells", "The limit is 10^6 cells"),
        ("The limit is 106 cells", "The limit is 10<sup>6</sup> cells"),
        ("The limit is 10 cells", "The limit is 10<sup>6</sup> cells"),
        ("The room is 5 metres in all", "The room is 5 metres² in all"),
        ("The fee is $2501 a month", "The fee is $250¹ a month"),
        ("The fee is $2501 a month", "The fee is $250[^1] a month"),
    ],
)
def test_what_a_reader_sees_is_not_markup(written, text):
    assert look_up(written, f"First.\n{text}. Last.") is None


MARKS = pytest.mark.parametrize("marks", ["~~{}~~", "[hidden: {}]", "<del>{}</del>"])


@MARKS
def test_struck_or_hidden_words_are_quoted_with_their_marks_or_left_out(marks):
    text = f"You may {marks.format('not')} keep a **dog** for {marks.format(900)}750 euros."
    assert look_up(text, text) == text
    assert look_up(text.replace("**", ""), text) == text
    assert look_up("You may keep a dog for 750 euros.", text) == text
    assert look_up("You may not keep a dog", text) is None
    assert look_up("keep a dog for 900 euros", text) is None
    assert look_up("keep a dog for 900750 euros", text) is None


@MARKS
@pytest.mark.parametrize(
    "written",
    [
        "The rent is due monthly.",
        "the RENT is due monthly",
        "Terms follow. ... rent is due monthly",
        "Terms follow. Read on. The rent is due monthly.",
        "Dogs stay out.",
    ],
)
def test_they_are_not_quoted_from_between_their_marks(marks, written):
    aside = marks.format("Read on. The rent is due monthly.\nDogs stay out.\nSee [a] too.")
    assert look_up(written, f"Terms follow. {aside} That is all.") is None


@pytest.mark.parametrize(
    "text",
    ["Read on. The rent is due monthly.~~ So it is.", "So. ~~Read on. The rent is due monthly."],
)
def test_nor_where_a_part_has_only_one_of_the_marks(text):
    assert look_up("The rent is due monthly.", text) is None


def test_a_number_keeps_its_unit_inside_the_marks_too():
    assert look_up("[hidden: The fine was 5", "So. [hidden: The fine was 5 bn]") is None


@pytest.mark.parametrize(
    "around", ["~~~\n{}\n~~~", "~~~~~~ {} ~~~~~~", "~~ {} ~~", "~~a~~ {} ~~b~~"]
)
def test_other_tildes_strike_nothing(around):
    assert look_up("The rent is due.", around.format("The rent is due.")) == "The rent is due."


INLINE = ["**{}**", "*{}*", "_{}_", "__{}__", "`{}`", "<b>{}</b>"]
INLINE += ["[{}](https://example.org/a_b?c=1)", '<a href="/x">{}</a>']
SPACES = [" "] * 6 + ["  ", "\xa0", "\u202f", "\u2009", "&nbsp;"]
BLOCKS = [("", ""), ("> ", "> "), ("> > ", "> > "), ("- ", "  "), ("> * ", ">   "), ("1. ", "   ")]
NEIGHBOURS = ["", "Smoker: No\n", "Defects: none\n", "So it went.\n\n", "# Notes\n"]

SUBJECTS = ["The board", "Tom & Jo's firm", "Our café"]
NEGATIONS = ["did not", "will never", "cannot", "won't", "will no longer"]
AMOUNTS = ["5", "250", "1,200", "3.5", "forty"]
UNITS = ["bn", "m", "k", "%", "kg", "mg", "euros", "USD", "€", "million", "days"]

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
RANDOM = st.randoms(use_true_random=True)  # seeded all the same, and far quicker to draw from


def marked_up(sentence, random, marks=INLINE):
    escape = random.choice([str, html.escape])
    marks = marks + ["{}"] * random.choice([0, 30, 1000])  # on every word, some, or hardly any
    return [random.choice(marks).format(escape(word)) for word in sentence.split()]


def written_down(sentence, random):
    """The sentence among others, marked up, oddly spaced and wrapped."""
    first, *rest = marked_up(sentence, random, [*INLINE, "~~gone~~ {}"])
    spaces = random.choice([SPACES, " "])
    opening, indent = random.choice(BLOCKS)
    lines = textwrap.wrap(
        first + "".join(random.choice(spaces) + word for word in rest),
        random.randint(32, 200),
        initial_indent=opening,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    text = random.choice(NEIGHBOURS) + "\n".join(lines) + "\n100 more follow."
    return text.replace("\n", random.choice(["\n", "\r\n"]))


@seeded
@given(RANDOM)
def test_a_whole_sentence_is_accepted_however_it_is_written(random):
    who, negation, amount, unit = map(random.choice, (SUBJECTS, NEGATIONS, AMOUNTS, UNITS))
    sentence = f"{who} {negation} approve a total of {amount} {unit} for the merger."
    text = written_down(sentence, random)
    assert look_up(sentence, text)
    assert look_up(" ".join(marked_up(sentence, random)), text)


@seeded
@given(RANDOM, st.sampled_from(["Status: Final", "I lost my card", "Approved", "Total 5"]))
def test_so_is_a_short_line(random, line):
    assert look_up(line, written_down(line, random))


@seeded
@given(RANDOM)
def test_it_is_refused_without_its_negation_or_its_unit(random):
    who, negation, amount, unit = map(random.choice, (SUBJECTS, NEGATIONS, AMOUNTS, UNITS))
    rest = f"approve a total of {amount}"
    text = written_down(f"{who} {negation} {rest} {unit} for the merger.", random)
    assert look_up(f"{rest} {unit} for the merger.", text) is None
    assert look_up(f"{who} ... {rest} {unit} for the merger.", text) is None
    assert look_up(f"{who} {negation} {rest}", text) is None
    assert look_up(f"{who} {negation} {rest} ... for the merger.", text) is None


BITS = [
    "*",
    "_",
    "`",
    "[",
    "]",
    "](a.b)",
    "<b>",
    "<sup>",
    "</sup>",
    "&amp;",
    "&fjlig;",
    "&",
    "\\",
    "n",
]
BITS += ["~~", "[hidden: ", "\n", "> ", "- ", "|", "\0", "¹", "5", " ", "word", "...", "\r"]


@settings(seeded, max_examples=200)
@given(*[st.lists(st.sampled_from(BITS), max_size=12).map("".join)] * 2)
def test_whatever_is_around_it_a_quote_is_found_in_its_place_or_not_at_all(before, after):
    quote = look_up("We go with rubber.", f"{before}\n\nWe go **with** rubber.\n\n{after}")
    assert quote == "We go **with** rubber." or re.search(r"~~|\[hidden", before)
