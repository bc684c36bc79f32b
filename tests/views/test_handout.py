"""The answer as Markdown and as a Word file, read back by other programs."""

import re
import shutil
import subprocess

import docx
import pytest
from markdown_it import MarkdownIt

from fanout import InputError
from fanout.stages import Answer
from fanout.testing import Reply

SAID = (
    "The case is **rubber** [f1.1].\n\n- one\n  - inner\n- two\n\n3. third\n4. fourth\n\n"
    "| Part | Cost |\n|---|--:|\n| case | 2 [f1.2] |\n\n> so they said\n\n```\nx = 1\n```"
)


@pytest.fixture
def written(coordinator, provider, notes, tmp_path):
    def write(name, said=SAID, documents=None, **options):
        def script(call):
            if 'name="note-001' in call.prompt:
                return Reply(refusal="No.")
            return None if "<document" in call.prompt else said

        provider.script = script
        report = coordinator.run_sync(
            "What was agreed?", documents=documents or notes(2), **options
        )
        coordinator.export(report.run, answer=tmp_path / name)
        return tmp_path / name

    return write


def test_markdown_has_the_answer_its_sources_and_what_was_left_out(written):
    text = written("a.md", outline="# The remote\n## Design").read_text()
    headings = [line for line in text.splitlines() if line.startswith("#")]
    assert headings == [
        "# The remote",
        "## Design",
        "## Sources",
        "## How this was made",
        "## Left out",
    ]
    assert "1 of 2 files was read" in text and "The case is **rubber** [1]." in text
    assert "[2] note-000.txt, line 1\n> In meeting 0 the team agreed on point 1" in text
    assert "- Refused by the model: note-001.txt" in text


@pytest.mark.parametrize(
    "said",
    [
        "![x](http://example.invalid/a) [f1.1]",
        "<img src=x> [f1.1] <http://example.invalid>",
        "[go](javascript:alert(1)) [f1.1]",
        "See [f1.1]\n\n[a]: http://example.invalid\n\n[a]",
        "Yes [f1.1]\n```\nnever closed",
    ],
)
def test_markdown_keeps_what_files_and_models_wrote_as_text(written, said):
    name = "<b>*a*</b>[x](y).txt"
    quote = "The <i>team</i> agreed on ![a](b) and `c` for _the_ remote control."
    text = written("a.md", said, {name: quote}).read_text()
    markdown = MarkdownIt()
    markdown.validateLink = lambda url: True
    page = markdown.render(text)
    assert not any(tag in page for tag in ("<a ", "<img", "<b>", "<i>", "<em>"))
    assert "<h2>Sources</h2>" in page and "&lt;b&gt;*a*&lt;/b&gt;[x](y).txt" in page


def test_a_word_file_has_real_headings_lists_tables_and_links(written):
    document = docx.Document(written("a.docx", outline=["Design"]))
    styled = [(each.style.name, each.text) for each in document.paragraphs]
    assert styled[0] == ("Title", "What was agreed?")
    for expected in [
        ("Heading 1", "Design"),
        ("Normal", "The case is rubber [1]."),
        ("List Bullet", "one"),
        ("List Bullet 2", "inner"),
        ("Normal", "4.\tfourth"),
        ("Quote", "so they said"),
        ("Normal", "x = 1"),
        ("Heading 1", "Left out"),
    ]:
        assert expected in styled
    assert [cell.text for cell in document.tables[0].rows[1].cells] == ["case", "2 [2]"]
    links = document.element.xpath("//w:hyperlink/@w:anchor")
    assert links == document.element.xpath("//w:bookmarkStart/@w:name") == ["quote_1", "quote_2"]


def test_a_word_file_takes_any_character(written):
    documents = {"a\x07\uffff.txt": "The team agreed on a rubber case for it."}
    document = docx.Document(written("a.docx", "Bell \x07 \uffff [f1.1]", documents))
    assert "Bell \\x07 \ufffd [1]" in [each.text for each in document.paragraphs]


@pytest.mark.service
@pytest.mark.skipif(not shutil.which("soffice"), reason="it needs LibreOffice")
def test_libreoffice_reads_the_word_file(written, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "txt:Text", written("a.docx")]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    text = (tmp_path / "a.txt").read_text()
    assert all(each in text for each in ("The case is rubber [1].", "[1] note-000.txt", "Left out"))


def test_another_format_or_no_answer_is_refused(written, notes, tmp_path):
    with pytest.raises(InputError, match=r"\.md or \.docx"):
        written("a.pdf")
    with pytest.raises(InputError, match="has no answer"):
        written("a.md", documents={"note-001.txt": notes(1)["note-000.txt"]})
    assert not list(tmp_path.glob("a.*"))


@pytest.mark.parametrize("id_column", ["id", None])
def test_a_record_is_a_row_of_its_own_table(coordinator, tmp_path, id_column):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,text\n{name}7,The liver of rat {name} grew.\n")
    report = coordinator.run_sync(
        "What harms the liver?",
        documents=[tmp_path / "a.csv", tmp_path / "b.csv"],
        stages=[Answer()],
        text_columns="text",
        id_column=id_column,
    )
    coordinator.export(report.run, answer=tmp_path / "a.docx", html=tmp_path / "a.html")
    lines = [each.text for each in docx.Document(tmp_path / "a.docx").paragraphs]
    sources = sorted(each[4:].replace(f"{tmp_path}/", "") for each in lines if each[:1] == "[")
    page = (tmp_path / "a.html").read_text()
    assert "from 2 rows" in page and not re.search(r"[0-9] files?<", page)
    if id_column:
        assert sources == ["a7, row 2 of a.csv", "b7, row 2 of b.csv"]
        assert re.search(r"row 2 of [^<]*b\.csv", page)
    else:
        assert sources == ["a.csv#2, row 2", "b.csv#2, row 2"]
