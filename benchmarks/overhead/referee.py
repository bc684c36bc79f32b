"""The provider's side of a trial: it answers, and keeps its own count of who was asked what."""

from __future__ import annotations

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Container

from benchmarks.overhead.job import Job, prompt
from benchmarks.overhead.tickets import topic_of
from fanout.testing import Call, Fault

_TICKET = re.compile(r'(?:<record id="(\d+)">\s*)?(?:body: )?Ticket (\d+):')


class Referee:
    """A script for the test provider. Documents in `failing` always get a 500.

    A call counts as a worker's only if its prompt is exactly the job's. `on_paid` is told how many
    workers' calls have been paid for so far.
    """

    def __init__(self, failing: Container[str] = ()) -> None:
        self.paid: Counter[str] = Counter()
        self.merges = self.strays = self._calls = 0
        self.first = self.last = 0.0
        self.on_paid: Callable[[int], None] = lambda count: None
        self._failing = failing
        self._names: dict[tuple[str, str], str] = {}

    def expect(self, job: Job) -> None:
        documents = job.documents().items()
        self._names = {(job.instructions, prompt(name, text)): name for name, text in documents}

    def __call__(self, call: Call) -> Fault | None:
        name = self._names.get((call.system, call.last)) if len(call.messages) == 2 else None
        if name is None:
            merging = "<result" in call.last
            self.merges += merging
            self.strays += not merging
        elif name in self._failing:
            return Fault(500)
        else:
            self.last = time.perf_counter()
            self.first = self.first or self.last
            self.paid[name] += 1
            self._calls += 1
            self.on_paid(self._calls)
        return None


class Labeller(Referee):
    """For tickets, alone in a prompt or in a pack. `paid` counts each by its number."""

    def __call__(self, call: Call) -> str:
        rows = []
        for place, number in _TICKET.findall(call.last):
            self.paid[number] += 1
            rows.append({"_id": place, "topic": topic_of(int(number))})
        if "<record " in call.last:
            return json.dumps({"rows": rows})
        return json.dumps({"topic": rows[0]["topic"]})
