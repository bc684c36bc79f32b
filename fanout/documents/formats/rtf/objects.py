"""What RTF holds besides text: forms' controls, equations, and drawings' properties."""

from __future__ import annotations

import re

from lxml import etree

from fanout.documents.formats.rtf.syntax import Group
from fanout.documents.formats.rtf.text import Fonts
from fanout.documents.markup import equations, inline
from fanout.documents.trees import Element

_TICK_BOX, _DROP_DOWN = 1, 2
_AS_BY_DEFAULT = 25
_INCH = 1440


def control(field: Group, fonts: Fonts) -> str:
    """What a field shows if it is a tick box or a drop-down list."""
    form = next(field.find("formfield"), Group())
    settings = {word: n for part in (form, *form.groups()) for word, n in part.controls().items()}
    chosen = settings.get("ffres", _AS_BY_DEFAULT) or 0
    if chosen == _AS_BY_DEFAULT:
        chosen = settings.get("ffdefres") or 0
    if settings.get("fftype") == _TICK_BOX:
        return f"{inline.box(chosen == 1)} "
    entries = list(form.find("ffl")) if settings.get("fftype") == _DROP_DOWN else []
    return "".join(map(fonts.words, entries[chosen : chosen + 1]))


def properties(drawing: Group, fonts: Fonts) -> dict[str, str]:
    def part(entry: Group, kind: str) -> str:
        return "".join(map(fonts.words, entry.find(kind)))

    return {part(entry, "sn"): part(entry, "sv") for entry in drawing.find("sp")}


def square_inches(picture: Group) -> float:
    size = picture.controls()
    width = (size.get("picwgoal") or 0) * (size.get("picscalex") or 100) / 100
    height = (size.get("pichgoal") or 0) * (size.get("picscaley") or 100) / 100
    return width * height / _INCH**2


def equation(group: Group, fonts: Fonts) -> str:
    found = (each for kind in ("moMathPara", "moMath") for each in group.find(kind))
    return equations.office(_as_xml(next(found, group), fonts))


def _as_xml(group: Group, fonts: Fonts) -> Element:
    """RTF spells an equation with the names of Word's XML."""
    element = etree.Element(group.kind.removeprefix("m") or "box")
    if group.kind == "mr" or not any(group.groups()):
        text = re.sub("[\0-\x1f\ufffe\uffff]", "", fonts.words(group))
        element.set("val", text)
        if not group.kind.endswith(("Pr", "Chr", "chr")):  # those are settings
            etree.SubElement(element, "t").text = text
        return element
    for inner in group.groups():
        if inner.kind != "mmathPict":
            node = _as_xml(inner, fonts)
            element.extend([node] if inner.kind.startswith("m") else list(node))
    return element
