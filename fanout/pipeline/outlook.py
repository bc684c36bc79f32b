"""What it would cost to take some rows through the stages that they have left."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace

from fanout.pipeline.stage import Known, Question, RowStage
from fanout.pipeline.texts import Texts
from fanout.rows.table import Row
from fanout.run.stage import Cost, whole_need

LookUp = Callable[[Iterable[int]], Mapping[int, Known]]
"""The results that there are already, for these keys among others."""

_LEAST_TO_GO_BY = 0.5  # of the usual cost, however cheap the rows so far were


class Outlook:
    """What is known already is free, and a filter that cannot be foreseen keeps every row.

    `spent` has, for a stage's name, what its workers so far cost and what they were expected to.
    """

    def __init__(
        self,
        stages: Sequence[RowStage],
        rows: Sequence[Row],
        texts: Texts,
        look_up: LookUp,
        spent: Mapping[str, Sequence[int]] = {},
    ) -> None:
        self.stages, self._spent = stages, spent
        self.rows_in: list[int] = []
        self.asked: list[list[Question]] = []
        for index, stage in enumerate(stages):
            due = {row: stage.questions(row, texts) for row in rows if row.passed <= index}
            known = look_up(each.key for questions in due.values() for each in questions)
            unknown: dict[int, Question] = {}
            kept = []
            for row in rows:
                found = [known.get(each.key) for each in due.get(row, ())]
                if None in found:
                    for each in due[row]:
                        if each.key not in known:
                            unknown.setdefault(each.key, each)
                elif row in due and stage.foresees(row) and index + 1 < len(stages):
                    parts, row = [each.part for each in due[row]], replace(row)
                    if not stage.settle(row, found, parts, texts.source(row)):
                        continue
                kept.append(row)
            self.rows_in.append(len(due))
            self.asked.append(list(unknown.values()))
            rows = kept
        self.kept = rows

    def costs(self, index: int, ranks: Container[int] | None = None) -> list[Cost]:
        """Of each worker of one stage, for the rows with these ranks."""
        asked = self.asked[index]
        return self._costs(
            index, asked if ranks is None else [q for q in asked if q.row.rank in ranks]
        )

    def need(self, first: int = 0, last: int = 2**62) -> int:
        """What it takes to finish the rows from this rank to that."""
        costs = []
        for index, asked in enumerate(self.asked):
            start = bisect.bisect_left(asked, first, key=_rank)
            costs += self._costs(index, asked[start : bisect.bisect_right(asked, last, key=_rank)])
        return whole_need(costs) if costs else 0

    def leave_out(self, ranks: Container[int]) -> None:
        self.asked = [
            [each for each in asked if each.row.rank not in ranks] for asked in self.asked
        ]

    def _costs(self, index: int, asked: Sequence[Question]) -> list[Cost]:
        stage = self.stages[index]
        cost, expected = self._spent.get(stage.name, (1, 1))
        scale = max(cost / expected, _LEAST_TO_GO_BY) if expected else 1
        costs = [
            replace(each, expected=min(round(each.expected * scale), max(each.ample, each.need)))
            for each in map(stage.cost, stage.packs(asked))
        ]
        return [*stage.setup(asked), *costs] if asked else []


def _rank(question: Question) -> int:
    return question.row.rank
