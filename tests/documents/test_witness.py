"""Our text against LibreOffice: what it prints of a document, and how it saves one."""

import re
import subprocess
import unicodedata
from collections import Counter

import pytest

from tests.documents import ordinary
from tests.documents.samples import extract

pytestmark = pytest.mark.service

FORMATS = {
    "lease.docx": (ordinary.lease, ["odt", "fodt", "rtf", "doc", "html", "epub", "pdf"]),
    "prices.xlsx": (ordinary.prices, ["ods", "xls", "pdf"]),
    "talk.pptx": (ordinary.talk, ["odp", "ppt", "pdf"]),
}
LOOKS = {
    "memo.docx": (ordinary.memo, ["odt", "rtf", "doc", "pdf"]),
    "ledger.xlsx": (ordinary.ledger, ["ods", "xls"]),
    "draft.pptx": (ordinary.draft, ["odp", "ppt"]),
}
# What is not on the printed page.
UNPRINTED = re.compile(
    r"\[hidden: [^]]*\]|\[picture[^]]*\]|\]\(\S*\)|\[\^c\d\]:.*|\[\^c\d\]|^## S.*\(hidden\)(?s:.*)"
    r"|^(?:## S|Comment|Speaker notes).*",
    re.M,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("witness")
    for name, (make, targets) in (FORMATS | LOOKS).items():
        (made / name).write_bytes(make())
        for target in targets:
            ordinary.convert(made, target, made / name)
    return made


def read(path):
    return extract(path.name, path.read_bytes()).text


def words(text):
    return Counter(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).replace("~~", "")))


@pytest.mark.parametrize("name", FORMATS)
def test_we_read_the_words_and_numbers_that_are_printed(folder, name):
    command = ["pdftotext", "-layout", (folder / name).with_suffix(".pdf"), "-"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    seen, ours = (
        words(printed.replace("\uf06d", "µ")),
        words(UNPRINTED.sub("", read(folder / name))),
    )
    # We repeat a merged cell in each of its rows, and a page's header only once.
    assert ours - seen == {"North": 1}
    assert set(seen - ours) <= {"Flat", "7", "Mill", "Lane"}


@pytest.mark.parametrize(
    ("name", "lost_in_saving"),
    [
        ("lease.odt", []),
        ("lease.fodt", []),
        ("lease.rtf", ["Smoker"]),
        ("lease.doc", ["[picture"]),
        ("lease.html", ["[picture", "Each heir", "Cover", "  "]),
        (
            "lease.epub",
            ["[picture", "Each heir", "Cover", "Smoker", "Flat", "#", "-", " ", "4", "5"],
        ),
        ("lease.pdf", ["[picture", "Notice", "Prices", "#", "-", " "]),
    ],
)
def test_a_text_says_the_same_however_it_is_saved(folder, name, lost_in_saving):
    wanted = [line for line in ordinary.LEASE[:-2] if not line.startswith(tuple(lost_in_saving))]
    assert [line for line in read(folder / name).split("\n") if line in wanted][
        : len(wanted) + 1
    ] in (
        wanted,
        [*wanted[:-4], wanted[0], *wanted[-4:]],
    )


@pytest.mark.parametrize("name", ["prices.ods", "prices.xls"])
def test_a_workbook_says_the_same_however_it_is_saved(folder, name):
    assert read(folder / name) == ordinary.PRICES


def test_a_deck_says_the_same_however_it_is_saved(folder):
    assert read(folder / "talk.odp") == ordinary.TALK
    assert read(folder / "talk.ppt") == ordinary.TALK.replace("~~", "")  # which it cannot store
    assert read(folder / "talk.pdf").split("\n")[-3:] == ordinary.TALK.split("\n")[-3:]


@pytest.mark.parametrize("suffix", ["docx", "odt", "rtf", "doc", "pdf"])
def test_words_that_colour_or_size_hides_are_marked_however_it_is_saved(folder, suffix):
    assert list(filter(None, read(folder / f"memo.{suffix}").split("\n"))) == [
        *("White [hidden: one]", "Tiny [hidden: two]", "Black [hidden: three]", "Banner four")
    ]


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "xls"])
def test_a_sheets_colours_header_and_rules_count_however_it_is_saved(folder, suffix):
    found = extract(f"a.{suffix}", (folder / f"ledger.{suffix}").read_bytes())
    assert list(filter(None, found.text.split("\n")))[1:4] == [
        *("| -7 | [hidden: 1] | 2 | [hidden: 3] |", "All amounts in thousands", "## Sheet: Bold")
    ]
    assert [what for what, _ in found.gaps] == ["sheet Done, conditional formats"]


@pytest.mark.parametrize("suffix", ["pptx", "odp", "ppt"])
def test_a_decks_master_and_margin_are_read_however_it_is_saved(folder, suffix):
    assert read(folder / f"draft.{suffix}").split("\n") == [
        *("## Slide 1", "Sales rose", "[hidden: Or fell]", "Draft figures")
    ]
