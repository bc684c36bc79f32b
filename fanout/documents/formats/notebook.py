"""Jupyter notebooks: each cell's source, and what it printed or showed."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Builder, Extracted, Unreadable
from fanout.documents.formats import html
from fanout.documents.formats.picture import Pictures
from fanout.documents.formats.text import without_data
from fanout.documents.markup.blocks import Flow
from fanout.documents.markup.inline import PICTURE

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_OVERWRITTEN = re.compile(r"^.*\r(?=[^\n])", re.M)  # as a progress bar is
_PICTURES = ("image/png", "image/jpeg", "image/gif")


def read(data: bytes, context: ReadContext) -> Extracted:
    book = json.loads(decode(data), strict=False)
    if not isinstance(book, dict) or not {"cells", "worksheets"} & book.keys():
        raise Unreadable("damaged file (it has no cells); save it again from its source")
    cells = book.get("cells") or [c for sheet in book.get("worksheets", ()) for c in sheet["cells"]]
    built, pictures = Builder(), Pictures(context)
    for number, cell in enumerate(cells, 1):
        source, gaps = without_data(_joined(cell.get("source", cell.get("input"))))
        built.gaps += [(f"cell {number}, {what}", why) for what, why in gaps]
        code = cell.get("cell_type") == "code" and source.strip()
        built.add(f"```\n{source}\n```" if code else source, f"cell {number}")
        place = f"output of cell {number}"
        outputs = [text for each in cell.get("outputs", ()) for text in _shown(each, pictures)]
        if text := "\n".join(each.strip("\n") for each in outputs if each.strip()):
            built.add(f"Output:\n{text}", place)
        for attachment in cell.get("attachments", {}).values():
            _show_picture(attachment, pictures)
        Flow(built, f"cell {number}").add(pictures.take())
    built.gaps += pictures.gaps
    return built.extract()


def _shown(output: dict[str, Any], pictures: Pictures) -> Iterator[str]:
    if "ename" in output:
        yield _COLOUR.sub("", f"{output['ename']}: {output.get('evalue', '')}")
    yield _printed(_joined(output.get("text")))
    forms = output.get("data", {})
    if _show_picture(forms, pictures) or "image/svg+xml" in forms:
        yield PICTURE
        return
    page = html.render(_joined(forms.get("text/html")), ReadContext()).text
    plainer = (_joined(forms.get(kind)) for kind in ("text/markdown", "text/latex", "text/plain"))
    if "application/json" in forms:  # whose plain form only names its class
        page = page or json.dumps(forms["application/json"], ensure_ascii=False)
    words = page or without_data(_printed(next(filter(None, plainer), "")))[0]
    yield words or PICTURE * bool(forms)


def _show_picture(forms: dict[str, Any], pictures: Pictures) -> bool:
    kind = next((kind for kind in _PICTURES if kind in forms), None)
    if kind:
        pictures.show(lambda: base64.b64decode(_joined(forms[kind])))
    return bool(kind)


def _printed(text: str) -> str:
    return _OVERWRITTEN.sub("", _COLOUR.sub("", text))


def _joined(text: str | list[str] | None) -> str:
    return "".join(text or "")
