"""Fonts that show something other than the character stored: "m" in Symbol is "µ"."""

from __future__ import annotations

import functools
import re

UNKNOWN = "\ufffd"
_PRIVATE = 0xF000  # Office also stores such a font's characters from here on


def _table(rows: dict[int, str]) -> dict[int, str]:
    return {first + n: shown for first, row in rows.items() for n, shown in enumerate(row)}


_FONTS = {
    "symbol": _table({
        0x21: "!∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾",
        0x61: "αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼",
        0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…||↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑",
        0xE6: "⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪",
        0xF1: "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
    }),
    "wingdings": _table({
        0x22: "✂",
        0x28: "☎✆✉✉",
        0x43: "👍👎☜☞☝☟",
        0x4A: "☺😐☹",
        0x6C: "●❍■☐☐❑❒⬧⧫◆❖⬥☒",
        0x80: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
        0x9E: "·•▪○○○◉◎○▪☐",
        0xAB: "★",
        0xD8: "➢",
        0xDF: "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⇔⇕",
        0xFB: "✗✓☒☑",
    }),
    "wingdings2": _table({0x4F: "✗✓☒☑☒☒", 0x97: "●●○", 0xA2: "■☐"}),
    "wingdings3": _table({0x70: "▲▼△▽◀▶"}),
    "webdings": _table({0x33: "◀▶▲▼", 0x61: "✓", 0x63: "☐", 0x67: "■", 0x6E: "●", 0x72: "✗"}),
    "marlett": _table({0x61: "✓✓", 0x72: "✗"}),
}  # fmt: skip
# LibreOffice draws both Symbol and Wingdings in a font of its own. Some codes are usual in either.
_FONTS["opensymbol"] = {
    **{code: shown for code, shown in _FONTS["symbol"].items() if chr(code) not in "Jlnoqv¨àè"},
    **{code: _FONTS["wingdings"][code] for code in (0xA7, 0xD8, 0xFB, 0xFC, 0xFD, 0xFE)},
}
_UNMAPPED = re.compile("[\uf020-\uf0ff]")
_SUBSET = re.compile(r"^[A-Z]{6}\+|(?:MT)?(?:[-,]\w*)?$|\W")


def shown(text: str, font: str | None) -> str:
    table = _translation(font or "")
    return (
        text.translate(table) if table else text if text.isascii() else _UNMAPPED.sub(UNKNOWN, text)
    )


def character(code: int, font: str | None) -> str:
    """A character that is given by its number in a font."""
    if _translation(font or "") and code < 0x100:
        code += _PRIVATE
    text = shown(chr(code), font)
    return UNKNOWN if "\ue000" <= text <= "\uf8ff" else text


def private(text: str, font: str | None) -> str:
    """As `shown`, for a format in which only the private characters are still to be translated."""
    return _UNMAPPED.sub(lambda found: shown(found[0], font), text)


def bullet(text: str, font: str | None) -> str:
    """A list's bullet. Only a box or a tick says more than a dash would."""
    mark = shown(text, font).strip()
    return mark if mark in ("☐", "☑", "☒", "✓", "✔", "✗", "✘") else "-"


@functools.lru_cache(256)
def _translation(font: str) -> dict[int, str]:
    name = _SUBSET.sub("", font).lower()
    if name not in _FONTS:
        return {}
    known = {0x20: " ", **_FONTS[name]}
    # A character that Symbol has anyway is meant as it was typed: a "µ" is no "∝".
    typed = {ord(each) for each in known.values() if name == "symbol" and not each.isascii()}
    stored = set(range(0x21, 0 if name == "opensymbol" else 0x100)) - typed - {0xA0}
    codes = [*stored, *range(_PRIVATE + 0x20, _PRIVATE + 0x100)]
    return {code: known.get(code & 0xFF, UNKNOWN) for code in codes}
