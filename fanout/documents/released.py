"""The key under which version 1 of the readers stored a file's text. None of this may change.

A run that was stored then knows its files by this key alone.
"""

from __future__ import annotations

import hashlib
import re

_SIGNATURES = {
    "pdf": rb"%PDF-\d\.\d\s*[\r\n]",
    "office": rb"PK\x03\x04|\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
}
_NAMES = {
    "text": "txt|text|md|markdown|csv|tsv|log|rst",
    "json": "json",
    "jsonl": "jsonl|ndjson",
    "captions": "vtt|srt",
    "html": "html|htm|xhtml",
    "mail": "eml|mht|mhtml",
    "pdf": "pdf",
    "office": "docx|docm|dotx|pptx|pptm|ppsx|xlsx|xlsm|xltx",
}
_BY_EXTENSION = {each: format for format, names in _NAMES.items() for each in names.split("|")}
_OPENINGS = {
    "html": rb"(?is:\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype html|html))",
    "captions": rb"WEBVTT|\s*\d+\s+\d\d:\d\d:\d\d,\d+ -->",
    "mail": rb"(?i:(?=(?:.+\n)*From: )(?=(?:.+\n)*(?:MIME-Version|Message-ID):)[\w-]+: )",
    "jsonl": rb'\s*\{ *".*(?:\} *\n|\Z)',
    "json": rb'[\s\[]*\{\s*"',
}


def digest(name: str, data: bytes, per_record: bool) -> str:
    hashed = hashlib.sha256(f"1 {_format(name, data)} {per_record:d}\n".encode())
    hashed.update(data)
    return hashed.hexdigest()


def _format(name: str, data: bytes) -> str:
    for format, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return format
    extension = name.rpartition(".")[2].lower() if "." in name else ""
    if extension in _BY_EXTENSION:
        return _BY_EXTENSION[extension]
    opening = data[:8192].translate(None, b"\0\r").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return next((f for f, pattern in _OPENINGS.items() if re.match(pattern, opening)), "text")
