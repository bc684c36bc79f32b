"""Which reader a file needs.

A format is the name of a module here with `read(data, context) -> Extract`, imported when
first used.
"""

from __future__ import annotations

import importlib
import re

from fanout.documents import limits
from fanout.documents.context import Context
from fanout.documents.encodings import plain
from fanout.documents.extracts import Extract, Unreadable, check_length, line

_LIGHT = frozenset({"text", "delimited", "json", "jsonl", "captions"})
_LIGHT_BYTES = 4 * limits.MB
_WITH_PICTURES = frozenset({"html", "mail", "pdf", "office"})
_EMPTY = "empty file; fill it or remove it"

_EXTENSIONS = {
    extension: format
    for format, extensions in {
        "text": "txt text md markdown log rst",
        "delimited": "csv tsv",
        "json": "json",
        "jsonl": "jsonl ndjson",
        "captions": "vtt srt",
        "html": "html htm xhtml",
        "mail": "eml mht mhtml",
        "pdf": "pdf",
        "office": "docx docm dotx pptx pptm ppsx xlsx xlsm xltx",
    }.items()
    for extension in extensions.split()
}

# These outrank the extension: files are often misnamed.
_SIGNATURES = (
    (re.compile(rb"%PDF-\d\.\d\s*[\r\n]"), "pdf"),
    (re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), "office"),
)
# These decide only where the extension does not.
_OPENINGS = (
    (
        re.compile(rb"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html)", re.I | re.S),
        "html",
    ),
    (re.compile(rb"WEBVTT|\s*\d+\s+\d\d:\d\d:\d\d,\d+ -->"), "captions"),
    (re.compile(rb"(?=(.+\n)*From: )(?=(.+\n)*(MIME-Version|Message-ID):)[\w-]+: ", re.I), "mail"),
    (re.compile(rb'\s*\{ *".*(\} *\n|\Z)'), "jsonl"),
    (re.compile(rb'[\s\[]*\{\s*"'), "json"),
)
_OPENING_BYTES = 8192


def identify(data: bytes, context: Context) -> str:
    if context.reader():
        return "custom"
    for signature, format in _SIGNATURES:
        if signature.match(data):
            return format
    _, dot, extension = context.name.rpartition(".")
    if dot and extension.lower() in _EXTENSIONS:
        return _EXTENSIONS[extension.lower()]
    # Without its mark and its NULs, the ASCII in UTF-16 reads as ASCII.
    opening = data[:_OPENING_BYTES].translate(None, b"\0\r").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return next((format for pattern, format in _OPENINGS if pattern.match(opening)), "text")


def light(data: bytes, format: str) -> bool:
    """Whether reading is so quick and so safe that it needs no process of its own."""
    return format in _LIGHT and len(data) <= _LIGHT_BYTES and plain(data)


def extract(data: bytes, format: str, context: Context) -> tuple[Extract, ...]:
    """The documents in a file, or `Unreadable`."""
    if not data or data.isspace():
        raise Unreadable(_EMPTY)
    module = importlib.import_module(f"{__name__}.{format}")
    extracts: tuple[Extract, ...]
    try:
        if context.per_record and format == "jsonl":
            extracts = module.each(data)
        else:
            extracts = (module.read(data, context),)
    except (Unreadable, ImportError):
        raise
    except MemoryError:
        raise Unreadable("too large to read in memory; split the file") from None
    except RecursionError:
        raise Unreadable("nested too deeply to read; save it as PDF or text") from None
    except Exception as error:  # parsers raise anything at all on a damaged file
        cause = line(str(error))[:120] or type(error).__name__
        raise Unreadable(f"damaged file ({cause}); save it again from its source") from None
    check_length(sum(len(each.text) for each in extracts))
    if not any(each.text.strip() for each in extracts):
        if format not in _WITH_PICTURES:
            raise Unreadable(_EMPTY)
        raise Unreadable("empty: there is no text in it; remove it, or run OCR on its pictures")
    return extracts
