"""One block: some rows, taken through every stage that they have left before the next begins."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from fanout.gate import Attempt, Terms
from fanout.journal import calls
from fanout.journal.table import gaps_in, remarks_on
from fanout.pipeline.recall import Recall
from fanout.pipeline.stage import Known, Question, RowStage
from fanout.pipeline.texts import Texts
from fanout.records.errors import Excluded
from fanout.records.plan import Task
from fanout.records.tasks import TRUSTED, TaskState
from fanout.rows.table import Row
from fanout.run.funds import Bid
from fanout.run.scheduler import Assignment
from fanout.run.stage import Cost
from merge import Reason, Result, Trusted, Untrusted, Verdict

if TYPE_CHECKING:
    from fanout.run.run import Run


class Block:
    """`states` are the tasks that its rows have so far. New ones are numbered from `position`."""

    def __init__(
        self, run: Run, texts: Texts, recall: Recall, states: Sequence[TaskState], position: int
    ) -> None:
        self.position = position
        self._run, self._texts, self._recall = run, texts, recall
        self._states: dict[tuple[int | None, str], list[TaskState]] = {}
        for each in states:
            self._states.setdefault((each.row, each.stage), []).append(each)

    async def take_through(
        self, stage: RowStage, rows: Sequence[Row], aside: Container[int]
    ) -> tuple[int, int]:
        """Returns what the stage's workers cost, and what they were expected to."""
        run, recall = self._run, self._recall
        tasks = {row: self._tasks(stage, row) for row in rows}
        asked = {row: [_question(row, each) for each in tasks[row]] for row in rows}
        pairs = {s: q for row in rows for s, q in zip(tasks[row], asked[row], strict=True)}
        recall(each.key for each in pairs.values())
        askers: dict[int, TaskState] = {}
        # One that is under way has paid for its question, so it goes on whatever has become known.
        for state in sorted(pairs, key=lambda each: not each.under_way):
            key = pairs[state].key
            if state.verdict is None and not state.under_way and key in recall.known:
                self._take_over(stage, state, pairs[state])
            elif state.verdict is None and state.row in aside and not state.under_way:
                note = run.funds.set_aside("it")
                state.end(Reason.UNFUNDED, note)
                run.log.judge(state, Untrusted(state.id, Reason.UNFUNDED, note))
            elif state.verdict is None:
                askers.setdefault(key, state)
        todo = [
            s for s in pairs if s.verdict is None and (s.under_way or askers[pairs[s].key] is s)
        ]
        spent = await self._do(stage, [each for each in todo if not each.escalated], pairs)
        if stage.terms and (stronger := stage.escalated()):
            await run.scheduler.escalate(stage.terms, list(pairs))
            again = [each for each in pairs if each.escalated and each.verdict is None]
            if not (run.gate.stopped or run.scheduler.waiting):
                await self._do(stronger, again, pairs)
            for state, question in pairs.items():  # copies that had followed a bad reply
                if state.verdict not in (None, TRUSTED) and question.key in recall.known:
                    self._take_over(stage, state, question)
        for state, question in pairs.items():
            asker = askers.get(question.key)
            if asker and asker.verdict and state.verdict is None and not state.under_way:
                state.follow(asker)
                run.log.judge(state, None)
        await run.log.flush()
        for row in rows:
            self._settle(stage, row, tasks[row], asked[row], set_aside=row.rank in aside)
        return spent

    def cost_of(self, row: Row, stages: Sequence[RowStage]) -> int:
        """Its part of its packs, and its own calls."""
        log, cost = self._run.log, 0
        for state in (s for each in stages for s in self._states.get((row.rank, each.name), ())):
            alone = state.attempt > 1 or (state.pack is None and state.share is not None)
            cost += state.cost + (
                calls.cost_of_task(log.journal, log.run, state.id) if alone else 0
            )
        return cost

    async def _do(
        self, stage: RowStage, todo: Sequence[TaskState], questions: dict[TaskState, Question]
    ) -> tuple[int, int]:
        run = self._run
        if stage.terms is None or not todo:
            return 0, 0
        run.events.emit("working", tasks=len(questions), todo=len(todo), stage=stage.name)
        labour = _Labour(run, stage, stage.terms, self._texts, questions)
        assignments = list(labour.assignments(todo))
        labour.peers = len(assignments) > 1
        await run.scheduler.run(labour, assignments, {})
        for state, result in labour.results.items():
            if state.verdict == TRUSTED:
                known = Known(result, state.model, state.id, state.position)
                self._recall.learn(questions[state].key, known)
        return labour.cost, labour.expected

    def _tasks(self, stage: RowStage, row: Row) -> list[TaskState]:
        """A row whose tasks are stored keeps their parts, whatever has changed since."""
        states = self._states.setdefault((row.rank, stage.name), [])
        if states:
            return states
        for _, part, key in stage.questions(row, self._texts):
            name = f"{stage.name}: {row.id}" + (f" ({part.which})" if part.which else "")
            task = Task(name, stage.spec.kind)
            states.append(
                TaskState(self.position, task, row.file, part, stage.name, row=row.rank, key=key)
            )
            self._run.log.plan(states[-1])
            self.position += 1
        return states

    def _take_over(self, stage: RowStage, state: TaskState, question: Question) -> None:
        """Another run's result is copied, so that this one does not depend on it."""
        run, recall = self._run, self._recall
        known, earlier = recall.known[question.key], recall.borrowed.get(question.key)
        state.model = known.model
        if earlier is None:
            state.end(TRUSTED, f"same text as {known.task}")
            run.log.judge(state, None)
            return
        source = None if run.job.tools else self._texts.source(question.row)
        trusted = Trusted(state.id, _renamed(known.result, state.finding_prefix, source))
        state.trust(*stage.size(trusted))
        run.funds.add_result(state.tokens, state.bytes)
        run.log.judge(state, trusted, earlier)
        recall.learn(question.key, Known(trusted.result, known.model, state.id, state.position))

    def _settle(
        self,
        stage: RowStage,
        row: Row,
        states: Sequence[TaskState],
        asked: Sequence[Question],
        *,
        set_aside: bool,
    ) -> None:
        known = self._recall.known
        found = [
            known.get(each.key) if state.verdict == TRUSTED else None
            for state, each in zip(states, asked, strict=True)
        ]
        try:
            kept = stage.settle(row, found, [each.part for each in asked], self._texts.source(row))
        except Excluded as error:
            row.end("excluded", error.reason, f"stage {stage.name}: {error.note}")
            return
        if None not in found:
            row.passed += kept
            row.end(None if kept else "filtered", None, self._gaps(row))
            return
        missing = [each for each in states if each.verdict != TRUSTED]
        remarks = remarks_on(
            [(e.verdict, None if e.verdict == TRUSTED else e.note) for e in states]
        )
        note = f"stage {stage.name}: {'; '.join(remarks) or 'not finished'}"
        failure = next((each for each in missing if _has_failed(each, set_aside)), None)
        row.end("excluded" if failure else None, (failure or missing[0]).verdict, note)

    def _gaps(self, row: Row) -> str | None:
        return "; ".join(gaps_in(self._texts.document(row))) or None


def _question(row: Row, state: TaskState) -> Question:
    assert state.part is not None and state.key is not None
    return Question(row, state.part, state.key)


def _renamed(result: Result, prefix: str, source: str | None) -> Result:
    """With this run's finding ids and, where no tool could have shown another, its row's name."""
    findings = tuple(
        replace(
            finding,
            id=f"{prefix}.{number}",
            quotes=tuple(replace(each, source=source or each.source) for each in finding.quotes),
        )
        for number, finding in enumerate(result.findings, 1)
    )
    return replace(result, findings=findings) if findings else result


def _has_failed(state: TaskState, set_aside: bool) -> bool:
    """A task that the money or the time never reached says nothing of its row."""
    if state.verdict == Reason.UNFUNDED:
        return set_aside
    return state.verdict is not None and not (
        state.verdict == Reason.TIMED_OUT and state.share is None
    )


@dataclass(slots=True)
class _Labour:
    run: Run
    stage: RowStage
    terms: Terms
    texts: Texts
    questions: dict[TaskState, Question]
    results: dict[TaskState, Result] = field(default_factory=dict)
    peers: bool = False
    cost: int = 0
    expected: int = 0
    _costs: dict[Assignment, Cost] = field(default_factory=dict)

    def assignments(self, todo: Sequence[TaskState]) -> Iterator[Assignment]:
        """A pack that was under way has the same rows again, so that its calls replay."""
        begun: dict[str, list[TaskState]] = {}
        for each in todo:
            if each.under_way:
                begun.setdefault(each.pack or each.id, []).append(each)
        yield from (Assignment(name, states) for name, states in begun.items())
        new = {self.questions[each].key: each for each in todo if not each.under_way}
        for pack in self.stage.packs([self.questions[each] for each in new.values()]):
            states = [new[each.key] for each in pack]
            first = states[0]
            name = f"{self.stage.name}: pack {first.position + 1}" if len(pack) > 1 else first.id
            yield Assignment(name, states)

    def bid(self, assignment: Assignment, reply: int | None = None) -> Bid:
        if (cost := self._costs.get(assignment)) is None:
            cost = self._costs[assignment] = self.stage.cost(self._pack(assignment))
        first = assignment.tasks[0]
        share = None if first.escalated else self.run.job.pace.share
        return Bid.of(cost, first.least, max(cost.need, 1), share)

    def size(self, trusted: Trusted) -> tuple[int, int]:
        return self.stage.size(trusted)

    async def work(self, assignment: Assignment, attempt: Attempt) -> Sequence[Verdict]:
        run, pack, states = self.run, self._pack(assignment), assignment.tasks
        caller = run.workers_caller(self.terms, attempt)
        briefs = [
            self.texts.brief(
                each.row, each.part, state.task, state.finding_prefix, peers=self.peers
            )
            for state, each in zip(states, pack, strict=True)
        ]
        verdicts = await self.stage.work(run, caller, pack, briefs)
        for state, verdict in zip(states, verdicts, strict=True):
            if isinstance(verdict, Trusted):
                self.results[state] = verdict.result
        self.cost += attempt.share.settled
        self.expected += self.bid(assignment).cost.expected
        return verdicts

    def _pack(self, assignment: Assignment) -> list[Question]:
        return [self.questions[each] for each in assignment.tasks]
