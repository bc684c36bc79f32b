from decimal import Decimal

import pytest

from fanout.rows.conditions import Condition, number_of

EMPTY = [None, "", "  ", [], [""]]


@pytest.mark.parametrize(
    ("text", "matching", "others"),
    [
        ("n>=20", [20, "20", " 100 ", 20.5, "$1,200", [3, 30]], [9, "9", "many", True, [3]]),
        ("n < -1.5", [-2, "−2"], [-1.5, 0]),
        ("n=7", [7, 7.0, "007", "7.00"], [70, "seven"]),
        ('n="007"', ["007"], [7, "7"]),
        ("n!=7", [8, "seven"], [7, "7.0"]),
        ("n=0", [0, "0"], [False]),
        ("n=0.1", [0.1, Decimal("0.10")], [0.11]),
        ("n=9007199254740993", ["9007199254740993"], ["9007199254740992"]),
        ("rate>=5%", ["5%", "12.5 %"], ["4%", 7]),
        ("ok=true", [True, "yes", "TRUE"], [False, "no", "unsure", 1]),
        ("ok=No", [False, "false", "no"], [True, "unsure"]),
        ("ok!=no", [True, "unsure"], [False, "No"]),
        ("day<=2024-03-31", ["2023-12-01", "2024-03-31T12:00:00"], ["2024-04-01", "01/02/2024"]),
        ("day=2024-03", ["2024-03-09"], ["2024-04-09"]),
        ("day>=2024-03-31 00:00", ["2024-03-31", "2024-03-31T09:00:00"], ["2024-03-30T23:00"]),
        ("at>09:30", ["10:00:00"], ["09:00:00", "2024-03-31"]),
        ("tags=late", [["late", "rude"], "late"], [["rude"], "later", "Late"]),
        ("tags!=late", [["rude"]], [["late", "rude"]]),
        ("the city == São Paulo", ["Sa\u0303o\xa0Paulo "], ["Sao Paulo"]),
        ("topic=cats and dogs", ["cats and dogs"], ["cats"]),
        ("url=/a?b=c", ["/a?b=c"], ["/a"]),
        ("age= <18", ["<18"], [3]),
        ("grade<C", ["A", "B"], ["C", "3"]),
        ("n!=", [0, False, "x", ["x"]], []),
    ],
)
def test_a_cell_is_compared_as_the_value_asks(text, matching, others):
    condition = Condition.parse(text)
    assert [cell for cell in [*matching, *others, *EMPTY] if condition.holds(cell)] == matching
    assert Condition.parse(str(condition)) == condition


def test_an_empty_cell_matches_only_an_empty_value():
    condition = Condition.parse("note=")
    assert all(map(condition.holds, EMPTY))
    assert not any(map(condition.holds, [0, False, "x", ["x"]]))


@pytest.mark.parametrize(
    ("text", "column", "shown"),
    [
        (" animals >= 20 ", "animals", "animals>=20"),
        ("due date<>x", "due date", "due date!=x"),
        ("'age>65'=yes", "age>65", '"age>65"=yes'),
    ],
)
def test_a_condition_knows_its_column(text, column, shown):
    condition = Condition.parse(text)
    assert (condition.column, str(condition)) == (column, shown)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("animals", "animals>=20"),
        ("=20", "write a column"),
        ("n=>20", "has the sign =>"),
        ("n>", "nothing to compare with"),
        ("a=1 and b=2", "more than one condition"),
        ("5<n<9", "more than one condition"),
        ("n>1,000", "like 1234.5"),
        ("day>01/02/2024", "like 2024-03-31"),
    ],
)
def test_a_mistake_is_refused_with_the_way_out(text, advice):
    with pytest.raises(ValueError, match=advice):
        Condition.parse(text)


@pytest.mark.parametrize(
    ("text", "fit", "unfit"),
    [
        ("n>5", [1, "9", [1, 2], *EMPTY], ["many", "1,234", True, "2024-01-01", [1, "x"]]),
        ("day>2024-01-01", ["2023-01-01", None], ["31/01/2024", 45000]),
        ("n>five", ["six"], [6, "6"]),
        ("n=5", ["many"], []),
    ],
)
def test_a_cell_that_cannot_be_ordered_can_be_told(text, fit, unfit):
    assert list(filter(Condition.parse(text).comparable, [*fit, *unfit])) == fit


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        (0.1, "0.1"),
        ("1e3", "1000"),
        ("1.234", "1.234"),
        ("1,234.50", "1234.5"),
        ("1,234,567", "1234567"),
        ("12,34,567", "1234567"),
        ("1.234,5 €", "1234.5"),
        ("1\u202f234", "1234"),
        ("1'234.5", "1234.5"),
        ("１２．５", "12.5"),
        ("12,5", "12.5"),
        ("0,125", "0.125"),
        ("-$ 1,234", "-1234"),
    ],
)
def test_a_number_is_read_however_it_is_written(cell, number):
    assert number_of(cell) == Decimal(number)


@pytest.mark.parametrize(
    "cell",
    [None, True, [1], float("nan"), "", "nan", "inf", "1_0", "1,234", "1,2,3", "1 2", "7%", "--1"],
)
def test_what_is_no_number_or_could_be_two_is_none(cell):
    assert number_of(cell) is None
