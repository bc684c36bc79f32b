"""Python callers are told of arguments, and shell users of flags."""

import ast
import re
from pathlib import Path

import pytest

import fanout
from fanout import Coordinator, InputError, Model
from fanout.records.spelling import in_a_shell

PACKAGE = Path(fanout.__file__).parent


@pytest.mark.parametrize(
    ("wrong", "argument", "flag"),
    [
        (lambda: Coordinator().report("r"), "journal=", "--journal"),
        (
            lambda: Model("m", options={"max_tokens": 5}),
            "max_output_tokens=",
            "--max-output-tokens",
        ),
        (
            lambda: Coordinator().run_sync("?", documents=PACKAGE, include="*.no"),
            "include=",
            "--include",
        ),
    ],
)
def test_an_error_names_the_option_as_its_reader_would_type_it(wrong, argument, flag):
    with pytest.raises(InputError, match=argument) as raised:
        wrong()
    assert flag not in str(raised.value)
    with in_a_shell(), pytest.raises(InputError, match=flag):
        wrong()


def sentences_in(path):
    """Its strings, but for docstrings and for single words, which are other programs' flags."""
    tree = ast.parse(path.read_text())
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node not in docstrings and " " in str(node.value):
            yield str(node.value)


def test_only_commands_and_whole_command_lines_spell_out_a_flag():
    spelt = [
        f"{path.relative_to(PACKAGE)}: {text}"
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] not in ("cli", "bench") and path.name != "__main__.py"
        for text in sentences_in(path)
        if re.search(r"(^| )--[a-z]{2}", text) and not re.search(r"\bfanout [a-z]|: add --", text)
    ]
    assert not spelt, "\n".join(spelt)
