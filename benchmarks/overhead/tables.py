"""The results as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from benchmarks.overhead.contestants import CONTESTANTS
from benchmarks.overhead.results import TARGETS, Results, Spread
from benchmarks.overhead.schedule import STRESS

_FORMS = {"cpu_us": ",.0f", "peak_mib": ",.0f"}
_UNITS = {"cpu_us": "µs", "peak_mib": "MiB"}
_HEADINGS = {
    ("small", "cpu_us"): "CPU µs a call, {workers:,} workers",
    ("large", "cpu_us"): "CPU µs a call, {workers:,} workers",
    ("large", "peak_mib"): "Peak MiB, {workers:,} workers",
    ("paced", "phase_seconds"): "Seconds, {workers:,} calls of 200 ms",
}
_STRESS_HEADINGS = {
    "cap": "{workers} workers, a cap worth 10 calls",
    "faults": "1 in 20 of {workers} workers always gets a 500",
    "kill": "`kill -9` half-way through {workers}, 16 in flight, then again",
}


def markdown(results: Results) -> str:
    parts = [_setting(results), _targets(results), _overhead(results), _stress(results)]
    parts += [
        f"- No figure for {trial['entrant']} in `{trial['figure']}`: {trial['void']}"
        for trial in results.trials
        if "void" in trial
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _setting(results: Results) -> str:
    machine = (
        "{cores} cores of {processor}, {memory_gib} GiB, {system}; an fsync takes {fsync_ms} ms; "
        "load {load_before} at the start. Python {python}, SQLite {sqlite}"
    ).format(**results.machine)
    size = "" if results.full_size else " **These sizes are below those that the targets are for.**"
    return f"`{results.command}` on {', '.join([machine, *results.versions])}.{size}"


def _targets(results: Results) -> str:
    def rows() -> Iterator[list[str]]:
        for target in TARGETS:
            if (ratio := results.ratio(target)) is None:
                continue
            measure = target.of[2]
            of, against = (
                _spread(results.spread(*source), measure) for source in (target.of, target.against)
            )
            yield [
                target.name,
                f"{of} / {against} {_UNITS.get(measure, 's')}",
                f"{ratio:.2f}",
                f"{'under' if target.under else 'at most'} {target.limit:.2f}"
                if target.limit
                else "",
                {True: "met", False: "**missed**", None: ""}[target.met(ratio)],
            ]

    return _table(["Figure", "Median (least–most)", "Ratio", "Target", ""], rows())


def _overhead(results: Results) -> str:
    columns = [column for column in _HEADINGS if column[0] in results.settings]
    headings = [_HEADINGS[column].format(**results.settings[column[0]]) for column in columns]
    rows = []
    for name, contestant in CONTESTANTS.items():
        spreads = [results.spread(figure, name, measure) for figure, measure in columns]
        if any(spreads):
            cells = (
                _spread(spread, measure) + (f", n={spread.runs}" if spread else "")
                for spread, (_, measure) in zip(spreads, columns, strict=True)
            )
            rows.append([contestant.label, *cells])
    return _table(["64 in flight; median (least–most)", *headings], rows)


def _stress(results: Results) -> str:
    figures = [figure for figure in STRESS if figure in results.settings]
    headings = [_STRESS_HEADINGS[figure].format(**results.settings[figure]) for figure in figures]
    rows = []
    for name, contestant in CONTESTANTS.items():
        trials = [results.of(figure, name) for figure in figures]
        if any(trials):
            rows.append([contestant.label, *(_ending(t[0]) if t else "–" for t in trials)])
    return _table(["Under stress", *headings], rows)


def _ending(trial: dict[str, Any]) -> str:
    found = {
        "cap": "bills {bill_to_cap:.2f} of the cap, results: {results}",
        "faults": "keeps {results} of {paid} paid results",
        "kill": "pays {paid_twice} calls twice",
    }[trial["figure"]].format(**trial)
    ending = "answers" if trial["answered"] else "no answer"
    return f"{found}; {ending}" + (f" ({trial['error']})" if trial["error"] else "")


def _spread(spread: Spread | None, measure: str) -> str:
    if spread is None:
        return "–"
    form = _FORMS.get(measure, ".2f")
    median, low, high = (format(value, form) for value in (spread.median, spread.low, spread.high))
    return median if low == high else f"{median} ({low}–{high})"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    if not (body := list(rows)):
        return ""
    lines = [headings, ["---"] * len(headings), *body]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
