"""Equations on one line, with their structure spelled out: (a+b)/2, 10⁻³, √(x).

Word and PowerPoint store them as Office Math; OpenDocument, EPUB and web pages as MathML.
"""

from __future__ import annotations

import re

from fanout.documents.markup.inline import APART, lowered, raised, spaced
from fanout.documents.trees import Element, name, value

_SIMPLE = re.compile(r"\d+(?:[.,]\d+)?|[^\W\d]|\([^()]*\)")
_UNSHOWN = frozenset({"del", "moveFrom", "annotation", "annotation-xml", "mphantom"})
_INVISIBLE = dict.fromkeys(range(0x2061, 0x2065))


def office(equation: Element) -> str:
    """For a span, since its ends may need a space that only its neighbours show."""
    return _office(equation).strip(" ")


def mathml(equation: Element) -> str:
    return _mathml(equation).strip(" ").translate(_INVISIBLE)


def fraction(above: str, below: str) -> str:
    return "/".join(
        each if _SIMPLE.fullmatch(each) else f"({each})" for each in map(_spaced, (above, below))
    )


def _spaced(text: str) -> str:
    return spaced(text).strip()


def _scripts(base: str, below: str = "", above: str = "") -> str:
    below, above = _spaced(below), _spaced(above)
    if (below or above) and APART in base and not base.endswith(")"):
        base = f"({_spaced(base)})"
    return base + (below and lowered(below)) + (above and raised(above))


def _root(radicand: str, degree: str) -> str:
    return f"{APART}{degree and raised(degree)}√({_spaced(radicand)})"


def _office(element: Element) -> str:
    kind = name(element)

    def part(tag: str) -> str:
        return "".join(each(tag))

    def each(tag: str) -> list[str]:
        return [_office(child) for child in element if name(child) == tag]

    def setting(tag: str, usual: str) -> str:
        given = value(element, f"{kind}Pr/{tag}")
        return usual if given is None else given

    match kind:
        case "t":
            return element.text or ""
        case "f" if setting("type", "bar") == "noBar":
            return f"{part('num')}; {part('den')}"
        case "f":
            return APART + fraction(part("num"), part("den")) + APART
        case "sSup" | "sSub" | "sSubSup":
            return _scripts(part("e"), part("sub"), part("sup"))
        case "sPre":
            return APART + _scripts("", part("sub"), part("sup")) + part("e")
        case "limLow":
            return _scripts(part("e"), below=part("lim"))
        case "limUpp":
            return _scripts(part("e"), above=part("lim"))
        case "rad":
            return _root(part("e"), part("deg"))
        case "nary":
            return f"{_scripts(setting('chr', '∫'), part('sub'), part('sup'))} {part('e')}"
        case "d":
            inner = setting("sepChr", "|").join(each("e"))
            return setting("begChr", "(") + inner + setting("endChr", ")")
        case "func":
            return f"{APART}{part('fName')}{APART}{part('e')}"
        case "acc":
            return part("e") + setting("chr", "\u0302")
        case "bar":
            return part("e") + ("\u0305" if setting("pos", "bot") == "top" else "\u0332")
        case "m":
            return "; ".join(each("mr"))
        case "mr":
            return ", ".join(each("e"))
        case "eqArr":
            return "; ".join(each("e")).replace("&", "")
        case "oMathPara":
            return "; ".join(each("oMath"))
    return "" if kind in _UNSHOWN else "".join(map(_office, element))


def _mathml(element: Element) -> str:
    kind = name(element)
    if kind in _UNSHOWN:
        return ""
    parts = [_mathml(child) for child in element]
    match kind, parts:
        case "mfrac", [above, below] if element.get("linethickness") in ("0", "0px", "0pt"):
            return f"{above}; {below}"
        case "mfrac", [above, below]:
            return APART + fraction(above, below) + APART
        case "msup" | "mover", [base, above]:
            return _scripts(base, above=above)
        case "msub" | "munder", [base, below]:
            return _scripts(base, below)
        case "msubsup" | "munderover", [base, below, above]:
            return _scripts(base, below, above)
        case "mroot", [radicand, degree]:
            return _root(radicand, degree)
        case "msqrt", _:
            return _root("".join(parts), "")
        case "mfenced", _:
            return element.get("open", "(") + ", ".join(parts) + element.get("close", ")")
        case "mtable", _:
            return "; ".join(parts)
        case "mtr", _:
            return ", ".join(parts)
        case "mmultiscripts", _:
            return " ".join(filter(None, parts))
        case "mspace", _:
            return " "
        case "mn", _:
            return APART * _follows_number(element) + (element.text or "").strip()
    text = element.text or ""
    return (text if kind == "mtext" else text.strip()) + "".join(parts)


def _follows_number(element: Element) -> bool:
    before = element.getprevious()
    return before is not None and name(before) == "mn"
