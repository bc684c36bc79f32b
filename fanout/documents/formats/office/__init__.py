"""Word, PowerPoint and Excel files, told apart by what they hold and not by their names.

These readers walk the XML themselves. The libraries for the formats pass over text boxes, tracked
insertions, form fields and equations, and drop what a style or a number format means.
"""

from __future__ import annotations

import importlib

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Extracted, Unreadable
from fanout.documents.formats import converted
from fanout.documents.formats.office.package import Part
from fanout.documents.trees import name
from fanout.documents.zips import Zip

_READERS = {"document": "docx", "presentation": "pptx", "workbook": "xlsx"}


def read(data: bytes, context: ReadContext) -> Extracted:
    main = Part(Zip(data)).first("officeDocument")
    if main is None:
        raise Unreadable("damaged, or an Office file of another kind; save it again, or as PDF")
    if main.name.endswith("workbook.bin"):
        return converted.read(data, context, "xlsb")
    if name(main.root) not in _READERS:
        raise Unreadable("unknown format (an Office file of another kind); save it as PDF")
    reader = importlib.import_module(f"{__name__}.{_READERS[name(main.root)]}")
    extract: Extracted = reader.read(main, context)
    return extract
