"""The answer as a document to pass on: with its sources, its funnel and what it leaves out."""

from __future__ import annotations

import os
from pathlib import Path

from fanout.journal import Journal, SqlRow
from fanout.records.errors import InputError
from fanout.views.files import replacing
from fanout.views.handout.contents import handout_of
from fanout.views.handout.markdown import as_markdown


def write_answer(journal: Journal, run: SqlRow, path: str | os.PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in ("", ".md", ".markdown", ".docx"):  # none is for devices, such as /dev/stdout
        raise InputError(f"an answer is Markdown or a Word file; end {path} in .md or .docx")
    handout = handout_of(journal, run)
    with replacing(path) as file:
        if suffix == ".docx":
            from fanout.views.handout.word import as_word

            as_word(handout).save(file.buffer)
        else:
            file.write(as_markdown(handout))
