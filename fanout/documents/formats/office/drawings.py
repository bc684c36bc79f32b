"""What all Office files draw alike: shapes with text, tables, charts, diagrams and pictures."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from fanout.documents.extracts import EMBEDDED, Gap
from fanout.documents.formats.office.package import Part, reference
from fanout.documents.formats.picture import Pictures
from fanout.documents.markup import equations, figures, inline, numerals, symbols
from fanout.documents.markup.blocks import Block, Cell, Paragraph, Table, flat
from fanout.documents.markup.inline import PLAIN, Span, Style
from fanout.documents.markup.paint import TINY
from fanout.documents.trees import Element, child, integer, name, outermost, value, words

_INCH = 914400
_SKIPPED = frozenset({"Fallback", "extLst"})  # a fallback repeats its neighbour for old programs
SHAPES = frozenset({"sp", "grpSp", "pic", "graphicFrame", "cxnSp"})
_CONTENT = frozenset({"txBody", "tbl", "chart", "relIds", "blip"})
_NUMBERING = re.compile(r"(alphaLc|alphaUc|romanLc|romanUc)?.*?(ParenBoth|ParenR|Period|)$")
_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_BRACKETS = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}.", "": "{}"}

Inherited = Callable[[Element], Sequence[Element]]
"""The lists of paragraph styles that a shape falls back on, nearest first."""


class Drawings:
    def __init__(self, part: Part, pictures: Pictures, inherited: Inherited = lambda _: ()) -> None:
        self._part, self._pictures, self._inherited = part, pictures, inherited

    def shapes(self, holder: Element, style: Style = PLAIN) -> Iterator[Block]:
        for shape in outermost(holder, SHAPES, _SKIPPED):
            yield from self.shape(shape, style)

    def shape(self, shape: Element, style: Style = PLAIN) -> Iterator[Block]:
        about = next(shape.iter("{*}cNvPr"), None)
        if value(about, "", "hidden") in ("1", "true"):
            style = style._replace(hidden=True)
        link = self._part.address(reference(child(about, "hlinkClick")))
        style = style._replace(link=link or style.link)
        if name(shape) == "grpSp":
            yield from self.shapes(shape, style)
            return
        if described := inline.picture(value(about, "", "descr")):
            yield Paragraph(inline.render([(described, style)]), tight=True)
        yield from self.content(shape, style, area(child(shape, "spPr/xfrm/ext")))

    def content(self, holder: Element, style: Style, square_inches: float) -> Iterator[Block]:
        for element in outermost(holder, _CONTENT, {*_SKIPPED, "txbxContent"}):
            kind = name(element)
            if kind == "txBody":
                yield from self.text(element, style, self._inherited(holder))
            elif kind == "tbl":
                yield Table(self._cells(row, style) for row in element.iterchildren("{*}tr"))
            elif kind == "blip" and (image := self._part.target(reference(element, "embed"))):
                self._pictures.show(image.read, square_inches)
            elif kind == "chart" and (chart := self._part.target(reference(element))):
                yield from self._chart(chart.root, style)
            elif kind == "relIds" and (diagram := self._part.target(reference(element, "dm"))):
                yield from self.text(diagram.root, style)

    def text(
        self, body: Element, style: Style = PLAIN, inherited: Sequence[Element] = ()
    ) -> Iterator[Paragraph]:
        lists = [*body.iterchildren("{*}lstStyle"), *inherited]
        counts: dict[int, tuple[tuple[str, int], int]] = {}
        for paragraph in outermost(body, {"p"}, _SKIPPED):
            text = inline.render(self._runs(paragraph, style)).strip()
            if not text:
                continue
            depth = integer(value(paragraph, "pPr", "lvl"), 0)
            levels = [child(paragraph, "pPr"), *(child(e, f"lvl{depth + 1}pPr") for e in lists)]
            marker = _marker([level for level in levels if level is not None], depth, counts)
            yield Paragraph(text, marker=marker, depth=depth, tight=True)

    def _runs(self, paragraph: Element, style: Style) -> Iterator[Span]:
        for run in outermost(paragraph, {"r", "fld", "br", "oMath", "oMathPara"}, _SKIPPED):
            if name(run).startswith("oMath"):
                yield equations.office(run), style
                continue
            if run.get("type") == "slidenum":
                continue
            look = child(run, "rPr")
            text = "\n" if name(run) == "br" else words(child(run, "t"))
            font = value(look, "latin", "typeface")
            text = symbols.private(text, value(look, "sym", "typeface") or font)
            baseline = integer((value(look, "", "baseline") or "").removesuffix("%"), 0)
            yield (
                symbols.shown(text, font),
                style._replace(
                    hidden=style.hidden or integer(value(look, "", "sz"), 1200) < 100 * TINY,
                    struck=value(look, "", "strike") in ("sngStrike", "dblStrike"),
                    shift=(baseline > 0) - (baseline < 0),
                    link=self._part.address(reference(child(look, "hlinkClick"))) or style.link,
                ),
            )

    def _cells(self, row: Element, style: Style) -> Iterator[Cell]:
        for cell in row.iterchildren("{*}tc"):
            beside, under = (cell.get(merge) in ("1", "true") for merge in ("hMerge", "vMerge"))
            yield Cell("" if beside or under else flat(self.text(cell, style)), continues=under)

    def _chart(self, chart: Element, style: Style) -> Iterator[Block]:
        yield from self.text(chart, style)
        rows: list[list[str]] = []
        heading: list[str] = []
        for series in chart.iter("{*}ser"):
            categories = _points(series, "cat", "xVal")
            if categories != heading:
                rows.append(["", *(heading := categories)])
            title = " ".join(_points(series, "tx")) or words(child(series, "tx/v"))
            rows.append([title, *_points(series, "val", "yVal")])
        yield Table([Cell(inline.render([(text, style)])) for text in row] for row in rows)


def area(extent: Element | None) -> float:
    """In square inches."""
    return integer(value(extent, "", "cx"), 0) * integer(value(extent, "", "cy"), 0) / _INCH**2


def embedded(part: Part) -> list[Gap]:
    """What a part shows that is stored in a form of its own."""
    reasons = {
        ("package", "oleObject"): EMBEDDED,
        ("control",): "an ActiveX control, whose value is not read; save the file as PDF",
        ("chartEx",): "a kind of chart that is not read; save the file as PDF",
    }
    return [
        (f"embedded {each.name.rpartition('/')[2]}", why)
        for kinds, why in reasons.items()
        for each in part.related(*kinds)
    ]


def _marker(
    levels: Sequence[Element], depth: int, counts: dict[int, tuple[tuple[str, int], int]]
) -> str:
    """A paragraph's bullet or number. A count lasts while the same kind of list does."""
    kinds = ("{*}buNone", "{*}buChar", "{*}buAutoNum", "{*}buBlip")
    bullet = next((each for level in levels for each in level.iterchildren(*kinds)), None)
    before = counts.get(depth)
    for ended in [level for level in counts if level >= depth]:
        del counts[ended]
    if bullet is None or name(bullet) == "buNone":
        return ""
    if name(bullet) != "buAutoNum":
        font = next(filter(None, (value(level, "buFont", "typeface") for level in levels)), "")
        return symbols.bullet(bullet.get("char", ""), font)
    kind = (bullet.get("type", ""), integer(bullet.get("startAt"), 1))
    number = before[1] + 1 if before and before[0] == kind else kind[1]
    counts[depth] = (kind, number)
    scheme = _NUMBERING.match(kind[0])
    assert scheme
    style = numerals.by_first(_NUMERALS.get(scheme[1], "1"))
    return _BRACKETS[scheme[2]].format(numerals.spell(number, style))


def _points(series: Element, *holders: str) -> list[str]:
    """A series' saved names or values. Categories in several levels are joined, outermost first."""
    points: dict[int, str] = {}
    for holder in series.iterchildren(*(f"{{*}}{each}" for each in holders)):
        code = words(next(holder.iter("{*}formatCode"), None))
        for level in list(holder.iter("{*}lvl")) or [holder]:
            given = {int(p.get("idx", 0)): _point(p, code) for p in level.iter("{*}pt")}
            if not points:
                points = given
                continue
            group = ""
            for index in sorted(points):
                group = given.get(index, group)
                points[index] = f"{group} {points[index]}"
    return [points.get(index, "") for index in range(max(points, default=-1) + 1)]


def _point(point: Element, code: str) -> str:
    text = words(point).strip()
    try:
        return figures.number(float(text), point.get("formatCode", code)) if code else text
    except ValueError:
        return text
