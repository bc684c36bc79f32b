import pytest

from fanout.documents.markup import figures, numerals

ACCOUNTS = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (500, "[$HK$-C04]#,##0.00", "HK$500"),
        (500, "#,##0.00\\ [$zł-415]", "500 zł"),
        (500, "#,##0 CHF", "500 CHF"),
        (500, "[$-409]General", "500"),
        (2.5, 'General" m²"', "2.5 m²"),
        (1234.5678, "#,##0.00", "1234.5678"),
        (1234567, "#\\ ###\\ ##0", "1234567"),
        (1234567, '#,##0,"k"', "1234.567k"),
        (0.07, "0%", "7%"),
        (7, '0"%"', "7%"),
        (1234.5, ACCOUNTS, "$ 1234.5"),
        (-1234.5, ACCOUNTS, "-$ 1234.5"),
        (0, ACCOUNTS, "$ 0"),
        (-5, "0;[Red]0", "-5"),
        (-5, '"€"0', "-€5"),
        (-5, '0" t-km (est.)";-0" t-km (est.)"', "-5 t-km (est.)"),
        (-0.05, "▲0%;▼0%", "▼5%"),
        (0, '0;-0;"-"', "0"),
        (0, '"Yes";"Yes";"No"', "No"),
        (5, ";;;", "[hidden: 5]"),
        (2500, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "2.5K"),
        (501, "00000", "00501"),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        (2.25, '# ?/? "in"', "2.25 in"),
        (2.25, "# ?/8", "2.25"),
        (12345.0, "0.00E+00", "12345"),
        (45355, "mm/dd/yy;@", "2024-03-04"),
        (45355.5, "d.m.yyyy h:mm AM/PM", "2024-03-04 12:00:00"),
        (45355, "mmm-yy", "2024-03"),
        (45355, "dddd", "Monday"),
        (45355, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2024-03-04"),
        (1, "yyyy-mm-dd", "1900-01-01"),
        (-1, "yyyy-mm-dd", "-1"),
        (0.75, "h:mm", "18:00:00"),
        (1.5, "[h]:mm", "36:00:00"),
        (1.5, "[h]", "36:00:00"),
        (61.5 / 86400, "mm:ss.0", "00:01:01.5"),
    ],
)
def test_a_number_has_the_meaning_that_its_format_gives_it(value, code, shown):
    assert figures.number(value, code) == shown


def test_dates_can_count_from_1904():
    assert figures.number(43893, "d mmm yyyy", from_1904=True) == "2024-03-04"


@pytest.mark.parametrize(
    ("code", "shown"),
    [('@" Ltd"', "A Ltd"), ("0.00", "A"), (ACCOUNTS, "A"), (";;;", "[hidden: A]")],
)
def test_a_text_has_a_format_too(code, shown):
    assert figures.text("A", code) == shown


@pytest.mark.parametrize(
    ("number", "style", "shown"),
    [
        (28, "lowerLetter", "bb"),
        (14, "upperRoman", "XIV"),
        (112, "ordinal", "112th"),
        (21, "cardinalText", "Twenty-one"),
        (20, "ordinalText", "Twentieth"),
        (12, "chineseCounting", "十二"),
        (3, "russianLower", "в"),
        (3, "unheard of", "3"),
    ],
)
def test_list_numbers_are_spelled_as_printed(number, style, shown):
    assert numerals.spell(number, style) == shown
