import pytest

from tests.documents.samples import extract, place

FONTS = r"{\fonttbl{\f0 Arial;}{\f1\fcharset204 A;}{\f2\fcharset128 B;}{\f3\fcharset2 Symbol;}}"
COLOURS = r"{\colortbl;\red255\green255\blue255;\red0\green0\blue0;}"
FORM = r"{\field{\*\fldinst FORMFIELD{\*\formfield{%s}}}{\fldrslt}}"


def read(body):
    return extract("a.doc", rf"{{\rtf1\ansi\ansicpg1252{FONTS}{{\info{{\title No}}}}{body}}}")


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        (r"may \strike not \strike0 keep {\striked1 900}750", "may ~~not~~ keep ~~900~~750"),
        (r"10{\super 6} CO\sub 2\nosupersub , {\v old }new", "10⁶ CO₂, [hidden: old] new"),
        (COLOURS + r"a {\cf1 b} {\cf1\chcbpat2 c} {\highlight2 d}", "a [hidden: b] c [hidden: d]"),
        (COLOURS + r"\cbpat2\cf1 a {\fs2 b}", "a [hidden: b]"),
        (r"{\deleted ten}{\revised nine}", "nine"),
        (r"M\'e4rz {\f1\'c4\'e0} {\f2\'93\'fa\'96\{} 5 {\f3 m}g", "März Да 日本 5 µg"),
        (r"\u8364?5 \uc2\u26085\'93\'fa!\uc0\u-10179\u-8704", "€5 日!😀"),
        (r"a\emdash b\~\{c\}\line d{\*\unknown e}", "a—b\xa0{c}\nd"),
        (
            r'{\field{\*\fldinst HYPERLINK "https://example.org"}{\fldrslt a}}',
            "[a](https://example.org)",
        ),
        (
            FORM % r"\fftype1\ffres25\ffdefres0" + "Yes " + FORM % r"\fftype1\ffres1" + "No",
            "☐ Yes ☒ No",
        ),
        (FORM % r"\fftype2\ffres1{\*\ffl Bronze}{\*\ffl Silver}", "Silver"),
        (r"{\mmath{\*\moMath{\mf{\mfPr{\mctrlPr\b}}{\mnum{\mr 1}}{\mden{\mr 4}}}}}", "1/4"),
        (r"{\listtext 4.2\tab}\ilvl1 a\par\pard{\pntext\f3\'b7\tab}b", "  4.2 a\n\n- b"),
        (r"a{\pict\pngblip\bin3 }}}}b", "a[picture]b"),
        (r"{\shp{\*\shpinst{\shptxt Boxed\par}}{\shprslt Boxed}}a", "a\n\nBoxed"),
    ],
)
def test_text_says_what_it_shows(body, shown):
    assert read(body).text == shown


def test_merged_and_nested_cells_keep_their_columns():
    body = r"""\trowd\cellx1000\cellx3000\intbl Depot\cell 2024\cell\row
    \trowd\clvmgf\cellx1000\cellx2000\cellx3000\intbl North\cell 1\cell 2\cell\row
    \trowd\clvmrg\cellx1000\cellx2000\cellx3000\intbl\cell\cell\itap2 x\nestcell y\nestcell
{\*\nesttableprops\trowd\cellx10\cellx900\nestrow}{\nonesttables\par}\itap1\cell\row\pard After"""
    assert read(body).text.split("\n") == [
        *("| Depot | 2024 |", "| North | 1 | 2 |", "| North |  | \\| x \\| y \\| |", "", "After")
    ]


def test_notes_margins_and_headings_have_their_places():
    found = read(
        r"{\stylesheet{\s1 heading 1;}}{\header Top\par}\s1 Fees\par"
        r"\pard $250{\super\chftn{\footnote\pard\plain{\super\chftn} Net.}} a year"
    )
    assert found.text.split("\n\n") == ["Top", "# Fees", "$250[^1] a year", "[^1]: Net."]
    assert [place(found, words) for words in ("Top", "year", "Net")] == [
        *("header", 'heading "Fees"', "footnote 1")
    ]


def test_a_file_that_is_cut_short_says_so():
    found = extract("a.rtf", r"{\rtf1 Some words {\b and")
    assert (found.text, found.gaps[0][0]) == ("Some words and", "the end")


def test_a_stretch_that_was_overwritten_is_named():
    assert [what for what, _ in read("may " + "\0" * 512 + "keep").gaps] == ["a stretch of it"]
