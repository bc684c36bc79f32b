"""Where a quote may start and end. `⟦` and `⟧` mark the quote in its source."""

import pytest

from merge import Source, ground


def found(marked):
    """Whether the marked words are accepted as a quote, and then at that very place."""
    start, end = marked.index("⟦"), marked.index("⟧") - 1
    text = marked.replace("⟦", "").replace("⟧", "")
    words = " ".join(text[start:end].split())
    findings = ground(f"- A claim.\n  > {words}", [Source("a", text)], "f1").findings
    for finding in findings:
        assert [(quote.start, quote.end) for quote in finding.quotes] == [(start, end)]
    return bool(findings)


@pytest.mark.parametrize(
    "marked",
    [
        "The toy is **not** ⟦safe for children⟧.",
        "The toy is not\xa0⟦safe for children⟧.",
        "The toy is not&nbsp;⟦safe for children⟧.",
        "The toy is not \u200e⟦safe for children⟧.",
        "The toy is not&nbsp; ⟦safe for children⟧.",
        "The toy is not\n~~at all times~~\n⟦safe for children⟧.",
        "The toy is _not_ ⟦safe for children⟧.",
        "The toy is not **⟦safe for children⟧**.",
        "The toy is <em>not</em> ⟦safe for children⟧.",
        f"The toy is [not](https://example.org/{'a' * 200}) ⟦safe for children⟧.",
        "The toy is not[^1] ⟦safe for children⟧.",
        "The toy is not ~~very~~ ⟦safe for children⟧.",
        'The toy is not "⟦safe for children⟧".',
        "The toy is not\r\n⟦safe for children⟧\r\nunder three.",
        "> The toy is not\n> ⟦safe for children⟧",
        "The toy is **un**⟦safe for children⟧.",
        "The toy is no longer ⟦safe for children⟧.",
        "The toy has not yet been ⟦tested on children⟧.",
        "The toy isn't a ⟦safe one for children⟧.",
        "⟦The supplier says that we can⟧ **not** do it.",
        "⟦The board found that there was⟧ no fraud.",
        "董事会没有⟦批准这项合并计划⟧。",
        "这个产品不能⟦给三岁以下儿童使用⟧。",
        "公司不可以⟦向第三方披露信息⟧。",
        "我们无法⟦按时交付这批货物⟧。",
        "这个产品**不**⟦适合三岁以下儿童⟧。",
        "董事会没\n有⟦批准这项合并计划⟧。",
        "⟦取締役会は合併を承認⟧していない。",
    ],
)
def test_a_negation_is_not_cut_off_however_it_is_written(marked):
    assert not found(marked)


@pytest.mark.parametrize(
    "rest",
    [
        *(
            " bn",
            " m",
            " k",
            "\xa0kg",
            " mg",
            " µg",
            " %",
            " per cent",
            " °C",
            " days",
            " (5) years",
        ),
        *(" euros", " EUR", " €", "€", " zł", "元", " 万", "/month", " business days"),
        *(" **bn**", "&nbsp;bn", "\nbn", "\r\n> million", " [mg](https://example.org)"),
        *("^6", "⁶", "<sup>6</sup>", " × 10⁶", " 1/2", " ½", " and a half"),
    ],
)
def test_a_number_is_not_cut_from_its_unit(rest):
    assert not found(f"So it went. ⟦The total fine was 5⟧{rest} in the end.")


@pytest.mark.parametrize(
    "marked",
    [
        "⟦The total fine was five⟧ million.",
        "⟦The total fine was five million⟧ euros.",
        "⟦The total fine was 5 bn⟧ dollars.",
        "⟦The total fine was twenty⟧ five.",
        "⟦The usual dose is 5 mg⟧/kg.",
        "⟦It lasts for five (5)⟧ years.",
        "They paid €⟦500 for the licence⟧.",
        "They paid CHF ⟦500 for the licence⟧.",
        "They paid HK⟦$500 for the licence⟧.",
        "They paid twenty ⟦five for the licence⟧.",
        "They paid 5 ⟦million for the licence⟧.",
        "It held 10^⟦6 cells in each dish⟧.",
        "It was -**⟦5 degrees at night⟧**.",
        "It held <⟦5 mg in each dose⟧.",
    ],
)
def test_no_other_part_of_an_amount_is_cut_off(marked):
    assert not found(marked)


@pytest.mark.parametrize(
    "marked",
    [
        "⟦It was signed in 2019⟧ in Paris.",
        "⟦It was signed in 2019⟧ $500 was paid.",
        "⟦The fee is now $250⟧[^1] a month.",
        "⟦The board approved the merger⟧¹ in May.",
        "It applies whether or not the ⟦agreement has ended⟧.",
        "No, ⟦we go with rubber⟧ not steel.",
        "You may ~~not~~ ⟦keep a dog in the flat⟧.",
        "| No | ⟦the tenant keeps a dog⟧ | 5 | 100 |",
        "这个产品非常⟦适合三岁以下儿童⟧。",
        '{"text": "It is late.\\n⟦The parcel was lost⟧."}',
    ],
)
def test_a_cut_that_changes_nothing_is_fair(marked):
    assert found(marked)


@pytest.mark.parametrize(
    "marked",
    [
        "Smoker: No\n⟦Walks five miles a day⟧\nAge: 45",
        "Smoker: No\r\n⟦Walks five miles a day⟧\r\nAge: 45",
        "Allergies: none\n⟦blood pressure is normal⟧",
        "Defects found none\n⟦Delivery arrived on time⟧",
        "Is the tenant allowed to keep a dog in the flat? No\n⟦Rent is due on Mondays⟧",
        "No\n⟦Delivery arrived on time⟧",
        "The answer was no\n⟦Payment is due in May.⟧",
        "We have to do it whether we like it or not\n⟦The board has decided⟧",
        "Designer: it may work or it may not\n⟦Manager: we go with rubber⟧",
        "# Yes or no\n⟦rubber is the cheapest⟧",
        "smoker: maybe not\n⟦notes: walks every day⟧",
        "7,Alice,no\n⟦8,Bob,walks every day⟧",
        "是否吸烟：无\n⟦每天步行五公里以上⟧",
        "⟦Alice,Paris,delivered,5⟧\n100,Rome,late,7",
        "⟦2024,10,15,1200,7⟧\n100,2,3,4,5",
        "Alice,Paris,5\n⟦100,Rome,late again,7⟧",
        "⟦Alice,Paris,delivered,5⟧\nkg,Rome,late,7",
        "⟦Our office is in room 12⟧\n101 Main Street",
        "⟦Total units in stock 5⟧\nDays open 200",
        "⟦Tell us if you can⟧\nNever share your PIN.",
    ],
)
def test_a_whole_line_does_not_belong_to_its_neighbours(marked):
    assert found(marked)


@pytest.mark.parametrize(
    "marked",
    [
        "Each of the parties agrees that there shall be no\n⟦Confidential Information in the file⟧",
        "That is all that the parties have agreed to. No\n⟦Party may assign this agreement.⟧",
        "THE SELLER SHALL NOT\n⟦BE LIABLE FOR ANY LOSS⟧",
        "The result of the second scan was as follows: no\n⟦evidence of disease was found.⟧",
        "It is not\n⟦European law that applies.⟧",
        "The term does not\n⟦include: any public information⟧",
        "⟦The fine that the court imposed was 5⟧\n000 euros.",
    ],
)
def test_a_wrapped_line_does(marked):
    assert not found(marked)


@pytest.mark.parametrize(
    "marked",
    [
        "Title: Plan\n⟦Status: Final⟧\nOwner: Ann",
        "Title: Plan\n- ⟦Status: Final⟧\nOwner: Ann",
        "Minutes\n## ⟦Approved⟧\nMore follows.",
        "Steps\n2.1. ⟦Sign it⟧\nMore follows.",
        "My card is new\n⟦I lost my card⟧\nWhere is it?",
        "id: 7\ntext: ⟦I lost my card⟧\nchannel: app",
        "id,text,channel\n7,⟦I lost my card⟧,app",
        '{"id": 7, "text": "⟦I lost my card⟧", "channel": "app"}',
        "| 7 | ⟦Card lost⟧ | app |",
        "We tried again. ⟦It failed.⟧ So we stopped.",
        "A lot of it. " * 300 + "\n⟦lot⟧\nThe end.",
    ],
    ids=lambda marked: marked[-50:],
)
def test_a_whole_line_record_or_sentence_is_never_too_short(marked):
    assert found(marked)


@pytest.mark.parametrize(
    "marked",
    [
        "Title: Plan\nStatus: ⟦Final⟧\nOwner: Ann",
        "⟦I lost my⟧ card",
        "Then ⟦I lost my card⟧ again.",
        "The toy is not\n⟦safe.⟧",
        "☐ ⟦Smoker⟧\n☒ Driver",
        "It ends.\n⟦7.⟧ Notice is due.",
        "Above\n⟦---⟧\nBelow",
    ],
)
def test_a_few_words_of_one_still_are(marked):
    assert not found(marked)
