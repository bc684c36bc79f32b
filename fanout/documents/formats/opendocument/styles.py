"""OpenDocument's styles: how text looks, and how lists and headings are numbered."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fanout.documents.markup import numerals, symbols
from fanout.documents.markup.inline import PLAIN, Style
from fanout.documents.markup.paint import Paint, colour
from fanout.documents.trees import Element, attributes, integer, name, value

_KEPT = ("style", "list-style", "outline-style")
_NUMERALS = {
    "一": "chineseCounting",
    "①": "decimalEnclosedCircle",
    "а": "russianLower",
    "01": "decimalZero",
    "1st": "ordinal",
    "One": "cardinalText",
    "First": "ordinalText",
}


_INCHES = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72}


class Look(NamedTuple):
    style: Style = PLAIN
    font: str = ""
    paint: Paint = Paint()

    @property
    def seen(self) -> Style:
        return self.style._replace(hidden=True) if self.paint.hides else self.style

    def hidden(self) -> Look:
        return self._replace(style=self.style._replace(hidden=True))


class Styles:
    def __init__(self, roots: Iterable[Element]) -> None:
        """Where two roots give the same name, the later one holds."""
        self._styles: dict[tuple[str, str], Element] = {}
        self._fonts: dict[str | None, str] = {}
        for root in roots:
            for font in root.iterfind("{*}font-face-decls/*"):
                self._fonts[value(font, "", "name")] = value(font, "", "font-family") or ""
            for holder in root.iterchildren("{*}styles", "{*}automatic-styles"):
                for style in (each for each in holder if name(each) in _KEPT):
                    family = value(style, "", "family") or name(style)
                    called = "" if family == "outline-style" else value(style, "", "name")
                    self._styles[family, called or ""] = style
                    if shown := value(style, "", "display-name"):  # by which a sheet's rule goes
                        self._styles.setdefault((family, shown), style)
        self.of = functools.cache(self._of)

    def _of(self, family: str, called: str | None) -> dict[str, str]:
        """All of a style's properties, with those that it inherits."""
        chain: list[Element] = []
        while (
            style := self._styles.get((family, called or "?"))
        ) is not None and style not in chain:
            chain.append(style)
            called = value(style, "", "parent-style-name")
        sources = (part for style in reversed(chain) for part in (style, *style))
        given = (pair for part in sources for pair in attributes(part).items())
        # A text's background has the same name as its paragraph's, which shows through a clear one.
        found = dict(pair for pair in given if pair != ("background-color", "transparent"))
        if family_name := self._fonts.get(found.get("font-name")):
            found["font-name"] = family_name
        return found

    def levels(self, called: str | None) -> dict[int, Element]:
        """Those of a list's style, or of the headings' for None, by their depth from 0."""
        key = ("outline-style", "") if called is None else ("list-style", called)
        levels = self._styles.get(key, ())
        return {integer(value(level, "", "level"), 1) - 1: level for level in levels}


def look(outer: Look, properties: dict[str, str]) -> Look:
    if not properties:
        return outer
    style, font, paint = outer
    paint = paint.on(properties.get("background-color"))
    if properties.get("fill", "none") != "none":
        paint = paint.on(properties.get("fill-color", "") * (properties["fill"] == "solid"))
    if properties.get("use-window-font-color") == "true":
        paint = paint._replace(ink="")
    elif "color" in properties:
        paint = paint._replace(ink=colour(properties["color"]))
    if size := inches(properties.get("font-size")):
        paint = paint._replace(points=72 * size)
    if lined := properties.get("text-line-through-style"):
        style = style._replace(struck=lined != "none")
    if properties.get("display") == "none":
        style = style._replace(hidden=True)
    if position := properties.get("text-position", "").partition(" ")[0].removesuffix("%"):
        height = {"super": 33, "sub": -33}.get(position) or integer(position.partition(".")[0], 0)
        style = style._replace(shift=(height >= 15) - (height <= -8))
    font = properties.get("font-name", properties.get("font-family", font)).strip("'")
    return Look(style, font, paint)


def inches(length: str | None) -> float:
    found = re.fullmatch(r"(-?\d+(?:\.\d+)?)(in|cm|mm|pt)", length or "")
    return float(found[1]) / _INCHES[found[2]] if found else 0


def count(counts: list[int], depth: int, levels: dict[int, Element], start: str | None) -> None:
    """One more item. Levels above it that had none yet are shown at their first number."""
    seen = len(counts) > depth
    counts += (
        integer(value(levels.get(n), "", "start-value"), 1) for n in range(len(counts), depth + 1)
    )
    del counts[depth + 1 :]
    counts[depth] = integer(start, counts[depth] + seen)


def marker(counts: Sequence[int], levels: dict[int, Element]) -> str:
    depth = len(counts) - 1
    level = levels.get(depth)
    if level is None or name(level).endswith(("bullet", "image")):
        font = value(level, "text-properties", "font-name") or value(
            level, "text-properties", "font-family"
        )
        return symbols.bullet(value(level, "", "bullet-char") or "", font)
    numbers = [_spell(number, levels.get(n)) for n, number in enumerate(counts)]
    given = attributes(level)
    if given.get("is-legal") == "true":
        numbers = list(map(str, counts))
    if pattern := given.get(
        "num-list-format"
    ):  # LibreOffice's own, which can say all that Word can
        for n in range(10):
            pattern = pattern.replace(f"%{n + 1}%", "".join(numbers[n : n + 1]))
        return pattern.strip()
    shown = numbers[-max(integer(given.get("display-levels"), 1), 1) :]
    return (
        given.get("num-prefix", "") + ".".join(filter(None, shown)) + given.get("num-suffix", "")
    ).strip()


def _spell(number: int, level: Element | None) -> str:
    first = (value(level, "", "num-format") or "").partition(",")[0]
    return numerals.spell(number, _NUMERALS.get(first) or numerals.by_first(first))
