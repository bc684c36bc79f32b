"""Cancelling the batches of a run that nobody drives. It needs none of the run's code."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import trio

from budgets import Unit
from fanout.gate.collector import Collector
from fanout.journal import Journal, RunLog, batches, open_writer
from fanout.journal.runs import settings_of
from fanout.models import Endpoint, Model, resolve
from fanout.records.errors import Stopped
from fanout.records.events import Events
from fanout.run.waves import cancel


def cancel_batches(journal: Journal, name: str, model: Model | None) -> bool:
    """False if it has none. The caller's `model` may have a key that no journal keeps."""
    if not batches.still_open(journal, journal.run(name)["id"]):
        return False
    with journal.claim(name) as run, ThreadPoolExecutor(1) as thread:  # a loop may be running here
        own = Model.restore(settings_of(run).model)
        if model and model.api_key and resolve(model).base_url == own.base_url:
            own = replace(own, api_key=model.api_key)
        thread.submit(trio.run, _cancel, journal, name, resolve(own)).result()
    return True


async def _cancel(journal: Journal, name: str, endpoint: Endpoint) -> None:
    async with open_writer(journal.path) as writer:
        log = RunLog(journal, writer, name)
        collector = Collector(log, Unit(journal.run(name)["unit"]), Events(), [endpoint])
        await cancel(log, collector)
    if collector.trouble is not None:
        raise Stopped(
            f"a batch of run {name!r} could not be cancelled: {collector.trouble.message}"
        )
