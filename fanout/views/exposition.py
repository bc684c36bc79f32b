"""A family of metrics, as prometheus_client's objects or straight as Prometheus's text.

That library sorts and escapes the labels of every sample anew, which is most of a scrape.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.utils import floatToGoString

# Its name, the names of its labels, their values, and its amount.
MetricSample = tuple[str, tuple[str, ...], tuple[str, ...], float]

number: Callable[[float], str] = floatToGoString


class Family(NamedTuple):
    name: str
    kind: str
    help: str
    samples: list[MetricSample]

    def metric(self) -> Metric:
        metric = Metric(self.name.removesuffix("_total"), self.help, self.kind)
        for name, labels, values, amount in self.samples:
            metric.add_sample(name, dict(zip(labels, values, strict=True)), amount)
        return metric

    def text(self) -> str:
        lines = [f"# HELP {self.name} {self.help}\n# TYPE {self.name} {self.kind}\n"]
        lines += [
            f"{name}{_labelled(labels, values)} {number(amount)}\n"
            for name, labels, values, amount in self.samples
        ]
        return "".join(lines)


@functools.lru_cache(maxsize=2**14)
def _labelled(labels: tuple[str, ...], values: tuple[str, ...]) -> str:
    escaped = (v.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"") for v in values)
    pairs = [f'{label}="{value}"' for label, value in sorted(zip(labels, escaped, strict=True))]
    return f"{{{','.join(pairs)}}}" if pairs else ""
