"""The package as a newcomer gets it: from a fresh clone, a built wheel, or a git address."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(command, folder):
    outside = {k: v for k, v in os.environ.items() if not k.startswith(("UV_", "VIRTUAL_ENV"))}
    done = subprocess.run(command, cwd=folder, env=outside, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def readme_line(start):
    return re.search(rf"^{start}.*", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)[0]


def meetings():
    public = ROOT.parent / "shared" / "data" / "meetings"
    return public if public.is_dir() else ROOT / "examples" / "meetings"


@pytest.fixture
def clone(tmp_path):
    run(["git", "clone", "--quiet", ROOT, "clone"], tmp_path)
    return tmp_path / "clone"


@pytest.mark.service
def test_the_readmes_command_with_no_key_answers_from_a_fresh_clone(clone):
    assert "two AAA batteries" in run(
        ["bash", "-c", readme_line("uv run .* examples/meetings$")], clone
    )
    assert not (clone / ".venv" / "bin" / "pytest").exists()


@pytest.mark.service
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_answers_when_installed_outside_the_checkout(source, clone, tmp_path):
    package = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(["uv", "build", "--quiet", "--wheel"], clone)
        [package] = (clone / "dist").glob("*.whl")
    fanout = ["uv", "tool", "run", "--isolated", "--from", package, "fanout"]
    goal = "What was decided about the remote control?"
    report = json.loads(run([*fanout, "run", goal, meetings(), "--json"], tmp_path))
    assert report["status"] == "complete"
    assert report["citations"]
    run([*fanout, "show", report["run"], "--html", "page.html"], tmp_path)
    assert goal in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["merge", "budgets"])
def test_a_users_file_that_hides_our_package_is_named(name, tmp_path):
    (tmp_path / f"{name}.py").write_text("")
    (tmp_path / "job.py").write_text("import fanout")
    done = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True)
    assert f"{name}.py hides fanout's own package" in done.stderr


def test_every_public_name_exists():
    import fanout

    assert [name for name in fanout.__all__ if not hasattr(fanout, name)] == []


def test_help_imports_nothing_heavy():
    script = (
        "import sys, fanout.cli\n"
        "try: fanout.cli.main(['run', '--help'])\n"
        "except SystemExit: print(sorted({'trio', 'pydantic', 'openai'} & set(sys.modules)))"
    )
    assert run([sys.executable, "-c", script], ROOT).endswith("[]\n")
