"""Archives, e-books and notebooks, and what damage to any format costs."""

import json
import random

import pytest

from fanout.documents import File, limits
from fanout.documents.extracts import Unreadable
from tests.documents import ordinary
from tests.documents.samples import compound, extract, extracts, pdf, place, read_now, zipped

NOTEBOOK = json.dumps(
    {
        "cells": [
            {
                "cell_type": "markdown",
                "source": ["Sales ", f"![](data:image/png;base64,{'A' * 99})"],
            },
            {
                "cell_type": "code",
                "source": "plot(sales)",
                "outputs": [
                    {"output_type": "stream", "text": ["10%\r", "100%\n"]},
                    {"data": {"image/png": "iVBORw0KGg", "text/plain": "<Figure>"}},
                    {"data": {"text/html": "<table><tr><td>a<td>1</table>", "text/plain": "a 1"}},
                    {"ename": "KeyError", "evalue": "\x1b[31mx", "traceback": ["long"]},
                ],
            },
        ]
    }
)


def book(**more):
    items = "".join(f'<item id="{n}" href="{n}%20.xhtml"/>' for n in "abc")
    spine = "".join(f'<itemref idref="{n}"/>' for n in "bac")
    return zipped(
        {
            "META-INF/container.xml": '<c><rootfiles><rootfile full-path="O/b"/></rootfiles></c>',
            "O/b": f"""<p><metadata><title>Tales</title></metadata><manifest>{items}
            <item id="n" href="n.xhtml" properties="nav"/></manifest><spine>{spine}</spine></p>""",
            "O/n.xhtml": '<html><nav><a href="b%20.xhtml#top">The Dog</a></nav></html>',
            "O/b .xhtml": '<title/><link rel="stylesheet" href="s.css"/><p>10<i class="u">6</i>',
            "O/a .xhtml": "<html><title>Tales</title><p>It goes on.",
            "O/s.css": ".u { vertical-align: super }",
            **more,
        }
    )


def test_a_notebook_is_read_by_its_cells_without_its_pictures():
    found = extract("a.ipynb", NOTEBOOK)
    assert found.text.split("\n\n") == [
        *("Sales ![](data:image/png,omitted)", "```\nplot(sales)\n```"),
        "Output:\n100%\n[picture]\n| a | 1 |\nKeyError: x",
    ]
    assert [place(found, words) for words in ("plot", "100%")] == ["cell 2", "output of cell 2"]


def test_a_notebooks_output_in_another_form_is_read_or_leaves_a_trace():
    outputs = [{"data": {"application/json": {"total": 5}}}, {"data": {"application/pdf": "JVBE"}}]
    cells = [{"cell_type": "code", "source": "", "outputs": outputs}]
    found = extract("a.ipynb", json.dumps({"cells": cells}))
    assert found.text == 'Output:\n{"total": 5}\n[picture]'


def test_a_book_is_read_in_the_order_of_its_spine():
    found = extract("a.epub", book())
    assert found.text.split("\n\n") == ["Tales", "10⁶", "It goes on."]
    assert place(found, "goes on") == 'chapter "The Dog"'
    assert [what for what, _ in found.gaps] == ['chapter "The Dog"']


def test_a_locked_book_is_refused():
    locks = {"META-INF/encryption.xml": '<e><CipherReference URI="O/a%20.xhtml"/></e>'}
    with pytest.raises(Unreadable, match="copy protection"):
        extract("a.epub", book(**locks))


def test_each_file_in_an_archive_is_a_document_and_the_unreadable_are_named():
    members = {
        "b/lease.pdf": pdf([(50, 700, "words")]),
        "b/": "",
        "a.zip": zipped({"../é.txt": "inner"}),
        "c.docx": b"PK\x03\x04 cut short",
        "__MACOSX/._a.zip": b"\0\5",
    }
    inner, lease, damaged = extracts("a.zip", zipped(members))
    assert [(e.suffix, e.text) for e in (inner, lease)] == [
        *(("/a.zip/../é.txt", "inner"), ("/b/lease.pdf", "words"))
    ]
    assert damaged.suffix == "/c.docx" and damaged.problem.startswith("damaged")


def test_a_member_that_fails_its_checksum_costs_only_itself():
    data = zipped({"a.txt": "kept", "b.txt": "spoilt words"})
    at = data.index(b"b.txt") + 8
    kept, spoilt = extracts("a.zip", data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    assert (kept.text, spoilt.suffix, spoilt.problem[:7]) == ("kept", "/b.txt", "damaged")


def test_archives_within_archives_share_the_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", limits.MB)
    half = zipped({"a.txt": "x" * 600_000})
    _, second = extracts("a.zip", zipped({"1.zip": half, "2.zip": half}))
    assert second.problem.startswith("unpacks to more than 1 MB")
    deep = b"words"
    for name in ["a.txt", *["a.zip"] * limits.MAX_ATTACHMENT_DEPTH]:
        deep = zipped({name: deep})
    assert extract("a.zip", deep).problem.startswith("nested more than")
    monkeypatch.setattr(limits, "MAX_TASKS", 1)
    with pytest.raises(Unreadable, match="more than 1 files"):
        extract("a.zip", zipped({"a.txt": "a", "b.txt": "b"}))


def test_a_users_reader_reads_within_an_archive_under_a_key_of_its_own():
    files, readers = [File("a.zip", None, zipped({"b.xyz": "x"}))], {"xyz": lambda path: path.name}
    (first,), (second,) = (read_now(files, readers=readers) for _ in range(2))
    assert first.extracts[0].text == "b.xyz"
    assert first.digest != second.digest


def test_a_damaged_file_of_each_format_is_named_and_costs_only_itself():
    message = compound({"__properties_version1.0": bytes(32)})
    damaged = {
        "a.rtf": b"{\\rtf1{\\fonttbl",
        "a.odt": zipped({"mimetype": "", "content.xml": "<document><bo"}),
        "a.ods": zipped({"mimetype": ""}),
        "a.epub": book()[:400],
        "a.xls": compound({"Workbook": b"\x09\x08\x10\0"}),
        "a.msg": message[:600],
        "a.doc": message[:100],
        "a.mbox": b"no mail here",
        "a.ipynb": NOTEBOOK[:99].encode(),
        "a.zip": zipped({"a.txt": "words"})[:50],
    }
    files = [File(name, None, data) for name, data in {**damaged, "z.epub": book()}.items()]
    *lost, kept = read_now(files)
    assert [r.name for r in lost if "damaged" not in r.problem or "; " not in r.problem] == []
    assert kept.extracts[0].text.startswith("Tales")


@pytest.mark.parametrize("name", ["a.xlsx", "a.epub", "a.ipynb", "a.pdf"])
def test_any_damage_gives_a_well_formed_extract_or_a_note(name):
    whole = {
        "a.xlsx": ordinary.prices,
        "a.epub": book,
        "a.ipynb": NOTEBOOK.encode,
        "a.pdf": lambda: pdf([(50 * x, 700 - 12 * y, "12") for x in (1, 2) for y in range(4)]),
    }[name]()
    chance, outcomes = random.Random(1), set()
    for _ in range(40):
        data = bytearray(whole)
        data[chance.randrange(len(data))] = chance.randrange(128)
        try:
            found = extract(name, bytes(data))
        except Unreadable as error:
            assert "; " in str(error)
            outcomes.add("note")
        else:
            offsets = [offset for offset, _ in found.places]
            assert offsets == sorted(set(offsets)) and max(offsets, default=0) <= len(found.text)
            outcomes.add("text")
    assert "text" in outcomes
