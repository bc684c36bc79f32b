"""`fanout spend`"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from fanout.cli import flags
from fanout.cli.output import print_json, say, table

if TYPE_CHECKING:
    from fanout.views.spend import Spend

_HEADINGS = ("DOLLARS", "COORDINATION", "UNCERTAIN", "CALLS", "TOKENS IN", "TOKENS OUT")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "pipeline (the default), account, model, role, day, month or a tag's key; repeatable"
    add("--by", metavar="KEY", action="append", help=text)
    add("--month", metavar="YYYY-MM", help="only calls that began in this month (UTC)")
    text = "also write every call as CSV, with its provider's request id, to check an invoice"
    add("--calls", metavar="FILE", help=text)
    text = "a journal; repeat it for several (default: FANOUT_JOURNAL, else in your data folder)"
    add("--journal", metavar="FILE", action="append", help=text)
    flags.add_json(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.journal import file
    from fanout.views.spend import read_spend

    by = list(dict.fromkeys(args.by or ["pipeline"]))
    journals = args.journal or [path for path in [file.locate(None)] if file.exists(path)]
    groups, total = read_spend(journals, by, args.month)
    if args.calls is not None:
        _write_calls(args.calls, journals, args.month, total)
        if args.calls == "-":
            return 0
    if args.json:
        rows = [each.to_json() for each in groups]
        print_json({"by": by, "month": args.month, "rows": rows, "total": total.to_json()})
    else:
        lines = [
            (*(key.upper() for key in by), *_HEADINGS),
            *(
                (
                    *("(none)" if name is None else name for name in each.group.values()),
                    *_cells(each),
                )
                for each in groups
            ),
            ("total", *[""] * (len(by) - 1), *_cells(total)),
        ]
        print(table(lines, right=range(len(by) + 3, len(lines[0]))))
    for key in by:
        if groups and key != "account" and all(each.group[key] is None for each in groups):
            say(f"note: none of these runs has the tag {key!r}; runs get tags from --tag KEY=VALUE")
    return 0


def _write_calls(name: str, journals: list[Any], month: str | None, total: Spend) -> None:
    from fanout.views.calls import invoice_rows
    from fanout.views.files import replacing
    from fanout.views.sheets import write_sheet

    listed = Decimal(0)

    def counted(rows: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        nonlocal listed
        yield (header := next(rows))
        for row in rows:
            listed += row[header.index("usd")]
            yield row

    with replacing(name) as file:
        write_sheet(file, counted(invoice_rows(journals, month)))
    if listed < total.usd:
        say(f"note: the calls of deleted runs, which cost ${total.usd - listed:f}, are not listed")


def _cells(spend: Spend) -> list[str]:
    amounts = (spend.usd, spend.coordination_usd, spend.uncertain_usd)
    counts = (spend.calls, spend.input_tokens, spend.output_tokens)
    return [*(f"{amount:f}" for amount in amounts), *(f"{count:,}" for count in counts)]
