"""The little of CSS that changes what a page says: what is struck, raised, hidden or numbered.

Selectors of names, classes and ids, and their descendants, are understood. Rules for particular
media are passed over, and so is any rule that hides what a rule beyond this reader may show again.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_COMMENT = re.compile(r"/\*.*?\*/|<!--|-->|@(?:import|charset|namespace)[^;{}]*;", re.S)
_PIECE = re.compile(r"([^{}]*)([{}])")
_DECLARATION = re.compile(
    r"(?:^|;)\s*(display|visibility|vertical-align|font-size|font-family|content|position|top|color"
    r"|left|opacity|background|text-decoration|list-style)(?:-line|-type|-color)?\s*:([^;!]*)",
    re.I,
)
_COMPOUND = re.compile(r"(?:[\w-]+|\*)?(?:[.#][\w-]+)*")
_NAME = re.compile(r"[.#]?[\w-]+")
_GENERATED = re.compile(r"::?(?:before|after|marker)$")
_DEEPEST = 40  # ancestors that are looked at; unclosed tags pile up without end

Names = frozenset[str]
"""What an element answers to: its tag, ".class" and "#id"."""


class _Rule(NamedTuple):
    weight: tuple[int, int, int, int]
    own: Names
    above: list[Names]
    declarations: dict[str, str]


def names(tag: str, attributes: Mapping[str, str]) -> Names:
    classes = [f".{each}" for each in attributes.get("class", "").split()]
    return frozenset((tag, f"#{attributes.get('id', '')}", *classes))


def _declarations(text: str) -> dict[str, str]:
    return {name.lower(): value.strip().lower() for name, value in _DECLARATION.findall(text)}


class StyleSheet:
    def __init__(self) -> None:
        self._rules: dict[str, list[_Rule]] = {}
        self._count = 0

    def add(self, text: str) -> None:
        opened: list[str] = []
        for before, brace in _PIECE.findall(_COMMENT.sub("", text).rpartition("}")[0] + "}"):
            if brace == "{":
                opened.append(before.strip())
            elif opened:
                selectors, given = opened.pop(), _declarations(before)
                for selector in selectors.split(",") if given else ():
                    self._add(selector.strip(), given, conditional=bool(opened))

    def of(self, own: Names, above: Sequence[Names], attribute: str) -> dict[str, str]:
        """What holds for an element with this `style` attribute."""
        found: dict[str, str] = {}
        if named := self._rules.keys() & own:
            rules = (rule for name in named for rule in self._rules[name])
            for rule in sorted(rule for rule in rules if _matches(rule, own, above)):
                found |= rule.declarations
        return found | _declarations(attribute) if attribute else found

    def _add(self, selector: str, given: dict[str, str], *, conditional: bool) -> None:
        if _GENERATED.search(selector):
            selector = _GENERATED.sub("", selector)
            given = {"content": given["content"]} if "content" in given else {}
        steps = selector.replace(">", " ").split()
        certain = not conditional and all(map(_COMPOUND.fullmatch, steps))
        if steps and not certain:
            # To call visible text hidden is the worse mistake, so a rule that may show it does.
            shown = conditional and given.get("display", "none") != "none"
            steps, given = [_head(steps[-1])], {"display": "block"} if shown else {}
        compounds = [frozenset(_NAME.findall(step)) for step in steps]
        if not given or not compounds or not compounds[-1]:
            return
        marks = [name[0] for compound in compounds for name in compound]
        self._count += 1
        weight = (marks.count("#"), marks.count("."), len(marks), self._count)
        rule = _Rule(weight, compounds[-1], compounds[:-1], given)
        self._rules.setdefault(min(rule.own), []).append(rule)


def _head(step: str) -> str:
    found = _COMPOUND.match(step)
    return found[0] if found else ""


def _matches(rule: _Rule, own: Names, above: Sequence[Names]) -> bool:
    ancestors = iter(above[-_DEEPEST:])
    return rule.own <= own and all(any(step <= each for each in ancestors) for step in rule.above)
