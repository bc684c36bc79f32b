"""Writing a run to files: the answer, the page, a row for each file, a row for each call."""

from __future__ import annotations

import os
from pathlib import Path

from fanout.journal import Journal, SqlRow
from fanout.records.errors import InputError
from fanout.views.calls import call_rows
from fanout.views.files import replacing
from fanout.views.rows import ExportedRows, write_codebook
from fanout.views.sheets import write_sheet

Target = str | os.PathLike[str] | None

# No extension is for devices, such as /dev/stdout.
_ROW_WRITERS = {
    "": ExportedRows.write_csv,
    ".csv": ExportedRows.write_csv,
    ".jsonl": ExportedRows.write_json_lines,
    ".ndjson": ExportedRows.write_json_lines,
}


def export(
    journal: Journal,
    name: str,
    *,
    html: Target = None,
    rows: Target = None,
    csv: Target = None,
    codebook: Target = None,
    answer: Target = None,
) -> list[str]:
    """All the files show the run at one moment, even if it is in progress.

    Returns what a file could not hold as it was.
    """
    files = {"html": html, "rows": rows, "csv": csv, "codebook": codebook, "answer": answer}
    remarks = []
    if all(path is None for path in files.values()):
        raise InputError("there is nothing to export; name a file with html=, rows= or csv=")
    _require_apart(files)
    with journal.snapshot():
        run = journal.run(name)
        if answer is not None:
            from fanout.views.handout import write_answer

            write_answer(journal, run, answer)
        if rows is not None:
            remarks += _write_rows(journal, run, rows)
        if codebook is not None:
            with replacing(codebook) as file:
                remarks += write_codebook(journal, run, file)
        if csv is not None:
            with replacing(csv) as file:
                write_sheet(file, call_rows(journal, run))
        if html is not None:
            from fanout.views.page import render

            with replacing(html) as file:
                file.writelines(render(journal, run))
    return remarks


def _write_rows(journal: Journal, run: SqlRow, path: str | os.PathLike[str]) -> list[str]:
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        return ExportedRows(journal, run).write_workbook(Path(path))
    if suffix not in _ROW_WRITERS:
        raise InputError(f"rows are CSV, JSON Lines or XLSX; end {path} in .csv, .jsonl or .xlsx")
    with replacing(path) as file:
        _ROW_WRITERS[suffix](ExportedRows(journal, run), file)
    return []


def _require_apart(files: dict[str, Target]) -> None:
    writers: dict[str, str] = {}
    for name, path in files.items():
        if path is not None:
            first = writers.setdefault(os.path.realpath(Path(path).expanduser()), name)
            if first != name:
                both = f"--{first} and --{name} would both write {path}"
                raise InputError(f"{both}; give each its own")
