"""Rules, the rows that they judge, and the legend that explains them.

A verdict's branches are data, not `if`s, so that the legend is read from the very rules that
decide, and knows the ones that never fired.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fanout.records.errors import InputError
from fanout.tools.observations import plain
from fanout.tools.runbooks.comparisons import Op, require_op

Rule = tuple[str, str, Op, Any]
"""(verdict, fact, op, threshold)"""

DECLINED = "declined"

_MOST_THRESHOLDS = 3  # beyond that, each row has its own, and its `why` gives it


def as_data(value: Any) -> Any:
    """As JSON data. A set is sorted, so that a replay writes the same words."""
    return plain(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)


def written(value: Any) -> str:
    data = as_data(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


@dataclass(frozen=True, slots=True)
class Judgement:
    subject: str
    verdict: str
    why: str
    facts: dict[str, Any]


@dataclass(slots=True)
class Conditions:
    """Comparisons in the order first met, each with all the thresholds that it was given."""

    _thresholds: dict[tuple[str, Op], dict[str, None]] = field(default_factory=dict)

    def add(self, fact: str, op: Op, threshold: Any) -> None:
        self._thresholds.setdefault((fact, op), {})[written(threshold)] = None

    def describe(self, fact: str, op: Op) -> str:
        thresholds = self._thresholds[fact, op]
        if len(thresholds) > _MOST_THRESHOLDS:
            return f"{fact} {op} one of {len(thresholds):,} thresholds"
        return f"{fact} {op} {' or '.join(thresholds)}"

    def describe_all(self) -> list[str]:
        return [self.describe(fact, op) for fact, op in self._thresholds]


class Verdicts:
    """The rows of one walk, and every branch that they could have taken."""

    def __init__(self) -> None:
        self.rows: list[Judgement] = []
        self._conditions: dict[str, Conditions] = {}
        self._branches: dict[tuple[str, str, Op], None] = {}
        self._defaults: dict[str, None] = {}
        self._fired: Counter[tuple[str, str, Op] | str] = Counter()

    def offer(self, rules: Sequence[Rule], otherwise: str) -> None:
        """Learn a row's branches before any is tried."""
        for rule in rules:
            if not isinstance(rule, tuple | list) or len(rule) != 4 or not isinstance(rule[0], str):
                raise InputError(f"write a rule as (verdict, fact, op, threshold), not {rule!r}")
            verdict, fact, op, threshold = rule
            require_op(op)
            self._branches[verdict, fact, op] = None
            self._conditions.setdefault(verdict, Conditions()).add(fact, op, threshold)
        self._defaults[otherwise] = None
        if DECLINED in self._conditions or otherwise == DECLINED:
            raise InputError(f"{DECLINED!r} is not a verdict; call decline, or name it otherwise")

    def add(self, row: Judgement, rule: Rule | None = None) -> None:
        self.rows.append(row)
        self._fired[row.verdict if rule is None else (rule[0], rule[1], rule[2])] += 1

    @property
    def declined(self) -> list[Judgement]:
        return [row for row in self.rows if row.verdict == DECLINED]

    def ranked(self) -> list[Judgement]:
        """In the order of the rules, so that a limit keeps the rows that were looked for first."""
        order = list(dict.fromkeys([*self._conditions, *self._defaults, DECLINED]))
        return sorted(self.rows, key=lambda row: order.index(row.verdict))

    def legend(self) -> list[dict[str, Any]]:
        """Each branch, with the number of rows that took it."""
        entries = [
            (verdict, self._conditions[verdict].describe(fact, op), self._fired[verdict, fact, op])
            for verdict, fact, op in self._branches
        ]
        entries += [(verdict, "no rule fired", self._fired[verdict]) for verdict in self._defaults]
        if self._fired[DECLINED]:
            entries.append((DECLINED, "it could not be judged", self._fired[DECLINED]))
        return [{"verdict": verdict, "when": when, "rows": n} for verdict, when, n in entries]


def table_of(rows: Sequence[Judgement]) -> str:
    """Markdown, with one line for each row whatever its cells hold."""
    if not rows:
        return ""
    facts = list(dict.fromkeys(fact for row in rows for fact in row.facts))
    header = ["subject", "verdict", *facts, "why"]
    body: list[list[Any]] = [
        [row.subject, row.verdict, *map(row.facts.get, facts), row.why] for row in rows
    ]
    return "\n".join(map(_line, [header, ["---"] * len(header), *body]))


def _line(cells: Iterable[Any]) -> str:
    texts = (" ".join(written(cell).split()) if cell is not None else "" for cell in cells)
    escaped = (text.replace("\\", "\\\\").replace("|", "\\|") for text in texts)
    return f"| {' | '.join(escaped)} |"
