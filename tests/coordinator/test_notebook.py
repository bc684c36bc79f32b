import time

import pytest
from jupyter_client.manager import start_new_kernel

from fanout.testing import Fault

SETUP = """
from fanout import Coordinator, Model
model = Model("test", base_url={url!r}, price="1,2", context_window=32_000)
coordinator = Coordinator(model, budget="1", documents={{"a.txt": "We chose a rubber case."}})
"""


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    manager, client = start_new_kernel(kernel_name="python3", cwd=str(tmp_path))
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_notebook_can_run_await_interrupt_and_resume(kernel, provider):
    manager, client = kernel

    def value_of(cell):
        reply = client.execute(cell, user_expressions={"it": "it"}, reply=True, timeout=60)
        assert reply["content"]["status"] == "ok", reply["content"]
        return reply["content"]["user_expressions"]["it"]["data"]["text/plain"]

    setup = SETUP.format(url=provider.url)
    assert value_of(f"{setup}it = coordinator.run_sync('What?').status") == "'complete'"
    assert value_of("it = (await coordinator.run('What?')).status") == "'complete'"

    for run, call in enumerate(["coordinator.run_sync", "await coordinator.run"]):
        provider.script, before = Fault.hang(), provider.requests
        told = "on_event=lambda event: print(event['event'], flush=True)"
        client.execute(f"{call}('What?', run_id='stuck{run}', {told})", stop_on_error=False)
        while provider.requests == before:
            time.sleep(0.01)
        manager.interrupt_kernel()
        if "sync" in call:  # the first only stops it, and its call never comes back
            while "stopping" not in client.get_iopub_msg(timeout=30)["content"].get("text", ""):
                pass
            manager.interrupt_kernel()
        ended = client.get_shell_msg(timeout=30)["content"]["ename"]
        assert ended in ("KeyboardInterrupt", "CancelledError")
        provider.script = None
        assert value_of(f"it = coordinator.report('stuck{run}').status") == "'interrupted'"
        assert value_of(f"it = coordinator.resume_sync('stuck{run}').status") == "'complete'"
