"""What a spreadsheet makes of a cell that nobody has edited: 007 is saved as 7, and 3/4 as a date.

Nothing tells that from an edit to the same effect, so whoever goes by this must say so.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Context, Decimal

from fanout.rows.conditions import number_of

_KEPT = Context(prec=15)  # digits
# Excel writes a CSV as it shows it, in eleven characters.
_OF_A_FRACTION = (Context(prec=9), Context(prec=10))
_WITH_AN_EXPONENT = (Context(prec=3), Context(prec=6))
_SHOWN_AS_MOMENT = re.compile(
    r"\d{1,4}(?:[-/.:T ]\d{1,4})+(?: [AP]M)?|(?:\d\d?-)?[A-Z][a-z]{2}-\d\d|\d\d?-[A-Z][a-z]{2}"
    r"|\d\d? [A-Z][a-z]{2} \d{4}"
)
_MONTH_AND_YEAR = re.compile(r"^([A-Z][a-z]{2})-(\d\d)$")
_SERIAL = re.compile(r"[1-7][0-9]{4}")  # a date whose cell has lost its format
_DAY_ZERO = datetime(1899, 12, 30)
_LEAP_YEAR = 2000
_LONGEST = 40  # characters of a number or a date


def is_rewritten(was: str, now: str, *, stored_as_number: bool = False) -> bool:
    """A workbook's number has more digits than anybody typed."""
    if _is_garbled(was, now):
        return True
    was, now = was.strip(), now.strip()
    if not 0 < len(was) <= _LONGEST or not 0 < len(now) <= _LONGEST:
        return False
    if was.lower() in ("true", "false"):
        return was.lower() == now.lower()
    before, after = list(_numbers(was)), list(_numbers(now))
    if before and after:
        after = list(map(_KEPT.plus, after)) if stored_as_number else after
        return any(each in after for number in before for each in _roundings(number, now))
    return _is_same_moment(was, now)


def key_of(id: str) -> str | Decimal:
    """The same for an id and for what a spreadsheet makes of it, if that is still one of a kind."""
    if (number := number_of(id)) is not None:
        return _KEPT.plus(number)
    return id.lower() if id.lower() in ("true", "false") else id


def _numbers(text: str) -> Iterator[Decimal]:
    scale = Decimal("0.01") if text.endswith("%") else 1
    text = re.sub(r"^\((.*)\)$", r"-\1", text.removesuffix("%"))
    if (number := number_of(text)) is not None:
        yield number * scale
    elif "," in text:  # which is a decimal mark in Berlin, and none in London
        either = (number_of(text.replace(",", mark)) for mark in ("", "."))
        yield from (each * scale for each in either if each is not None)


def _roundings(number: Decimal, shown: str) -> list[Decimal]:
    contexts = [_KEPT]
    if "E" in shown:
        contexts += _WITH_AN_EXPONENT
    elif number != number.to_integral_value():
        contexts += _OF_A_FRACTION
    return [number, *(each.plus(number) for each in contexts)]


def _is_same_moment(was: str, now: str) -> bool:
    """Both are read with the day first, or neither. A missing year is whichever it was given."""
    from dateutil import parser

    if _SERIAL.fullmatch(now):
        now = f"{_DAY_ZERO + timedelta(int(now)):%Y-%m-%d}"
    if not (_SHOWN_AS_MOMENT.fullmatch(now) and re.search(r"\d", was)) or was.isdigit():
        return False

    def read(text: str, year: int, day_first: bool) -> datetime:
        day_first &= not re.match(r"\d{4}", text)
        text = _MONTH_AND_YEAR.sub(r"\1 20\2", text)
        moment: datetime = parser.parse(
            text, default=datetime(year, 1, 1), dayfirst=day_first, ignoretz=True
        )
        return moment

    for day_first in (False, True):
        try:
            year = read(was, read(now, _LEAP_YEAR, day_first).year, day_first).year
            if read(was, year, day_first) == read(now, year, day_first):
                return True
        except (ValueError, OverflowError):
            pass
    return False


def _is_garbled(was: str, now: str) -> bool:
    """Saved in an alphabet that lacks its letters, or opened as if it were not UTF-8."""
    if was.isascii():
        return False
    misread = was.encode(errors="replace").decode("cp1252", "replace")
    if len(now) == len(misread):
        return all(a in (b, "\ufffd") for a, b in zip(misread, now, strict=True))
    return len(now) == len(was) and all(
        a == b or (b == "?" and not a.isascii()) for a, b in zip(was, now, strict=True)
    )
