"""Looking at pages in a real browser."""

import shutil
import subprocess

import pytest

FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, coordinator, tmp_path):
    """Opens a run's page. The test fails if the page asks for anything, or logs anything."""
    path, requests, said = tmp_path / "page.html", [], []

    def open_page(report, **settings):
        coordinator.export(report.run, html=path)
        page = browser.new_page(**settings)
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror"):
            page.on(event, lambda message: said.append(message))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert (set(requests), said) == ({path.as_uri()}, [])


def printed(page):
    """The words on the paper, without what was cut off at its edge."""
    pdf = page.pdf(format="A4", prefer_css_page_size=True)
    assert shutil.which("pdftotext"), "this test needs Poppler's pdftotext on PATH"
    text = subprocess.run(
        ["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True
    )
    return "".join(text.stdout.decode().split())


def left_of(element, word):
    """Where a word of the element is drawn."""
    return element.evaluate(
        """(element, word) => {
          const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
          while (!nodes.currentNode.nodeValue?.includes(word)) if (!nodes.nextNode()) throw word;
          const range = new Range(), start = nodes.currentNode.nodeValue.indexOf(word);
          range.setStart(nodes.currentNode, start);
          range.setEnd(nodes.currentNode, start + word.length);
          return range.getBoundingClientRect().left;
        }""",
        word,
    )


def lines_of(element):
    """How many lines its text takes. Its width would depend on which fonts there are."""
    return element.evaluate(
        """(element) => {
          const range = new Range();
          range.selectNode(document.createTreeWalker(element, NodeFilter.SHOW_TEXT).nextNode());
          return range.getClientRects().length;
        }"""
    )
