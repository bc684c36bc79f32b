"""Results that need not be paid for again: this run's own, and those of a run that it reuses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from fanout.gate import Terms
from fanout.journal import Journal, SqlRow, codec, notes, tasks
from fanout.pipeline.stage import Known
from merge import Result


def reused_runs(journal: Journal, name: str | None) -> Iterator[SqlRow]:
    """A run, then those that it reused, which may have read rows that it did not."""
    newer = float("inf")
    # A deleted run's name may have been taken by a later one.
    while name is not None and (run := journal.find(name)) is not None and run["id"] < newer:
        yield run
        name, newer = notes.get(journal, run["id"], "reused").get(""), run["id"]


class Recall:
    """`known` has all that it has found or been told. `borrowed` says which run had it first.

    It borrows only what one of the job's `models` wrote, and not another run's second model.
    """

    def __init__(
        self, journal: Journal, run: int | None, reuse: str | None, models: Iterable[Terms]
    ) -> None:
        self._models = {each.endpoint.name for each in models}
        self.known: dict[int, Known] = {}
        self.borrowed: dict[int, str] = {}
        self._journal = journal
        self._sought: set[int] = set()
        self._runs: list[tuple[int, str | None]] = [] if run is None else [(run, None)]
        self._runs += [(each["id"], each["name"]) for each in reused_runs(journal, reuse)]

    def __call__(self, keys: Iterable[int]) -> Mapping[int, Known]:
        wanted = set(keys) - self._sought
        self._sought |= wanted
        for run, name in self._runs if wanted else ():
            for key, position, task, model, result in tasks.answered(self._journal, run, [*wanted]):
                if key not in self.known and (name is None or model in self._models):
                    self.known[key] = Known(codec.load(Result, result), model, task, position)
                    self.borrowed |= {key: name} if name else {}
            wanted -= self.known.keys()
        return self.known

    def learn(self, key: int, known: Known) -> None:
        self.known[key] = known
        self.borrowed.pop(key, None)
