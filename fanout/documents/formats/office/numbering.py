"""The numbers of a Word list. Word stores no "4.2": it counts as it lays the page out."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from fanout.documents.formats.office.package import Part
from fanout.documents.markup import numerals, symbols
from fanout.documents.trees import Element, child, integer, value

_LEVELS = 9


class Numbering:
    def __init__(self, main: Part) -> None:
        roots = [part.root for part in main.related("numbering")]

        def index(tag: str, key: str) -> dict[str | None, Element]:
            return {value(e, "", key): e for root in roots for e in root.iterfind(f"{{*}}{tag}")}

        self._lists = index("num", "numId")
        self._schemes = index("abstractNum", "abstractNumId")
        self._named = {value(scheme, "styleLink"): scheme for scheme in self._schemes.values()}
        self._counts: dict[Element, dict[int, int]] = {}
        self._levels = functools.cache(self._levels_of)
        self._restarted: set[tuple[Element, int]] = set()

    def depth_of(self, id: str, styles: Sequence[str]) -> int:
        """The level of a list that names the first of these paragraph styles as its own."""
        named = {value(level, "pStyle"): depth for depth, level in self._levels(id).items()}
        return next((named[style] for style in styles if style in named), 0)

    def next(self, id: str, depth: int) -> str:
        """Count one more item, and give its number or bullet."""
        levels, scheme = self._levels(id), self._scheme(id)
        if scheme is None:
            return ""
        if depth not in levels:
            return "-"
        level = levels[depth]
        counts = self._count(self._lists[id], self._counts.setdefault(scheme, {}), levels, depth)
        pattern = value(level, "lvlText") or ""
        if _style(level) == "bullet":
            return symbols.bullet(pattern, value(level, "rPr/rFonts", "ascii"))
        legal = child(level, "isLgl") is not None and value(level, "isLgl") not in ("0", "false")

        def spell(match: re.Match[str]) -> str:
            above = int(match[1]) - 1
            if above not in counts:
                return ""
            style = _style(levels.get(above))
            digits = legal and style not in ("none", "decimalZero")
            return numerals.spell(counts[above], "decimal" if digits else style)

        return re.sub(r"%([1-9])", spell, pattern).strip()

    def _scheme(self, id: str) -> Element | None:
        scheme = self._schemes.get(value(self._lists.get(id), "abstractNumId") or "")
        borrowed = value(scheme, "numStyleLink")
        return self._named.get(borrowed, scheme) if borrowed else scheme

    def _levels_of(self, id: str) -> dict[int, Element]:
        scheme = self._scheme(id)
        if scheme is None:
            return {}
        own = self._lists[id].iterfind("{*}lvlOverride/{*}lvl")
        levels = [*enumerate(scheme.iterchildren("{*}lvl")), *((0, level) for level in own)]
        return {integer(value(level, "", "ilvl"), n): level for n, level in levels}

    def _count(
        self, numbered: Element, counts: dict[int, int], levels: dict[int, Element], depth: int
    ) -> dict[int, int]:
        """Lists of one scheme count on from each other, unless told to start again."""
        starts = {
            integer(value(override, "", "ilvl"), 0): integer(given, 1)
            for override in numbered.iterchildren("{*}lvlOverride")
            if (given := value(override, "startOverride"))
        }
        for level in range(depth + 1):
            start = starts.get(level, integer(value(levels.get(level), "start"), 0))
            if level in starts and (numbered, level) not in self._restarted:
                self._restarted.add((numbered, level))
                counts.pop(level, None)
            if level not in counts:
                counts[level] = start
            elif level == depth:
                counts[level] += 1
        for deeper in range(depth + 1, _LEVELS):
            if depth < integer(value(levels.get(deeper), "lvlRestart"), deeper):
                counts.pop(deeper, None)
        return counts


def _style(level: Element | None) -> str:
    fallback = value(level, "AlternateContent/Fallback/numFmt")
    padded = (value(level, "AlternateContent/Choice/numFmt", "format") or "").startswith("00")
    return "decimalZero" if padded else value(level, "numFmt") or fallback or "decimal"
