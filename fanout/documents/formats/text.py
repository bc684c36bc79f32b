"""Plain text, Markdown, CSV and the like: kept as it is, so that line numbers are the file's."""

import re

from fanout.documents.context import Context
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extract, Unreadable
from fanout.documents.tables import sniff

_FOREIGN = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|\0...ftyphei": (
        "(a picture); run OCR on it first"
    ),
    rb"ID3[\2-\4]|OggS\0|fLaC\0|RIFF....(WAVE|AVI )|\0...ftyp": (
        "(sound or video); give its transcript instead"
    ),
    rb"\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ][0 ][0\0]": (
        "(an archive); unpack it first"
    ),
    rb"\{\\rtf": "(RTF); save it as DOCX, PDF or text",
}
_SIGNATURES = [(re.compile(pattern, re.S), advice) for pattern, advice in _FOREIGN.items()]


def read(data: bytes, context: Context) -> Extract:
    for signature, advice in _SIGNATURES:
        if signature.match(data):
            raise Unreadable(f"unknown format {advice}")
    try:
        text = decode(data)
    except Unreadable as error:
        raise Unreadable(f"unknown format: {error}") from None
    return Extract("", text, delimiter=sniff(text, declared=False))
