"""Bytes to text, whatever wrote them.

A byte-order mark or clean UTF-8 settles the matter. Otherwise each likely encoding is tried, and
the one whose text is least surprising wins (see `languages`). General detectors need more text
than a small CSV file or a mail holds, so one is asked only about what none of these explains.
"""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Iterator

from fanout.documents import languages
from fanout.documents.extracts import Unreadable, clean

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])
_CONTROL = re.compile("\0+|[\x01-\x07\x0e-\x19\x1c-\x1f]")
_HIGH = re.compile(rb"[\x80-\xff]")
_STRAY = re.compile("[\udc80-\udcff]+")
_ISO_2022 = re.compile(rb"\x1b\$[@B]")
_DISPUTED = re.compile(rb"[\0-\x7f]{0,2}[\x80-\xff]+[\0-\x7f]{0,3}")
_WINDOW_BYTES, _SAMPLE_BYTES = 32768, 1024
_MOST_REPEATS = 3

# In bits, as `languages` counts them.
_DECLARED = 24.0  # in favour of what a page or a mail says of itself, which is often stale
_WIDE_PRIOR = 8.0
_DOUBTFUL_PER_BYTE = 9.5

# What labels mean in practice: the superset that Windows writes under that name.
_SUPERSETS = {
    **dict.fromkeys(("ascii", "iso8859-1"), "cp1252"),
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    "shift_jis": "cp932",
    "big5": "cp950",
    "euc_kr": "cp949",
}


def plain(data: bytes) -> bool:
    """Whether `data` is UTF-8 text beyond doubt, so that decoding it takes no guesswork."""
    if len(data.translate(None, _CONTROLS)) != len(data):
        return False
    if data.isascii():
        return not _ISO_2022.search(data)
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def decode(data: bytes, declared: str | None = None) -> str:
    """The text in `data`, with LF line ends and no byte-order mark. ValueError if it is binary.

    `declared` is the character set that the text's container names, if any.
    """
    if plain(data):
        return clean(data.decode())
    text = _decoded(data, detect(data, declared))
    return clean(text.removesuffix("\x1a"))  # the end-of-file mark of old exports


def detect(data: bytes, declared: str | None = None) -> str:
    """The codec of a text, or of a stretch of it. ValueError if it is binary."""
    if plain(data):
        return "utf-8"
    marked = next((codec for mark, codec in _MARKS if data.startswith(mark)), None)
    codec = marked or _guess(data, _codec(declared))
    opening = data[: 4 * _WINDOW_BYTES]  # no character takes more than four
    if codec is None or not _textual(_decoded(opening, codec)[:_WINDOW_BYTES]):
        raise Unreadable("binary data, not text; save it as text, or leave it out")
    return codec


def without_strays(text: str) -> str:
    """Stray bytes in UTF-8 were nearly always pasted or appended by a Windows program."""
    return _STRAY.sub(
        lambda stray: stray[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace"), text
    )


def _decoded(data: bytes, codec: str) -> str:
    if codec != "utf-8":
        return data.decode(codec, "replace")
    return without_strays(data.decode("utf-8", "surrogateescape"))


def _codec(label: str | None) -> str | None:
    try:
        b"a".decode(label or "", "replace")  # refuses codecs that do not make text
        name = codecs.lookup(label or "").name
    except (LookupError, ValueError):
        return None
    return None if name.startswith("utf") else _SUPERSETS.get(name, name)


def _guess(data: bytes, declared: str | None) -> str | None:
    if data.isascii() and _ISO_2022.search(data):
        return "iso2022_jp_ext"
    # Hardly anything else is valid UTF-8, however much a stray NUL makes a short text surprise.
    if not data.isascii() and plain(data.replace(b"\0", b"")) and _textual(_decoded(data, "utf-8")):
        return "utf-8"
    sample = _sample(data)
    cost, codec = min(_candidates(sample, declared), default=(0.0, None))
    if cost <= _DOUBTFUL_PER_BYTE * len(sample) + _DECLARED:
        return codec
    from charset_normalizer import from_bytes

    best = from_bytes(sample).best()
    return best.encoding if best and best.coherence else None


def _sample(data: bytes) -> bytes:
    """The bytes that encodings disagree on, with a little of what surrounds them."""
    high = _HIGH.search(data)
    start = max(0, high.start() - 64) // 4 * 4 if high else 0  # aligned for the wide encodings
    window = data[start : start + _WINDOW_BYTES]
    if high and len(data) > _SAMPLE_BYTES and b"\0" not in data[:_WINDOW_BYTES]:  # so not wide
        # Only a few of each, or a name that a table repeats in every row would outvote the rest.
        pieces = Counter(_DISPUTED.findall(window))
        window = b"".join(piece * min(count, _MOST_REPEATS) for piece, count in pieces.items())
    return window[:_SAMPLE_BYTES]


def _candidates(sample: bytes, declared: str | None) -> Iterator[tuple[float, str]]:
    """Each encoding that makes text of the sample, with how surprising that text is."""
    if _textual(text := _decoded(sample, "utf-8")):
        strays = sum(map(len, _STRAY.findall(sample.decode("utf-8", "surrogateescape"))))
        yield languages.surprise_in_any(text) + strays * languages.UNKNOWN, "utf-8"
    for codec in _WIDE:
        if text := _attempt(sample, codec):
            yield languages.surprise_in_any(text) + _WIDE_PRIOR, codec
    for codec, written in languages.BY_ENCODING.items():
        if text := _attempt(sample, codec):
            cost = min(language.surprise(text) for language in written)
            yield cost - _DECLARED * (codec == declared), codec
    if declared and declared not in languages.BY_ENCODING and (text := _attempt(sample, declared)):
        yield languages.surprise_in_any(text) - _DECLARED, declared


def _attempt(sample: bytes, codec: str) -> str:
    """The sample as text in this encoding, or nothing. A long one may have a little damage."""
    text = sample.decode(codec, "replace")
    return text if text.count("\ufffd") <= len(text) // 50 and _textual(text) else ""


def _textual(text: str) -> bool:
    """A few stray control characters are common in logs and exports. Many mean binary data."""
    controls = _CONTROL.findall(text)
    holes = sum(run[0] == "\0" for run in controls)
    padded = text.count("\0") * 2 > len(text)
    return not padded and holes <= 1 + len(text) // 500 and len(controls) <= 1 + len(text) // 30
