"""Whether a cut falls inside an amount: a number with its sign, power, currency or unit."""

from __future__ import annotations

import re

from merge.spans import SMALL_DIGITS

_SYMBOL = "[$¢£¥₠-₿]"
_CODES = (
    "AED|AUD|BRL|BTC|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|ILS|INR|JPY|KRW|MXN|NOK|NZD|PLN|RMB|RUB"
    "|SAR|SEK|SGD|USD|ZAR"
)
_SCALES = """hundred thousand million billion trillion dozen lakh crore k m b bn mn mln bln tn mio
    mrd millionen milliarde milliarden milliard millones"""
_MONEY = """dollar euro pound cent pence penny yen yuan rupee franc peso rouble ruble krona kronor
    krone kroner kr zł kč buck quid"""
_MEASURES = """percent percentage pct bp pp ppm ppb degree g kg mg μg ug mcg ng pg t lb oz gram kilo
    kilogram milligram microgram ton tonne ounce l ml dl cl μl ul litre liter gallon mol mmol μmol
    nmol pmol iu meq km cm mm μm nm metre meter kilometre kilometer centimetre centimeter millimetre
    millimeter mile inch inches ft foot feet yard acre hectare mph kph rpm v kv mv w kw mw gw kwh
    mwh mah volt watt hz khz mhz ghz db kpa psi mmhg kcal kj calorie kda kb mb gb tb kib mib gib
    byte kilobyte megabyte gigabyte terabyte kbps mbps gbps"""
_TIMES = "s ms sec second min minute h hr hour day week month year yr decade am pm"
_SINGULARS = re.findall(r"\w+", f"{_CODES} {_SCALES} {_MONEY} {_MEASURES} {_TIMES}".casefold())
_UNITS = frozenset([*_SINGULARS, *(f"{unit}s" for unit in _SINGULARS if len(unit) > 1)])

_ONES = "one|two|three|four|five|six|seven|eight|nine"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_LARGE = "hundred|thousand|million|billion|trillion"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_SPELLED = f"{_ONES}|{_TEENS}|{_TENS}|{_LARGE}"
_NUMERALS = "〇零一二三四五六七八九十百千万萬亿億"

_NUMBER_LAST = re.compile(
    rf"(?:[\d{SMALL_DIGITS}{_NUMERALS}]|\s\(\d+\)|\d\s?(?:[kmb]|bn|mn)|\b(?:{_SPELLED}))\Z", re.I
)
_UNIT_NEXT = re.compile(
    rf"""(?:\(\d+\)\s+)?(?:(?:business|working|calendar|square|cubic|US)\s+)?
    (?: [%‰°℃℉百千万萬亿億元円块塊吨噸克米天日年岁歲倍] | {_SYMBOL}(?!\s?\d) | per\s+cent\b
      | [美欧歐港]元 | 公[斤里] | 毫[克米升] | [个個]月 | 小[时時] | 分[钟鐘] | ドル | ユーロ
      | (?!(?-i:{_CODES})\s?\d) (?![a-z]-[a-z]) (?P<word>[a-zµμłč]++)(?!['’]\w) )""",
    re.VERBOSE | re.IGNORECASE,
)
_CURRENCY_LAST = re.compile(rf"(?:{_SYMBOL}|\b(?:{_CODES}|Rs)|[≤≥<]|(?<![-=])>)\Z")
# It is tried at the cut, which is marked with a NUL in the text around it.
_IN_NUMBER = re.compile(
    rf"""\0(?:
        (?<=\d\0)(?:[.,:/'’–]?\d | \s?[{SMALL_DIGITS}] | \s\d+/\d | \s?[×x*·]\s?10)  # 5|,000
      | (?<=\d[.,:/–^]\0)\d | (?<=[⁻⁺]\0)\w                                           # 1.|5
      | (?<=[-−–]\0){_SYMBOL}?\d | (?<=\s\.\0)\d                                      # -|5
      | (?<=[A-Z]\0)\$\s?\d                                                           # HK|$5
      | (?<=[{_NUMERALS}]\0)[{_NUMERALS}]
    )""",
    re.VERBOSE,
)
_SPACE = r"(?:\s|\s*\n\s*)?"  # two spaces part columns
# Numbers of several words: how one may begin, and how it may then go on.
_NUMBERS_IN_WORDS = [
    (re.compile(rf"(?:{begins}){_SPACE}\Z", re.I), re.compile(rf"{_SPACE}(?:{goes_on})\b", re.I))
    for begins, goes_on in [
        (r"\d", r"\d{3}"),
        (rf"\b(?:{_TENS})", _ONES),
        (rf"\b(?:{_LARGE})", rf"(?:and\s+)?(?:{_SPELLED})"),
        (rf"\d|\b(?:{_SPELLED})", rf"{_LARGE}|and\s+a\s+half|point\s+(?:{_ONES})"),
    ]
]
_RATE_OR_POWER = re.compile(r"/[A-Za-z]|\^[-−(]?\w")
_AMOUNT_LAST = re.compile(r"\d\s?[A-Za-zµμ]{0,6}\Z")
_DIGIT = re.compile(rf"[\d{SMALL_DIGITS}{_NUMERALS}]")
_NUMBER_WORDS = tuple(_SPELLED.split("|"))


def bears_on_amount(word: str) -> bool:
    """Whether a cut beside this word, which has only ASCII letters, could be inside an amount."""
    return word.lower() in _UNITS or word.lower() in _NUMBER_WORDS or word == "Rs"


def loses_start(before: str, after: str) -> bool:
    """Whether the text after a cut starts with the rest of an amount: `$|5`, `twenty |five`."""
    if after[:1].isdigit() and _CURRENCY_LAST.search(before.rstrip()[-5:]):
        return True
    return _splits_number(before, after)


def loses_end(before: str, after: str) -> bool:
    """Whether the text before a cut ends with only a part of an amount: `5| bn`, `5 mg|/kg`."""
    if _splits_number(before, after):
        return True
    if not _near_number(before):
        return False
    if _RATE_OR_POWER.match(after):
        return bool(_AMOUNT_LAST.search(before))
    unit = _UNIT_NEXT.match(after.lstrip())
    if not unit or (unit["word"] and unit["word"].casefold() not in _UNITS):
        return False
    return bool(_NUMBER_LAST.search(before))


def _splits_number(before: str, after: str) -> bool:
    if _IN_NUMBER.match(f"{before}\0{after}", len(before)):
        return True
    return _near_number(before) and any(
        goes_on.match(after) and begins.search(before) for begins, goes_on in _NUMBERS_IN_WORDS
    )


def _near_number(before: str) -> bool:
    """Few cuts come after a number, and this is quicker to see than what follows it."""
    last = before.rstrip()[-10:].lower()
    return last.endswith(_NUMBER_WORDS) or bool(_DIGIT.search(last))
