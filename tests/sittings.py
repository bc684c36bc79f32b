"""One sitting of a run in a process of its own, so that it can really be killed.

Processes are forked from a server that has done the imports, which makes each of them cheap.
"""

import contextlib
import multiprocessing
import os
import signal
import sqlite3

import cloudpickle

from fanout import Coordinator
from fanout.testing import Fault

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([Coordinator.__module__, "fanout.models.plain", "pytest", __name__])


def cut_short(provider, when, drive, *, by=signal.SIGKILL, answered=False):
    """Call `drive()`, and send it a signal while the first call that `when` picks is in flight.

    Unless that call is `answered`, it is billed and hangs, and a signal that would wait for it is
    sent twice. Returns whether there was such a call.
    """
    process = _FORKS.Process(target=_sit, args=(cloudpickle.dumps(drive), dict(os.environ)))
    script, picked, twice = provider.script, [], by != signal.SIGKILL and not answered

    def watch(call):
        if not picked and when(call):
            picked.append(call)
            os.kill(process.pid, by)
            if not answered:
                return Fault.hang()
        return script and script(call)

    provider.script = watch
    try:
        process.start()
        while process.is_alive():
            waited = bool(picked)
            process.join(0.3)
            if twice and waited and process.is_alive():
                twice = False
                os.kill(process.pid, by)
    finally:
        provider.script = script
        process.kill()
    assert process.exitcode in ((0, -by) if picked else (0,))
    return bool(picked)


def _sit(drive, environment):
    os.environ.clear()
    os.environ.update(environment)
    with contextlib.suppress(KeyboardInterrupt):
        cloudpickle.loads(drive)()


def rows(journal, sql, *parameters):
    with contextlib.closing(sqlite3.connect(journal)) as database:
        return database.execute(sql, parameters).fetchall()
