"""A group's name reads the same in every form of the answer, whatever marks it has."""

import docx
import lxml.html
import pytest
from markdown_it import MarkdownIt

NAMES = [
    "<b>bold</b> <5@a.b> <5",
    "_a_ __b__ c_d ~~e~~ *f* `g`",
    "&amp; &#60; a|b \\ C#",
    "![x](y) [1]",
    "=1+1",
    "مرحبا iPhone بالعالم",
]


@pytest.fixture
def exported(coordinator, provider, tmp_path):
    provider.script = lambda call: (
        "So <i>they</i> say. [f1.1]" if "<result" in call.prompt else None
    )
    table = [{"body": f"Order {n} was late.", "kind": name} for n, name in enumerate(NAMES)]
    report = coordinator.run_sync("Why?", documents=table, text_columns="body", by="kind")

    def export(**files):
        coordinator.export(report.run, **{kind: tmp_path / name for kind, name in files.items()})
        return tmp_path / next(iter(files.values()))

    return export


def texts(root, path):
    return {each.text_content() for each in root.xpath(path)}


def test_in_markdown(exported):
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    root = lxml.html.fromstring(markdown.render(exported(answer="a.md").read_text("utf-8")))
    assert set(NAMES) <= texts(root, "//h2") & texts(root, "//td")
    assert not root.xpath("//b | //i | //a | //img | //s")


def test_in_a_word_file(exported):
    document = docx.Document(exported(answer="a.docx"))
    headings = {each.text for each in document.paragraphs if each.style.name == "Heading 1"}
    (table,) = document.tables
    assert set(NAMES) <= headings & {row.cells[0].text for row in table.rows}
    assert table._tbl.xpath("preceding-sibling::w:p[1]//w:keepNext")


def test_on_the_page_where_records_are_not_called_files(exported):
    root = lxml.html.fromstring(exported(html="a.html").read_bytes())
    assert set(NAMES) <= texts(root, "//*[@class='prose']/h4") & texts(root, "//a[@class='bar']/b")
    assert texts(root, "//*[@class='files']") == {"1 row"}
