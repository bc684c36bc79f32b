"""A sweep as a picture. It needs matplotlib, which is the `plot` extra."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fanout.bench.figures import Percentiles, Point, knee_of

_Value = Callable[[Point], float | None]
_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.h_pad": 0.12,
    "figure.constrained_layout.w_pad": 0.12,
    "text.parse_math": False,  # a model's name is text, dollar signs and all
}


class _Panel(NamedTuple):
    title: str
    values: Sequence[_Value]
    share: bool = False
    by: str | None = None


def draw(points: Sequence[Point], title: str, path: Path) -> None:
    """The format follows the file's suffix."""
    by = "rate" if points[0].rate else "concurrency"
    panels = [
        _Panel(
            "Replies a second" + (" (dashed: goodput)" if points[0].objectives else ""),
            [lambda p: p.replies_per_second, lambda p: getattr(p.objectives, "goodput", None)],
        ),
        _waits("Latency", lambda p: p.latency, "p95"),
    ]
    if any(point.first_token for point in points):
        panels.append(_waits("First token", lambda p: p.first_token, "p95"))
    if any(point.token_gap for point in points):
        panels.append(_waits("Token gap", lambda p: p.token_gap, "max"))
    if any(point.errors for point in points):
        panels.append(
            _Panel("Errors", [lambda p: (p.calls - p.replies) / max(p.calls, 1)], share=True)
        )
    if by == "concurrency":
        panels.append(
            _Panel("Coordination share", [lambda p: p.coordination_share], share=True, by="workers")
        )
    rows, columns = (1, len(panels)) if len(panels) <= 3 else (2, math.ceil(len(panels) / 2))
    knee = knee_of(points)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.4 * columns, 3.4 * rows + 0.4), layout="constrained")
        figure.suptitle(title)
        for number, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            if knee and knee.passed and panel.by is None:
                axes.axvline(getattr(knee.point, by), color="grey", linestyle=":", label="knee")
            _draw(axes, panel, points, panel.by or by)
        figure.savefig(path)


def _waits(name: str, of: Callable[[Point], Percentiles | None], tail: str) -> _Panel:
    return _Panel(
        f"{name}, seconds (p50; dashed {tail})",
        [lambda p: getattr(of(p), "p50", None), lambda p: getattr(of(p), tail, None)],
    )


def _draw(axes: Axes, panel: _Panel, points: Sequence[Point], by: str) -> None:
    """One colour for each setting of whichever of workers and concurrency is not on the axis."""
    lines: dict[str, list[Point]] = {}
    for point in points:
        names = {
            "concurrency": f"{point.workers:,} workers",
            "workers": f"{point.concurrency:,} at once",
        }
        lines.setdefault(names.get(by, ""), []).append(point)
    for colour, (name, series) in enumerate(lines.items(), 4 if by == "workers" else 0):
        for value, style in zip(panel.values, ("o-", ".--"), strict=False):
            axes.plot(
                [getattr(point, by) for point in series],
                [math.nan if (y := value(point)) is None else y for point in series],
                style,
                color=f"C{colour}",
                label=name if value is panel.values[0] else None,
            )
    ticks = sorted({getattr(point, by) for point in points})
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlim(ticks[0] / 1.2, ticks[-1] * 1.2)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.08)
    axes.set_xlabel("calls a second" if by == "rate" else by)
    axes.set_title(panel.title, loc="left", fontsize="medium", fontweight="bold")
    axes.grid(alpha=0.25)
    if panel.share:
        axes.yaxis.set_major_formatter("{x:.1%}")
    if axes.get_legend_handles_labels()[1]:
        axes.legend(frameon=False, fontsize="small")
