"""Plain text, Markdown and the like: kept as it is, so that line numbers are the file's."""

import re

from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extracted, Gap, Unreadable
from fanout.documents.tables import sniff

_FOREIGN = {
    rb"ID3[\2-\4]|OggS\0|fLaC\0|RIFF....(WAVE|AVI )|\0...ftyp": (
        "(sound or video); give its transcript instead"
    ),
    rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ][0 ][0\0]": (
        "(an archive other than zip); unpack it first"
    ),
}
_SIGNATURES = [(re.compile(pattern, re.S), advice) for pattern, advice in _FOREIGN.items()]
_DATA = re.compile(
    r"data:([\w.+-]+/[\w.+-]+)(?:;[\w=.-]+)*;base64,[\w+/=%-]{64,}(?:\n[A-Za-z0-9+/]{60,}=*)*",
    re.A,
)


def read(data: bytes, context: ReadContext) -> Extracted:
    for signature, advice in _SIGNATURES:
        if signature.match(data):
            raise Unreadable(f"unknown format {advice}")
    try:
        text, gaps = without_data(decode(data))
    except Unreadable as error:
        raise Unreadable(f"unknown format: {error}") from None
    return Extracted("", text, gaps=tuple(gaps), delimiter=sniff(text, declared=False))


def without_data(text: str) -> tuple[str, list[Gap]]:
    """The same lines, less the files that are written into them as base64: no model reads that."""
    if ";base64," not in text:
        return text, []
    kinds = dict.fromkeys(match[1] for match in _DATA.finditer(text))
    why = "a file written into the text as base64; save it separately"
    gaps = [(f"embedded {k}", why) for k in kinds if not k.startswith(("image/", "font/"))]
    return _DATA.sub(lambda m: f"data:{m[1]},omitted" + "\n" * m[0].count("\n"), text), gaps
