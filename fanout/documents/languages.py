"""How surprising a text is, in bits, as writing in a given language.

Bytes decoded with the wrong encoding come out as rare characters in unlikely company, so they cost
more bits than the right text does. The figures are rough logarithms of how often things occur.
"""

from __future__ import annotations

import functools
import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

UNKNOWN = 22.0

_PUNCTUATION = "’“”–«»—‘…€£°\xa0×·•©®™§„¿¡±½²µ¼¾¥¢³"
_WIDE_PUNCTUATION = "，。、：；？！（）「」『』《》“”‘’・…\u3000【】～ー々"

_LETTER = r"[^\W\d_a-zA-Z]"  # beyond ASCII
_BESIDE_ASCII = re.compile(rf"[a-zA-Z](?={_LETTER})|{_LETTER}(?=[a-zA-Z])")
_CLUSTERED = re.compile(rf"(?<={_LETTER}){_LETTER}")
_MARK_IN_WORD = re.compile(r"(?<=[^\W\d])(?:[^\x00-\x7f\w’–—\xa0·…]|[³¹¼¾])(?=[^\W\d])")
# Where a currency's sign would stand, as in "Ł1" for "£1".
_FOR_A_SIGN = re.compile(rf"(?<![^\W\d])(?![ºªµ½¼¾²³])(?:{_LETTER}(?=\d)|(?<=\d){_LETTER}\b)")
_BEYOND_ASCII = re.compile(r"(?=(.[^\x00-\x7f]|[^\x00-\x7f].))")
_LONE_KANA = re.compile("(?<![｡-ﾟ])[｡-ﾟ](?![｡-ﾟ])")
_SPACED = re.compile(rf"{_LETTER} (?={_LETTER})")


def _ascii(character: str) -> float:
    if character.islower() or character in " \n\r":
        return 4.5
    if character.isalnum() or character in ".,\t":
        return 6.0
    return 8.0 if character.isprintable() else UNKNOWN


@dataclass(frozen=True)
class _Alphabet:
    prior: float
    letters: str
    """Those beyond ASCII, commonest first."""
    latin: bool = True

    def surprise(self, text: str) -> float:
        bits = self.prior + sum(self._cost(c) * n for c, n in _counts(text).items())
        # Accented letters keep company with plain ones. Other alphabets keep to themselves.
        clustered, beside_ascii, misplaced = _company(text)
        if self.latin:
            bits += len(_FOR_A_SIGN.findall(text)) * 14
        return bits + misplaced * 7 + (clustered * 2.5 if self.latin else beside_ascii * 9)

    def _cost(self, character: str) -> float:
        if character.isascii():
            return _ascii(character)
        if (rank := self.letters.find(character.lower()[0])) >= 0:
            bits = 5.0 + 1.5 * math.log2(rank + 1) if self.latin else 2.0 + math.log2(rank + 1)
            return bits + character.isupper()
        if (rank := _PUNCTUATION.find(character)) >= 0:
            return 7.0 + math.log2(rank + 1)
        return 15.0 if character.isprintable() else UNKNOWN


@dataclass(frozen=True)
class _Ideographs:
    prior: float
    commonest: str
    codec: str
    everyday: tuple[int, int]
    """Each national standard keeps its few thousand everyday characters in one range."""
    kana: bool = False
    spaced: bool = False

    def surprise(self, text: str) -> float:
        bits = self.prior + sum(self.cost(c) * n for c, n in _counts(text).items())
        spaces = 0 if self.spaced else len(_SPACED.findall(text))
        return bits + _company(text)[1] * 5 + spaces * 3 + len(_LONE_KANA.findall(text)) * 10

    def cost(self, character: str) -> float:
        if character.isascii():
            return _ascii(character)
        if character in _WIDE_PUNCTUATION or (self.kana and "ぁ" <= character <= "ヶ"):
            return 7.5
        if character in self.commonest:
            return 8.5
        if self.kana and "ｦ" <= character <= "ﾟ":  # half-width, and one byte each
            return 7.0
        code = int.from_bytes(character.encode(self.codec, "ignore"))
        if self.everyday[0] <= code <= self.everyday[1] or "！" <= character <= "～":
            return 12.5
        return 18.0 if code and character.isprintable() else UNKNOWN


@functools.lru_cache(maxsize=1)  # several languages are asked about one text in turn
def _counts(text: str) -> Counter[str]:
    return Counter(text)


@functools.lru_cache(maxsize=1)
def _company(text: str) -> tuple[int, int, int]:
    """Letters beyond ASCII beside their like, beside ASCII, and capitals or marks inside words."""
    capitals = sum(a.islower() and b.isupper() for a, b in _BEYOND_ASCII.findall(text))
    misplaced = capitals + len(_MARK_IN_WORD.findall(text))
    return len(_CLUSTERED.findall(text)), len(_BESIDE_ASCII.findall(text)), misplaced


_JAPANESE = _Ideographs(
    3,
    "日一人年大十二本中長出三時行見月分後前生五間上東四今金九入学高円子外八六下来気小七山話女北"
    "会社者事業国地合市内方定場員立開手力問代明動京目通言理体田主題意不作用度新家数名発的部対使表",
    "cp932",
    (0x889F, 0x9872),
    kana=True,
)
_SIMPLIFIED = _Ideographs(
    3,
    "的一是不了在人有我他这个们中来上大为和国地到以说时要就出会可也你对生能而子那得于着下自之年过"
    "发后作里用道行所然家种事成方多经么去法学如都同现当没动面起看定天分还进好小部其些主样理心本前"
    "开但因只从想实日者意无力与长把机十民第公此已工使情明性知全三又关点正业外将两高间由问很最重并"
    "物手应向头文体政相见被利什二等产或新制加月话合回特代内信表化给位次度门任常先海通教原东提立及"
    "比员解水名处入几口认条平系气题活更别打变四总何电数安少报结反受目量建务做接场件计管期市金北京",
    "gb2312",
    (0xB0A1, 0xD7F9),
)
_TRADITIONAL = _Ideographs(
    4,
    _SIMPLIFIED.commonest
    + "這個們來為國說時會對於著過發後裡種經麼學現當沒動還進樣開從實無與長機關點業將兩間問並應頭體"
    "見產話內給門東員處幾認條氣題別變總電數報結務場計台資檔",
    "cp950",
    (0xA440, 0xC67E),
)
_KOREAN = _Ideographs(
    5,
    "이다의는에을를하가고지한로기서은사도리자어수대시인나정일아있부해으적들니상제보전그만스주라과"
    "구장것여게성위용소화동원면습합요세없파국회안내문우경연비계신되할않입무관중개공실오했음된트드",
    "euc_kr",
    (0xB0A1, 0xC8FE),
    spaced=True,
)
_IDEOGRAPHS = (_JAPANESE, _SIMPLIFIED, _TRADITIONAL, _KOREAN)

_CENTRAL = (
    _Alphabet(5, "łęążóśćńź"),
    _Alphabet(5, "íáěéřžýčšůúňťďóľôäĺŕ"),
    _Alphabet(5, "áéöóőíüúű"),
    _Alphabet(5, "ăîşţâ"),
    _Alphabet(5, "čšžćđ"),
)
_CYRILLIC = "оеаинтсрвлкмдпуяыіьгзбчйхжшюцщэфъёїєґ"

BY_ENCODING: dict[str, tuple[_Alphabet | _Ideographs, ...]] = {
    "cp1252": (
        _Alphabet(0, "éèàêçôîùâûëïüœ"),
        _Alphabet(0, "üäöß"),
        _Alphabet(0, "óíáéñúüºª"),
        _Alphabet(0, "ãçéáíóêõúàâôºª"),
        _Alphabet(1, "èàùòìéóíïçú"),
        _Alphabet(1, "äåöøæé"),
        _Alphabet(6, "ðáíóþæúöéý"),
    ),
    "cp932": (_JAPANESE,),
    "gb18030": (_SIMPLIFIED, _Ideographs(9, _TRADITIONAL.commonest, "cp950", (0xA440, 0xC67E))),
    "cp950": (_TRADITIONAL,),
    "cp949": (_KOREAN,),
    "euc_jp": (_Ideographs(13, _JAPANESE.commonest, "cp932", _JAPANESE.everyday, kana=True),),
    "cp1250": _CENTRAL,
    "iso8859-2": tuple(_Alphabet(7, language.letters) for language in _CENTRAL),
    "cp1254": (_Alphabet(5, "ıüşçğöiâî"),),
    "cp1257": (_Alphabet(9, "šėųįžąūčę"), _Alphabet(9, "āēīšūņļžķģč")),
    "cp1251": (_Alphabet(11, _CYRILLIC, latin=False),),
    "koi8-r": (_Alphabet(16, _CYRILLIC, latin=False),),
    "cp1253": (_Alphabet(12, "αοτιενρσηκπμυλςίόάέδγήωχθύφώβξζψϊ", latin=False),),
    "cp1255": (_Alphabet(14, "יוהלארתבמשנעםדקחפסכגטצןזךףץ", latin=False),),
    "cp1256": (_Alphabet(14, "اليمونرتبةدعسفهكقأحجشطصىخإذضزثغءئظآؤ،", latin=False),),
    "cp874": (_Alphabet(14, "านรอก่เงม้ัยีลวดิทสตะปบคหแพขจไชใุื็ูโำ์ผถึซศณธษฟญภฐฉฝ", latin=False),),
}


def surprise_in_any(text: str) -> float:
    """For Unicode, which can hold any language. A text keeps to a few of its blocks."""
    bits, blocks = 0.0, set()
    for character, count in _counts(text).items():
        if character.isascii():
            cost = _ascii(character)
        elif not character.isprintable() and not character.isspace():
            cost = 2 * UNKNOWN
        elif character.isalpha() and unicodedata.east_asian_width(character) == "W":
            cost = min(language.cost(character) for language in _IDEOGRAPHS)
        elif character in _WIDE_PUNCTUATION or character in _PUNCTUATION:
            cost = 8.0
        else:
            cost = 7.0
            blocks.add(ord(character) >> 7)
        bits += cost * count
    return bits + 14 * len(blocks)
