"""`fanout show`"""

from __future__ import annotations

import argparse

from fanout.cli import flags
from fanout.records.errors import InputError

_EXPORTS = {
    "answer": "write the answer with its sources, as .md or .docx",
    "html": "write the report as one self-contained page",
    "rows": "write one row for each file or record, as .csv, .jsonl or .xlsx",
    "codebook": "write the themes and their descriptions, as CSV",
    "csv": "write one row for each call, with exact amounts",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    flags.add_json(parser)
    text = "list what the checks took out of the models' replies, and why"
    parser.add_argument("--dropped", action="store_true", help=text)
    for name, text in _EXPORTS.items():
        parser.add_argument(f"--{name}", metavar="FILE", help=text)
    flags.add_journal(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.cli.output import print_dropped, print_report, say
    from fanout.journal import Journal
    from fanout.records.text import line
    from fanout.views.exports import export
    from fanout.views.reading import read_report

    files = {name: path for name in _EXPORTS if (path := getattr(args, name)) is not None}
    if files and (args.json or args.dropped):
        prints = "--json" if args.json else "--dropped"
        raise InputError(
            f"{prints} prints and --{next(iter(files))} writes a file; give one of them"
        )
    with Journal(args.journal) as journal:
        if files:
            for remark in export(journal, args.run, **files):
                say(line(f"note: {remark}"))
            say(line(f"wrote {', '.join(files.values())}"))
        elif args.dropped:
            print_dropped(read_report(journal, args.run), args)
        else:
            print_report(read_report(journal, args.run), args)
    return 0
