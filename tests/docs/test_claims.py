"""What the manual and the help say, where running a page's blocks in order cannot show it."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from fanout import Coordinator, Model
from fanout.cli import main
from fanout.cli.program import COMMANDS
from fanout.testing import Provider

ROOT = Path(__file__).parents[2]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def help_of(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    return capsys.readouterr().out


def test_the_readmes_table_is_what_a_run_makes_of_those_replies():
    lines = re.findall(r"^\| (\w+\.md \|.*)\|$", read("README.md"), re.MULTILINE)
    table = [[cell.strip() for cell in line.split("|")] for line in lines]

    def reply(call):
        rows = []
        for id, text in re.findall(r'<record id="(\d+)">(.*?)</record>', call.last, re.DOTALL):
            rows.append({"_id": id})
            for _, cap, _, quote, _ in table:
                if quote and quote in text:
                    rows[-1] |= {"liability_cap": int(cap), "_quotes": {"liability_cap": quote}}
        return json.dumps({"rows": rows})

    with Provider(reply) as provider:
        report = Coordinator(Model("test", base_url=provider.url, price="0.10,0.50")).run_sync(
            "What are our terms?",
            documents=ROOT / "examples/contracts/agreements",
            fields=ROOT / "examples/contracts/terms.json",
            answer=False,
            budget="0.05",
        )
    columns = ["file", *(f"liability_cap{end}" for end in ("", "_evidence", "_quote", "_place"))]
    assert [[str(row[name] or "") for name in columns] for row in report.rows()] == table


@pytest.mark.slow
def test_a_guide_can_be_tried_without_a_key(tmp_path):
    serve, point = re.findall(r"test_claims.py -->\n```sh\n(.*)", read("docs/start.md"))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = shlex.split(serve.replace("8765", "0"))
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as provider:
        try:
            point = point.replace("http://127.0.0.1:8765/v1", provider.stdout.readline().strip())
            run = f"fanout run Why? '{ROOT}/examples/meetings' --model gpt-6-luna --budget 0.50"
            script = f"{point}\n{run} --tier batch"
            subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
        finally:
            provider.terminate()
    assert (tmp_path / "trial.db").is_file()


@pytest.mark.parametrize("command", ["run", "plan", "ask"])
def test_the_common_options_are_on_the_helps_first_screen(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    screen = "\n".join(help_of(command, capsys).splitlines()[:24])
    assert re.findall(r"^  (--\S+)", screen, re.MULTILINE)[:3] == [
        "--model",
        "--budget",
        "--run-id",
    ]


def test_the_manual_names_every_command_and_no_flag_that_does_not_exist(capsys):
    flag = re.compile(r"`(?:[^`\n]* )?(--[a-z][a-z-]*)")
    known = set(re.findall(r"--[a-z-]+", "".join(help_of(each, capsys) for each in COMMANDS)))
    of_other_programs = {"--no-dev", "--only", "--volumes", "--no-annotate"}
    for page in (ROOT / "docs").glob("*.md"):
        if page.name != "benchmarks.md":
            assert set(flag.findall(read(page))) - known - of_other_programs == set(), page.name
    assert [each for each in COMMANDS if f"`{each}" not in read("docs/cli.md")] == []


def test_the_architecture_has_the_layers_that_are_enforced_and_names_real_files():
    page = read("docs/architecture.md")
    contracts = tomllib.loads(read("pyproject.toml"))["tool"]["importlinter"]["contracts"]
    listed = re.search(r"```text\n(.*?)```", page, re.DOTALL)[1].splitlines()
    assert [line.split("  ")[0] for line in listed] == contracts[0]["layers"]
    files = re.findall(r"`(\w+/\w+\.py)`", page)
    assert [f for f in files if not ((ROOT / f).exists() or (ROOT / "fanout" / f).exists())] == []
