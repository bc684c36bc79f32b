"""Running a user's check as a journalled step, so that a replay hears what it said at the time."""

from __future__ import annotations

import trio

from fanout.gate import Attempt, Outcome
from fanout.journal import codec
from fanout.records.errors import FanoutError, describe
from fanout.records.plan import Check
from fanout.tools.dispatch import Dispatch, LocalStep
from fanout.tools.observations import Observation
from merge import Result

_TIMEOUT = 600


async def complaint_of(
    dispatch: Dispatch, attempt: Attempt, name: str, check: Check, result: Result
) -> str | None:
    """Why the result fails the check, or None if it passes."""

    async def run() -> Outcome[Observation | FanoutError]:
        said: object = f"the check took more than {_TIMEOUT} seconds"
        with trio.move_on_after(_TIMEOUT):
            try:
                said = await dispatch.host.call(check, result)
            except Exception as error:
                said = f"the check raised {describe(error)}"
        if said is None:
            said = "the check returned None; it should return True to pass"
        if isinstance(said, str) or not said:
            observation = Observation.failed(name, str(said or "the check did not pass"))
        else:
            observation = Observation.of(name, None)
        label = "ok" if observation.ok else "check_failed"
        return Outcome(observation, label, cost=0, result=codec.dump(observation))

    key = attempt.key("", "check", name, result.text)
    step = LocalStep(
        key=key, parent="", role="work", kind="check", name=name, worst=0, least=0, run=run
    )
    observed = await dispatch.gate.step(attempt, step)
    assert isinstance(observed, Observation)
    return None if observed.ok else observed.text
