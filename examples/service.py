"""A service that runs each tenant's jobs on the tenant's account. It needs FastAPI and uvicorn.

    fanout account acme --budget 20 --per month
    FANOUT_MODEL=gpt-6-luna uvicorn examples.service:app --timeout-graceful-shutdown 1

Without that timeout, a client that is reading a stream would hold up a shutdown. Put your own
authentication in front: here, anyone may name any tenant.
"""

import asyncio
import contextlib
import json
import uuid

from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from fanout import Coordinator, InputError, RunBusy

coordinator = Coordinator(budget="0.50", pipeline="service", max_in_flight=64, event_content=True)
# The runs are the service's tasks and not a request's, so a client that leaves ends nothing.
driving: dict[str, asyncio.Task] = {}
listeners: dict[str, list[asyncio.Queue]] = {}


class Job(BaseModel):
    goal: str
    documents: dict[str, str]


def drive(run: str, start) -> asyncio.Task:
    def tell(event) -> None:
        if event is None or event["event"] in ("run_started", "task_finished"):
            for queue in listeners[run]:
                queue.put_nowait(event)

    async def to_the_end() -> None:
        try:
            with contextlib.suppress(RunBusy):  # another process has taken it up
                await start(tell)
        finally:
            tell(None)
            del driving[run], listeners[run]

    listeners[run], driving[run] = [], asyncio.create_task(to_the_end())
    return driving[run]


@contextlib.asynccontextmanager
async def lifespan(app: FastAPI):
    for each in coordinator.runs(pipeline="service", status="interrupted"):
        drive(each.run, lambda tell, run=each.run: coordinator.resume(run, on_event=tell))
    yield
    while driving:  # the calls in flight finish, so nothing is paid for twice
        for run in driving:
            with contextlib.suppress(InputError):  # it is not stored yet
                coordinator.stop(run)
        await asyncio.wait(driving.values(), timeout=0.5)


app = FastAPI(lifespan=lifespan)


@app.post("/{tenant}/runs", status_code=202)
async def start(tenant: str, job: Job) -> dict[str, str]:
    run, first = uuid.uuid4().hex, asyncio.Queue()
    options = {"documents": job.documents, "account": tenant, "run_id": run}
    task = drive(run, lambda tell: coordinator.run(job.goal, on_event=tell, **options))
    listeners[run].append(first)
    if await first.get() is None and isinstance(task.exception(), InputError):
        raise HTTPException(422, "the job was refused; is there an account for this tenant?")
    if task.done():
        task.result()
    return {"run": run}


@app.get("/{tenant}/runs/{run}")
async def progress(tenant: str, run: str) -> StreamingResponse:
    """Each task's result as it comes, and then the report, as lines of JSON."""
    if run not in {each.run for each in await asyncio.to_thread(coordinator.runs, account=tenant)}:
        raise HTTPException(404)

    async def lines():
        if run in listeners:
            listeners[run].append(queue := asyncio.Queue())
            while event := await queue.get():
                yield json.dumps(event) + "\n"
        report = await asyncio.to_thread(coordinator.report, run)
        yield json.dumps(report.to_json()) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")
