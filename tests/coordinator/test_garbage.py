import gc

import pytest

from fanout import Coordinator, Task
from fanout.coordinator.garbage import collecting_rarely


@pytest.fixture(autouse=True)
def usual():
    before = gc.get_threshold()
    yield before
    gc.set_threshold(*before)


def test_a_run_collects_rarely_and_leaves_the_collector_as_it_was(usual):
    seen = []

    async def worker(task, context):
        seen.append(gc.get_threshold()[0])
        return "done"

    Coordinator().run_sync("Go", tasks=[Task("a", "Do it")], worker=worker)
    assert seen[0] > usual[0]
    assert gc.get_threshold() == usual


def test_only_the_last_of_several_runs_puts_it_back(usual):
    with collecting_rarely():
        with collecting_rarely():
            pass
        assert gc.get_threshold() != usual
    assert gc.get_threshold() == usual


def test_the_programs_own_choice_stands():
    with collecting_rarely():
        gc.set_threshold(123)
    with collecting_rarely():
        assert gc.get_threshold()[0] == 123
    assert gc.get_threshold()[0] == 123
