"""Word, PowerPoint and Excel files, told apart by what they hold and not by their names."""

from __future__ import annotations

from fanout.documents.context import Context
from fanout.documents.extracts import Extract, Unreadable
from fanout.documents.formats import docx, pptx
from fanout.documents.formats.package import Package

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def read(data: bytes, context: Context) -> Extract:
    if data.startswith(_COMPOUND_FILE):
        # Office wraps a locked file in the container that its old formats used.
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable("password protected; save a copy without the password")
        raise Unreadable("unknown format (old Office or Outlook); save as DOCX, XLSX, PPTX or EML")
    package = Package(data)
    main = next(iter(package.related("", "officeDocument")), "")
    match package.root_name(main):
        case "document":
            return docx.read(package, main)
        case "presentation":
            return pptx.read(package, main)
        case "workbook":
            from fanout.documents.formats import xlsx

            return xlsx.read(package, main, data)
    if "mimetype" in package or main:
        raise Unreadable("unknown format (OpenDocument, EPUB or the like); save it as PDF or DOCX")
    raise Unreadable("unknown format (a zip archive); unpack it first")
