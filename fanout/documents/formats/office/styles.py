"""Word's styles: what a paragraph or a run inherits when it does not say."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from fanout.documents.formats.office.package import Part
from fanout.documents.markup.paint import BLACK, Paint, colour
from fanout.documents.trees import Element, attributes, child, integer, name, value

_HEADING = re.compile(r"heading ([1-9])|title", re.I)
_NESTED = re.compile(r"list (?:bullet|number) ([2-5])", re.I)
_OFF = ("0", "false", "off")
_SWITCHES = ("strike", "dstrike", "vanish")
_RAISED_BY = 4  # half points; less is an adjustment, not a superscript

_Settings = dict[str, str]


class Look(NamedTuple):
    struck: bool
    hidden: bool
    shift: int
    font: str
    paint: Paint


class Format(NamedTuple):
    styles: tuple[str, ...]
    """Its own, then those that it is based on."""
    heading: int = 0
    list: str = "0"
    level: int | None = None
    indent: int = 0
    """Styles such as "List Bullet 2" are lists of their own, which nest only by their indents."""
    fill: str | None = None


class Styles:
    def __init__(self, main: Part) -> None:
        roots = [part.root for part in main.related("styles")]
        styles = [style for root in roots for style in root.iterchildren("{*}style")]
        self._styles = {value(style, "", "styleId") or "": style for style in styles}
        usual = (s for s in styles if value(s, "", "default") in ("1", "true"))
        paragraph = next((s for s in usual if value(s, "", "type") == "paragraph"), None)
        self._usual = value(paragraph, "", "styleId") or ""
        self._format = functools.cache(self._format_of)
        self._chain = functools.cache(self._ancestors)
        self._look = functools.lru_cache(1024)(self._look_of)

    def format(self, settings: Element | None) -> Format:
        """Of a paragraph with these settings of its own."""
        style = value(settings, "pStyle") or self._usual
        inherited = self._format(style)
        return inherited if settings is None else _changed(inherited, settings)

    def _format_of(self, id: str) -> Format:
        found = Format((id, *(value(s, "", "styleId") or "" for s in self._chain(id)[1:])))
        for style in reversed(self._chain(id)):
            called = value(style, "name") or ""
            if (settings := child(style, "pPr")) is not None:
                found = _changed(found, settings)
            if heading := _HEADING.fullmatch(called):
                found = found._replace(heading=int(heading[1] or 1))
            if nested := _NESTED.fullmatch(called):
                found = found._replace(indent=int(nested[1]) - 1)
        return found

    def table_fill(self, table: Element) -> str | None:
        """Not known if its style shades any cell, since that goes by the cell's position."""
        styles = self._chain(value(table, "tblPr/tblStyle") or "")
        if any(fill(each) is not None for style in styles for each in style.iter("{*}shd")):
            return ""
        return fill(child(table, "tblPr/shd"))

    def look(self, paragraph_style: str, own: Element | None, ground: str = "") -> Look:
        given = () if own is None else tuple(_settings([own]).items())
        return self._look(paragraph_style, given, ground)

    def _look_of(
        self, paragraph_style: str, given: tuple[tuple[str, str], ...], ground: str
    ) -> Look:
        own = dict(given)
        found = self._inherited(paragraph_style, own.get("rStyle", "")) | own
        position = integer(found.get("position"), 0)
        moved = (position >= _RAISED_BY) - (position <= -_RAISED_BY)
        highlight = found.get("highlight", "none")
        # Automatic text turns white on dark shading, but stays black under a highlighter.
        ink = colour(found.get("color")) or BLACK * (highlight != "none")
        return Look(
            struck=bool(found.get("strike") or found.get("dstrike")),
            hidden=bool(found.get("vanish")),
            shift={"superscript": 1, "subscript": -1}.get(found.get("vertAlign", ""), moved),
            font=found.get("rFonts", ""),
            paint=Paint(ink, ground, integer(found.get("sz"), 24) / 2)
            .on(found.get("shd"))
            .on(highlight),
        )

    def _ancestors(self, id: str) -> list[Element]:
        chain: list[Element] = []
        while (style := self._styles.get(id)) is not None and style not in chain:
            chain.append(style)
            id = value(style, "basedOn") or ""
        return chain

    def _inherited(self, paragraph_style: str, run_style: str) -> _Settings:
        outer, inner = (
            _settings(child(style, "rPr") for style in reversed(self._chain(id)))
            for id in (paragraph_style, run_style)
        )
        # Set in both styles, a switch is off again.
        cancelled = {key: "" for key in ("strike", "vanish") if outer.get(key) and inner.get(key)}
        return outer | inner | cancelled


def _changed(format: Format, settings: Element) -> Format:
    for setting in settings:
        match name(setting):
            case "outlineLvl":
                level = integer(value(setting, ""), 9)
                format = format._replace(heading=level + 1 if 0 <= level < 9 else 0)
            case "numPr":
                given = value(setting, "ilvl")
                format = format._replace(
                    list=value(setting, "numId") or format.list,
                    level=format.level if given is None else integer(given, 0),
                )
            case "shd":
                format = format._replace(fill=fill(setting))
    return format


def fill(shading: Element | None) -> str | None:
    """None if it is clear, and empty for a pattern, which has no one colour."""
    if value(shading, "") not in (None, "clear", "nil"):
        return ""
    return colour(value(shading, "", "fill")) or None


def _settings(looks: Iterable[Element | None]) -> _Settings:
    found = {}
    for setting in (each for look in looks if look is not None for each in look):
        kind = name(setting)
        if kind in _SWITCHES:
            found[kind] = "" if value(setting, "") in _OFF else "on"
        elif kind in ("rStyle", "vertAlign", "position", "color", "highlight", "sz"):
            found[kind] = value(setting, "") or ""
        elif kind == "shd":
            found[kind] = "none" if (shade := fill(setting)) is None else shade
        elif kind == "rFonts" and {"ascii", "asciiTheme"} & (given := attributes(setting)).keys():
            found[kind] = given.get("asciiTheme") or given["ascii"]
    return found
