"""The container of Outlook's messages and of Office's old formats, told apart by its streams."""

from __future__ import annotations

import importlib.util
import io

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Extracted, Unreadable
from fanout.documents.formats import converted

LOCKED = "password protected; save a copy without the password"

_EXTRA = ("compressed_rtf", "olefile", "xlrd")
_WORD_FLAGS, _WORD_LOCKED = 11, 0x01


def require_readable(data: bytes) -> None:
    # Office wraps a locked file of any age in this container.
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable(LOCKED)
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise Unreadable("old Office and Outlook files need an extra; install fanout-llm[legacy]")


def read(data: bytes, context: ReadContext) -> Extracted:
    require_readable(data)
    import olefile

    with olefile.OleFileIO(io.BytesIO(data), raise_defects=olefile.DEFECT_INCORRECT) as storage:
        if storage.exists("__properties_version1.0"):
            from fanout.documents.formats import outlook

            return outlook.read(storage, context)
        if book := next(filter(storage.exists, ("Workbook", "Book")), None):
            from fanout.documents.formats import xls

            return xls.read(storage.openstream(book).read())
        if storage.exists("WordDocument"):
            if storage.openstream("WordDocument").read(12)[_WORD_FLAGS] & _WORD_LOCKED:
                raise Unreadable(LOCKED)
            return converted.read(data, context, "doc")
        if storage.exists("PowerPoint Document"):
            if storage.exists("EncryptedSummary"):
                raise Unreadable(LOCKED)
            return converted.read(data, context, "ppt")
    raise Unreadable("unknown format (an old Office or Windows file); save it as PDF")
