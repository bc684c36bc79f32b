"""A test of one column by code, such as `animals>=20`.

What stands after the sign decides how cells are compared: as numbers, as dates, as yes or no, or
else as text, letter for letter. Quotation marks around it always make it text.
"""

from __future__ import annotations

import operator
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGNS = {"==": "=", "<>": "!=", **{sign: sign for sign in ("=", "!=", *_ORDERS)}}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}

_CONDITION = re.compile(r"""\s*("[^"]*"|'[^']*'|.*?)\s*((?:!=|[<>=])[<>=]*)\s*(.*?)\s*""", re.S)
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_JOINED = re.compile(r"(?:\s(?:and|or)\s|&&|\|\|).*[<>=]", re.I)
_MOMENT = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[T ]\d\d:\d\d.*)?)?|\d\d:\d\d(?::\d\d(?:\.\d+)?)?")

_LOOKALIKES = str.maketrans("−－＋．，", "--+.,")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
_AMOUNT = re.compile(r"([-+]?)([$£¥€₹]?)\s*([-+]?)(\d[\d.,'’\s]*?)\s*[$£¥€₹]?")
# Each way to write digits in groups, with its decimal mark.
_GROUPINGS = (
    (re.compile(r"\d+(?:\.\d+)?|[1-9]\d{0,2}(?:(?:,\d\d)*(?:[,'’\s]\d{3})+)(?:\.\d+)?"), "."),
    (re.compile(r"\d+,\d+|[1-9]\d{0,2}(?:[.'’\s]\d{3})+(?:,\d+)?"), ","),
)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2},\d{3}")


def number_of(value: object) -> Decimal | None:
    """The number in a cell, which may be text such as "20", "$1,200.50" or "12,5".

    None if there is none, or if it could be two: "1,234" is a thousand times more in London than
    in Berlin.
    """
    if isinstance(value, str):
        return _written(value.strip().translate(_LOOKALIKES))
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(str(value) if isinstance(value, float) else value)
    return number if number.is_finite() else None


def _written(text: str) -> Decimal | None:
    if _PLAIN.fullmatch(text):
        return Decimal(text)
    amount = _AMOUNT.fullmatch(text)
    if amount is None or (amount[1] and amount[3]):
        return None
    sign, currency, digits = amount[1] or amount[3], amount[2], amount[4]
    if _EITHER_WAY.fullmatch(digits) and currency in ("", "€"):
        return None
    for grouping, mark in _GROUPINGS:
        if grouping.fullmatch(digits):
            return Decimal(sign + re.sub(rf"[^\d{mark}]", "", digits).replace(mark, "."))
    return None


@dataclass(frozen=True, slots=True)
class Condition:
    column: str
    sign: str
    text: str
    """What cells are compared with. Empty to ask whether they are."""
    quoted: bool = False
    _number: Decimal | None = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_number", None if self.quoted else self._figure(self.text))

    @classmethod
    def parse(cls, text: str) -> Condition:
        """ValueError, with the way to write it, if `text` is no condition."""
        parts = _CONDITION.fullmatch(text)
        if parts is None or not _unquoted(parts[1]):
            raise ValueError(
                f"{text!r} is not a condition; write a column, one of = != < <= > >= and a value, "
                "such as 'animals>=20' (in quotes, or a shell takes > and < for itself)"
            )
        column, sign, value = parts.groups()
        if sign not in _SIGNS:
            raise ValueError(f"{text!r} has the sign {sign}; use one of = != < <= > >=")
        quoted = bool(_QUOTED.fullmatch(value))
        condition = cls(_unquoted(column), _SIGNS[sign], _tidy(_unquoted(value)), quoted)
        if mistake := condition._mistake():
            raise ValueError(f"{text!r} {mistake}")
        return condition

    def holds(self, value: object) -> bool:
        """An empty cell matches only `COLUMN=`. A list matches if any item does, or `!=` if all."""
        items = list(_items(value))
        if not self.text:
            return bool(items) == (self.sign == "!=")
        if self.sign in _ORDERS:
            return any(pair and _ORDERS[self.sign](*pair) for pair in map(self._pair, items))
        return bool(items) and any(map(self._equals, items)) == (self.sign == "=")

    def comparable(self, value: object) -> bool:
        """False for a cell that fails only because it cannot be ordered, as "many" in `n>5`."""
        return self.sign not in _ORDERS or all(map(self._pair, _items(value)))

    def __str__(self) -> str:
        column = _quoted(self.column) if re.search("[<>=]|!$", self.column) else self.column
        gap = " " * (not self.quoted and self.text.startswith(("<", ">", "=")))
        return f"{column}{self.sign}{gap}{_quoted(self.text) if self.quoted else self.text}"

    def _mistake(self) -> str | None:
        if self.sign in _ORDERS and not self.text:
            return f"has nothing to compare with; put a number or a date after {self.sign}"
        if self.quoted:
            return None
        if _JOINED.search(self.text) or (self.sign in _ORDERS and re.search("[<>=]", self.text)):
            return (
                "is more than one condition; give each on its own, and all must hold, "
                "or put the value in quotation marks"
            )
        known = self._number is not None or _MOMENT.fullmatch(self.text)
        if self.sign in _ORDERS and not known and re.match(r"\W*\d", self.text):
            return (
                f"compares with {self.text}, which is not plainly a number or a date; "
                "write a number like 1234.5, or a date like 2024-03-31"
            )
        return None

    def _equals(self, item: object) -> bool:
        truth = None if self.quoted else _TRUTHS.get(self.text.lower())
        if truth is not None:
            return _TRUTHS.get(_tidy(item).lower()) is truth
        pair = self._pair(item)
        return pair[0] == pair[1] if pair else _tidy(item) == self.text

    def _pair(self, item: object) -> tuple[object, object] | None:
        """The cell and the value as two of a kind, if they are."""
        if self._number is not None:
            number = self._figure(item)
            return None if number is None else (number, self._number)
        text = _tidy(item)
        if self.quoted:
            return text, self.text
        if not _MOMENT.fullmatch(self.text):
            return (text, self.text) if isinstance(item, str) and number_of(text) is None else None
        if not _MOMENT.fullmatch(text) or (text[2] == ":") != (self.text[2] == ":"):
            return None
        # Only as exactly as was asked, so that noon on the 31st is not after the 31st.
        moment = self.text.replace("T", " ")
        if len(text) == len("2024-03-31"):
            text += " 00:00:00"
        return text.replace("T", " ")[: len(moment)], moment

    def _figure(self, item: object) -> Decimal | None:
        """Percentages compare only with each other: 5 could mean 5% or 500%."""
        if not self.text.endswith("%"):
            return number_of(item)
        text = _tidy(item)
        return number_of(text[:-1]) if text.endswith("%") else None


def _items(value: object) -> Iterator[object]:
    """What a cell holds, which is nothing if it is empty."""
    for item in value if isinstance(value, list | tuple) else (value,):
        if item is not None and item != {} and _tidy(item):
            yield item


def _tidy(item: object) -> str:
    return unicodedata.normalize("NFC", str(item).strip().replace("\xa0", " "))


def _unquoted(text: str) -> str:
    return text[1:-1] if _QUOTED.fullmatch(text) else text


def _quoted(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'
