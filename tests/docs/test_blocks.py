"""Every `sh` and `python` block of the README and the docs is run, against the test provider.

A page's blocks run in order, in one folder. A block that cannot run here has a comment above it,
`<!-- run by PATH -->`, naming the test or script that runs it. A command that is meant to end with
another status than 0 says so, as in `# exits 3`.

A `text` block straight after a command is what it prints, shortened with `...`. Its words are
checked. Its figures are not, since they move whenever a prompt is reworded.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fanout.testing import Provider

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- run by (\S+) -->\n+)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"\n\n```text\n(.*?)^```$", re.MULTILINE | re.DOTALL)
UV_RUN = 'uv() { [ "$1 $2" = "run --no-dev" ] && shift 2 && "$@"; }\n'


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        output = OUTPUT.match(text, block.end())
        yield *block.groups(), output[1] if output else ""


def wording(text):
    return " ".join(re.sub(r"\d[\d,.]*", "0", text).split())


def not_printed(shown, printed):
    pieces = map(wording, re.split(r"\.\.\.|\n", shown))
    return [piece for piece in pieces if piece not in wording(printed)]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def as_script(code, provider):
    # A local model server in the docs is the test provider here.
    code = re.sub(r"http://(localhost|127\.0\.0\.1):\d+/v1", provider.url, code)
    return re.sub(r"\s+# exits (\d+)\b.*", r" && false || [ $? = \1 ]", code)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_run(page, tmp_path):
    for folder in ("examples", "grafana", "benchmarks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with Provider(price=("0.10", "0.50")) as provider:
        environment = os.environ | {
            "OPENAI_BASE_URL": provider.url,
            "OPENAI_API_KEY": "not-a-real-key",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }
        for number, (run_by, language, code, shown) in enumerate(blocks_of(page)):
            assert language in ("sh", "python", "text", "json", "yaml", "promql", "csv"), code
            if run_by:
                assert (ROOT / run_by).is_file()
            elif language in ("sh", "python"):
                script = tmp_path / f"block_{number}.{'sh' if language == 'sh' else 'py'}"
                script.write_text(UV_RUN * (language == "sh") + as_script(code, provider), "utf-8")
                runner = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
                done = subprocess.run(
                    [*runner, script], cwd=tmp_path, env=environment, capture_output=True, text=True
                )
                assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
                printed = f"{done.stdout}\n{done.stderr}"
                assert not_printed(shown, printed) == [], printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
