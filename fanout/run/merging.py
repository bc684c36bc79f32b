"""The stages that end a run with one answer from its trusted results."""

from __future__ import annotations

import abc
import dis
import inspect
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from budgets import Share
from fanout.host import open_portal
from fanout.journal import codec
from fanout.records.answers import FinalAnswer
from fanout.records.errors import Excluded, FanoutError, Stopped, describe, failed
from fanout.records.fences import fence
from fanout.records.tasks import TaskState
from fanout.run.answers import Answers
from fanout.run.basis import Basis, Topic
from fanout.run.changes import Digest
from fanout.run.job import MergeFunction
from fanout.run.merge_budget import MergeBudget
from fanout.run.stage import USUAL_REPLY, Cost, Forecast, Results, Stage
from fanout.run.tree import Tree, WrittenAnswer
from fanout.run.working import with_type
from fanout.tools import HALTS, plain
from fanout.workers import Context, as_result
from fanout.workers.values import as_data
from merge import Reason
from merge.phrases import says_no_changes

if TYPE_CHECKING:
    from fanout.run.run import Run


class Unfinished(Stopped):
    """Only a part of the `answer` could be written."""

    def __init__(self, cause: FanoutError, answer: FinalAnswer) -> None:
        super().__init__(*cause.args)
        self.limit, self.answer = cause.limit, answer


class Answering(Stage):
    """It needs any of the results, not all. If it fails, they are delivered as they are."""

    name = "merge"

    async def run(self, run: Run) -> None:
        run.events.emit("merging")
        basis, old = self.basis(run), run.log.answer
        merged = old is not None and old.merged
        if not basis.answerable or (old and merged and self.is_current(old, basis)):
            return
        answers = Answers(basis, quotes=run.job.settings.quotes)
        try:
            with run.funds.coordination() as share:
                run.log.deliver(basis.framed(await self.answer(run, answers, share)))
        except (Excluded, Stopped) as error:
            if not merged:  # otherwise the old one stays until there is a new one
                partial = error.answer if isinstance(error, Unfinished) else None
                run.log.deliver(basis.framed(partial or answers.listed(merged=False)))
            raise failed("the merge", error) from None

    def is_current(self, answer: FinalAnswer, basis: Basis) -> bool:
        """Trust is never withdrawn, so the same count means the same results."""
        return answer.results == basis.trusted

    def basis(self, run: Run) -> Basis:
        if run.job.settings.changes_since:
            picks = any(each.endpoint.builtin for each in self.models)
            return Digest(run.log, run.job.settings, run.tasks, compares=not picks)
        return Basis(run.log, run.job.settings)

    @abc.abstractmethod
    async def answer(self, run: Run, answers: Answers, share: Share) -> FinalAnswer: ...


class OwnAnswer(Answering):
    """An agent's result is the answer."""

    async def answer(self, run: Run, answers: Answers, share: Share) -> FinalAnswer:
        return answers.listed(merged=True)


class Merge(Answering):
    """A model writes the answer, through a tree of calls."""

    def __init__(self, budget: MergeBudget) -> None:
        self.models = (budget.terms,)
        self.budget = budget

    def reserve(self, results: Results) -> int:
        return self.budget.reserve(results)

    def least_reserve(self, results: Results) -> int:
        return self.budget.least(results)

    def expected(self, results: Results) -> int:
        return self.budget.expected(results)

    def forecast(self, tasks: Sequence[TaskState], results: Results) -> Forecast:
        one = results.awaiting(min(results.unknown, 1) - results.unknown)
        usual = results.assuming(USUAL_REPLY + 20, USUAL_REPLY * 9 // 2)
        least, ample = self.least_reserve(one), self.least_reserve(usual)
        cost = Cost(least, self.expected(results), ample, self.reserve(results))
        return Forecast(cost, results)

    async def answer(self, run: Run, answers: Answers, share: Share) -> FinalAnswer:
        if not (stored := answers.basis.stored()) and run.job.code.output_type is None:
            return answers.nothing()
        tree = Tree(run, self, answers, share, self.topic(run, answers))
        return tree.answer(await self.improve(run, tree, await tree.merge(stored)))

    def topic(self, run: Run, answers: Answers) -> Topic:
        return answers.basis.topic(run.prompts, self.budget.background)

    async def improve(self, run: Run, tree: Tree, draft: WrittenAnswer) -> WrittenAnswer:
        return draft


class Reflect(Merge):
    """A merge whose draft is then criticised and rewritten, until the critic is content."""

    def least_reserve(self, results: Results) -> int:
        """Quality was asked for, so it is not given up for more results."""
        return self.reserve(results)

    async def improve(self, run: Run, tree: Tree, draft: WrittenAnswer) -> WrittenAnswer:
        prompts = run.prompts
        for _ in range(self.budget.revisions):
            shown = fence("draft", draft.text)
            try:
                critique = await tree.ask("check", [prompts.critique], draft.data + shown, str)
                if says_no_changes(critique):
                    break
                shown += "\n\n" + fence("critique", critique)
                draft = await tree.write(draft.data, prompts.revise, shown)
            except Excluded as error:
                tree.warn(f"reflection stopped early, at the last draft: {error}")
                break
        return draft


class MergeByUser(Merge):
    """The user's function writes the answer. It is reserved for as a model would be."""

    def __init__(self, budget: MergeBudget, function: MergeFunction) -> None:
        super().__init__(budget)
        self._function = function
        self._may_ask = _may_ask(function)

    def reserve(self, results: Results) -> int:
        return super().reserve(results) if self._may_ask else 0

    def least_reserve(self, results: Results) -> int:
        """Nobody can narrow its calls."""
        return self.reserve(results)

    def forecast(self, tasks: Sequence[TaskState], results: Results) -> Forecast:
        return super().forecast(tasks, results) if self._may_ask else Forecast(Cost(), results)

    async def answer(self, run: Run, answers: Answers, share: Share) -> FinalAnswer:
        kind, basis = run.job.code.output_type, answers.basis
        results = [with_type(t, run.tasks[t.task].task.output_type) for t in basis.results()]
        with run.caller(self, self.budget.terms, "merge", share, "function") as caller:
            try:
                async with open_portal() as portal:
                    context = Context(
                        goal=run.job.settings.goal,
                        context=run.job.code.context,
                        left_out=basis.left_out,
                        _portal=portal,
                        _caller=caller,
                        _cap=self.budget.layout.cap,
                    )
                    result = as_result(await run.host.call(self._function, results, context), kind)
                if result.empty:
                    raise Excluded(Reason.EMPTY, "the merge function returned nothing")
                if result.value is None:
                    answer = answers.written(result.text, None)
                else:
                    data = as_data(result.value, kind) if kind else plain(result.value)
                    answer = answers.typed(data, None)
                codec.dump(answer)  # what cannot be stored is the function's failure
            except (Excluded, *HALTS):
                raise
            except Exception as error:
                raise Excluded(Reason.FAILED, f"it raised {describe(error)}") from error
        return answer


def _may_ask(function: MergeFunction) -> bool:
    """False if its code shows that it only ever reads the plain facts of its context."""
    if not inspect.isfunction(function) or function.__code__.co_argcount < 2:
        return True
    code = function.__code__
    name = code.co_varnames[1]
    if name in code.co_cellvars or {"locals", "vars", "eval"} & set(code.co_names):
        return True
    for step, following in itertools.pairwise(dis.get_instructions(code)):
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        if "FAST" in step.opname and name in names:
            plain = following.argval in ("goal", "left_out", "context")
            if not (names[-1] == name and following.opname == "LOAD_ATTR" and plain):
                return True
    return False
