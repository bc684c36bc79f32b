"""Which reader a file needs.

A format is the name of a module here, imported when first used. Its `read(data, context)` gives
the file's document, or a tuple of them.
"""

from __future__ import annotations

import importlib
import re
from dataclasses import replace

from fanout.documents import limits
from fanout.documents.context import ReadContext
from fanout.documents.encodings import plain
from fanout.documents.extracts import WITH_OCR, Empty, Extracted, Unreadable, check_length, line

NESTING = frozenset({"archive", "compound", "mail", "mbox"})
"""Those that can hold files of any other format."""

_LIGHT = frozenset({"text", "delimited", "json", "jsonl", "captions"})
_LIGHT_BYTES = 4 * limits.MB
_EMPTY = "empty file; fill it or remove it"
_UNKNOWN = "\ufffd"

_EXTENSIONS = {
    extension: format
    for format, extensions in {
        "text": "txt text md markdown log rst",
        "delimited": "csv tsv",
        "json": "json",
        "jsonl": "jsonl ndjson",
        "captions": "vtt srt",
        "html": "html htm xhtml",
        "mail": "eml emlx mht mhtml",
        "mbox": "mbox mbx",
        "notebook": "ipynb",
        "pdf": "pdf",
        "opendocument": "fodt fods fodp",
        "package": "docx docm dotx pptx pptm ppsx xlsx xlsm xltx odt ott ods ots odp otp odg epub",
        "archive": "zip",
    }.items()
    for extension in extensions.split()
}

# These outrank the extension: files are often misnamed.
_SIGNATURES = {
    "pdf": rb"%PDF-\d\.\d\s*[\r\n]",
    "archive": rb"PK\x03\x04|PK\x05\x06",
    "compound": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "rtf": rb"(?:\xef\xbb\xbf)?\s{0,9}\{\\rtf",
    "picture": rb"(?s:\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}"
    rb"|\0...ftyp(?:hei|avif|mif1))",
}
# These decide only where the extension does not.
_OPENINGS = {
    "html": rb"(?is:\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype html|html|table[\s>]))",
    "captions": rb"WEBVTT|\s*\d+\s+\d\d:\d\d:\d\d,\d+ -->",
    "mbox": rb"From .*\d\d:\d\d.*\n[\w-]+:",
    "mail": rb"(?i:(?=(?:.+\n)*(?:From: |Content-Type: multipart/))"
    rb"(?=(?:.+\n)*(?:MIME-Version|Message-ID):)[\w-]+: )",
    "notebook": rb'\s*\{\s*"(?:cells":\s*\[\s*\{(?s:.*)"cell_type"|nbformat":)',
    "jsonl": rb'\s*\{ *".*(?:\} *\n|\Z)',
    "json": rb'[\s\[]*\{\s*"',
}
_SIGNATURE, _OPENING = (
    re.compile(b"|".join(b"(?P<%s>%s)" % (name.encode(), each) for name, each in table.items()))
    for table in (_SIGNATURES, _OPENINGS)
)
_OPENING_BYTES = 8192


def identify(data: bytes, context: ReadContext) -> str:
    if context.reader():
        return "custom"
    _, dot, extension = context.name.rpartition(".")
    named = _EXTENSIONS.get(extension.lower()) if dot else None
    if signed := _SIGNATURE.match(data):
        return "package" if (signed.lastgroup, named) == ("archive", "package") else _format(signed)
    if named:
        return named
    # Without its mark and its NULs, the ASCII in UTF-16 reads as ASCII.
    opening = data[:_OPENING_BYTES].translate(None, b"\0\r").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return _format(_OPENING.match(opening))


def _format(match: re.Match[bytes] | None) -> str:
    return (match and match.lastgroup) or "text"


def light(data: bytes, format: str) -> bool:
    """Whether reading is so quick and so safe that it needs no process of its own."""
    return format in _LIGHT and len(data) <= _LIGHT_BYTES and plain(data)


def extract(data: bytes, format: str, context: ReadContext) -> tuple[Extracted, ...]:
    """The documents in a file, or `Unreadable`."""
    if not data or data.isspace():
        raise Empty(_EMPTY)
    module = importlib.import_module(f"{__name__}.{format}")
    try:
        found = module.read(data, context)
    except (Unreadable, ImportError):
        raise
    except MemoryError:
        raise Unreadable("too large to read in memory; split the file") from None
    except RecursionError:
        raise Unreadable("nested too deeply to read; save it as PDF or text") from None
    except Exception as error:  # parsers raise anything at all on a damaged file
        cause = line(str(error))[:120] or type(error).__name__
        raise Unreadable(f"damaged file ({cause}); save it again from its source") from None
    extracts: tuple[Extracted, ...] = found if isinstance(found, tuple) else (found,)
    check_length(sum(len(each.text) for each in extracts))
    if not any(each.problem or each.text.strip() for each in extracts):
        raise Empty(_EMPTY) if format in _LIGHT else _wordless(extracts, context)
    if format in _LIGHT and _UNKNOWN.encode() in data:  # so that is what the file shows
        return extracts
    return tuple(map(_with_unknowns_named, extracts))


def nested(name: str, data: bytes, outer: ReadContext) -> tuple[Extracted, ...]:
    """The documents in a file that lies within another."""
    context = outer.inside(name)
    return extract(data, identify(data, context), context)


def _wordless(extracts: tuple[Extracted, ...], context: ReadContext) -> Unreadable:
    gaps = [gap for each in extracts for gap in each.gaps]
    if gaps:
        return Unreadable(f"no text that can be read ({gaps[0][0]}): {gaps[0][1]}")
    way_out = "remove it" if context.ocr else f"remove it, or {WITH_OCR}"
    return Empty(f"empty: there is no text in it; {way_out}")


def _with_unknowns_named(found: Extracted) -> Extracted:
    count = found.text.count(_UNKNOWN)
    if not count or any(_UNKNOWN in why for _, why in found.gaps):
        return found
    what = f"{count:,} character{'s' * (count > 1)}"
    why = f"could not be decoded, and shown as {_UNKNOWN}; check the file where they matter"
    return replace(found, gaps=(*found.gaps, (what, why)))
