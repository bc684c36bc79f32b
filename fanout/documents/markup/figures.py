"""A spreadsheet's value with the meaning that its number format gives it.

Units, currencies, scales and leading zeros are kept. Numbers are not rounded or grouped, and dates
are written the ISO way, since "03/04" means one day in London and another in New York.
"""

from __future__ import annotations

import datetime
import functools
import math
import operator
import re
from dataclasses import dataclass

from fanout.documents.markup.inline import hidden

# Files name these by number. Only what changes the meaning is spelled out.
BUILT_IN = {
    **dict.fromkeys((5, 6, 7, 8, 42, 44), "$0"),
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((14, 15, 16, *range(27, 32), 34, 35, 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((18, 19, 20, 21, 32, 33, 45), "hh:mm:ss"),
    17: "mmm-yy",
    22: "yyyy-mm-dd hh:mm",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
}

_TOKEN = re.compile(r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]0+|s\.0+|.', re.I | re.S)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d+(?:\.\d*)?)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.I)
_PLACEHOLDERS = ("0", "#", "?", "general", "@")
_DAY = 86400


@dataclass(frozen=True, slots=True)
class _Section:
    """One of a format's parts: for positive numbers, negative ones, zero, or text."""

    condition: tuple[str, float] | None
    calendar: str
    """Its letters for the parts of a date or a time, with "[" for a duration."""
    before: str
    digits: tuple[str, ...] | None
    """The whole number's placeholders and what stands between them. None if no value shows."""
    after: str
    scale: float


def number(value: float, code: str, *, from_1904: bool = False) -> str:
    if not math.isfinite(value):
        return str(value)
    sections = _sections(code)[:3]
    index = _choose(sections, value)
    section = sections[index]
    if section.calendar:
        return _moment(value, section.calendar, from_1904) or _plain(value)
    if section.digits is None:
        words = section.before.strip()
        if not words:
            return hidden(_plain(value)) if value else "0"
        return "0" if value == 0 and not any(map(str.isalnum, words)) else words
    before, after = section.before, section.after
    figure = _filled(_plain(abs(value * section.scale if section.scale != 1 else value)), section)
    if value >= 0:
        return f"{before}{figure}{after}".strip()
    if index and _signs_in_words(section, sections[0]):
        return f"{before}{figure}{after}".strip()
    if index:  # brackets or a colour may stand for the minus
        before, after = _unsigned(before, sections[0].before), _unsigned(after, sections[0].after)
    return f"-{before.lstrip()}{figure}{after}".strip()


def text(value: str, code: str) -> str:
    sections = _sections(code)
    section = sections[3] if len(sections) > 3 else sections[-1]
    if section.digits is not None and "@" in section.digits:
        return f"{section.before}{value}{section.after}"
    return (section.before.strip() or hidden(value)) if len(sections) > 3 else value


def _plain(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _unsigned(negative: str, positive: str) -> str:
    """What stands beside a negative number, less the signs that a positive one has not."""
    for sign in "-−()":
        negative = negative.replace(sign, "", max(negative.count(sign) - positive.count(sign), 0))
    return negative


def _signs_in_words(negative: _Section, positive: _Section) -> bool:
    """As in "500 DR" or "▼5%", where a minus would say it twice."""

    def words(section: _Section) -> str:
        return re.sub(r"[-−()+\s]", "", section.before + section.after)

    signed = re.search("[-−(]", negative.before + negative.after)
    return not signed and bool(set(words(negative)) - set(words(positive)))


def _choose(sections: tuple[_Section, ...], value: float) -> int:
    if not any(section.condition for section in sections):
        index = 0 if value > 0 else 1 if value < 0 else 2
        usable = index < len(sections) and "@" not in (sections[index].digits or ())
        return index if usable else 0
    for index, section in enumerate(sections):
        if not section.condition or _COMPARISONS[section.condition[0]](value, section.condition[1]):
            return index
    return 0


def _filled(figure: str, section: _Section) -> str:
    """With the zeros and dashes of a postcode, an account or a telephone number."""
    whole, point, decimals = figure.partition(".")
    if "e" in figure or not section.digits or section.digits == ("0",):
        return figure
    first = next(n for n, token in enumerate(section.digits) if token in _PLACEHOLDERS)
    rest, shown = whole, ""
    grouping = "#" in section.digits and not "".join(section.digits).strip("0#? ,\xa0")
    for token in reversed(section.digits[first:]):
        if token in _PLACEHOLDERS:
            rest, shown = rest[:-1], (rest[-1:] or "0" * (token == "0")) + shown
        elif not grouping:
            shown = token.removeprefix('"') + shown
    return rest + shown + point + decimals


@functools.lru_cache(4096)
def _sections(code: str) -> tuple[_Section, ...]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code or "General"):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token.lower() if token.lower() == "general" else token)
    return tuple(map(_section, groups))


def _section(tokens: list[str]) -> _Section:
    conditions = [(m[1], float(m[2])) for m in map(_CONDITION.fullmatch, tokens) if m]
    condition = conditions[0] if conditions else None
    places = [n for n, token in enumerate(tokens) if token in _PLACEHOLDERS]
    if not places:
        letters = [t[0].lower() for t in tokens if t.lower()[:2] in ("y", "m", "d", "h", "s", "s.")]
        calendar = "".join(letters) + "[" * any(map(_ELAPSED.fullmatch, tokens))
        words = "".join(map(_literal, tokens))
        if not words and condition:
            return _Section(condition, "", "", (), "", 1)
        return _Section(condition, calendar, words, None, "", 1)
    first, last = places[0], places[-1] + 1
    first -= tokens[first - 1 : first] == ["."]
    inner, tail = tokens[first:last], tokens[last:]
    thousands = 0
    while tail[:1] in ([","], ["."]):
        thousands, tail = thousands + (tail[0] == ","), tail[1:]
    whole = inner[: inner.index(".")] if "." in inner else inner
    thousands += len(whole) - len("".join(t[0] for t in whole).rstrip(","))
    before, after = "".join(map(_literal, tokens[:first])), "".join(map(_literal, tail))
    fraction = "/" in inner or (inner[-1] == "?" and tail[:1] == ["/"])
    if fraction or set(inner) == {"?"}:
        # A fraction is given as its value. Accounts show zero as a dash, padded with "?".
        whole, after = [], re.sub(r"^/\d+", "", after)
        before = before if fraction else before.replace("-", "")
    digits = tuple(t if t in _PLACEHOLDERS else _between(t) for t in whole if t != ",")
    scale = 100 ** tokens.count("%") / 1000**thousands
    return _Section(condition, "", _single(before), digits, _single(after), scale)


def _between(token: str) -> str:
    """A literal among digits. One that looks like a placeholder keeps a quote before it."""
    literal = _literal(token)
    return f'"{literal}' if literal in _PLACEHOLDERS else literal


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency, then its locale
        return token[2:-1].partition("-")[0]
    if len(token) > 1 and token[0] in '"\\':
        return token[1:].removesuffix('"') if token[0] == '"' else token[1]
    if len(token) > 1:
        return " " if token[0] == "*" else ""
    return token


def _single(text: str) -> str:
    return re.sub(r"\s+", " ", text)


def _moment(days: float, letters: str, from_1904: bool) -> str:
    """Empty for a number that is no date."""
    seconds = round(abs(days) * _DAY, 3)
    if "[" in letters:
        return "-" * (days < 0) + _clock(seconds, 1)
    if not 0 <= days < 2_950_000:
        return ""
    timed = "h" in letters or "s" in letters
    if timed and "y" not in letters and "d" not in letters:
        return _clock(seconds % _DAY, 2)
    # Excel takes 1900 for a leap year, so its first two months are a day out.
    epoch = datetime.datetime(1904, 1, 1) if from_1904 else datetime.datetime(1899, 12, 30)
    moment = epoch + datetime.timedelta(days < 60 and not from_1904, round(seconds))
    if not timed and "y" not in letters and ("m" in letters) != ("d" in letters):
        named = letters.count(letters[0]) > 2
        part = {"m": ("%m", "%B"), "d": ("%d", "%A")}[letters[0]][named]
        return moment.strftime(part)
    if "d" not in letters and not timed:
        return moment.strftime("%Y-%m" if "m" in letters else "%Y")
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def _clock(seconds: float, width: int) -> str:
    minutes, rest = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours:0{width}}:{minutes:02}:" + f"{rest:06.3f}".rstrip("0").removesuffix(".")
