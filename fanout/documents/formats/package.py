"""A document that is stored as a zip archive: Office, OpenDocument or EPUB."""

from __future__ import annotations

import importlib

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Extracted, Unreadable
from fanout.documents.zips import Zip

_MEMBERS = {
    "_rels/.rels": "office",
    "META-INF/container.xml": "epub",
    "META-INF/manifest.xml": "opendocument",
}


def read(data: bytes, context: ReadContext) -> Extracted:
    format = kind(Zip(data))
    if format is None:
        raise Unreadable("damaged file (its main part is missing); save it again from its source")
    extract: Extracted = importlib.import_module(f"{__package__}.{format}").read(data, context)
    return extract


def kind(archive: Zip) -> str | None:
    if "Index/Document.iwa" in archive:
        raise Unreadable("unknown format (Pages, Numbers or Keynote); export it as PDF or Office")
    if "mimetype" in archive and "content.xml" in archive:
        return "opendocument"
    return next((format for member, format in _MEMBERS.items() if member in archive), None)
