"""One name for one thing."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
# The test provider shares nothing with the rest, and a format's reader is read by itself.
APART = (ROOT / "fanout" / "testing", ROOT / "fanout" / "documents")


def test_no_two_classes_have_the_same_name():
    homes = defaultdict(list)
    for package in ("fanout", "budgets", "merge"):
        for path in (ROOT / package).rglob("*.py"):
            if any(map(path.is_relative_to, APART)):
                continue
            for node in ast.parse(path.read_text("utf-8")).body:
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    homes[node.name].append(str(path.relative_to(ROOT)))
    assert "Coordinator" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
