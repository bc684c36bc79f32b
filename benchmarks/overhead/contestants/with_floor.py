"""The floor: the least that keeps the journal's promise, with bare h11 on trio.

Each call has a row that is on disk before it is sent, and one for its reply. There is one task for
each slot, and one thread that commits in groups. It has no budget, no checks and no retries.
"""

from __future__ import annotations

import contextlib
import json
import queue
import sqlite3
from pathlib import Path
from urllib.parse import urlsplit

import h11
import trio

from benchmarks.overhead.job import KEY, MODEL, Job, Outcome, merge_prompt, prompt

Row = tuple[str, str | None]


def run(job: Job, documents: dict[str, str]) -> Outcome:
    return trio.run(_run, job, documents)


async def _run(job: Job, documents: dict[str, str]) -> Outcome:
    journal, names, results = _Journal(), iter(documents), []

    async def ask(connection: _Connection, name: str, instructions: str, text: str) -> str:
        await journal.write((name, None)).wait()
        reply = await connection.ask(instructions, text)
        journal.write((name, reply))
        return reply

    async def slot() -> None:
        async with contextlib.aclosing(_Connection(job)) as connection:
            for name in names:
                text = prompt(name, documents[name])
                results.append(await ask(connection, name, job.instructions, text))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(trio.to_thread.run_sync, journal.serve, Path(job.folder, "floor.db"))
        try:
            async with trio.open_nursery() as slots:
                for _ in range(job.concurrency):
                    slots.start_soon(slot)
            async with contextlib.aclosing(_Connection(job)) as connection:
                answer = await ask(connection, "", job.merge_instructions, merge_prompt(results))
        finally:
            journal.close()
    return Outcome(len(results), bool(answer))


class _Journal:
    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[tuple[Row, trio.Event] | None] = queue.SimpleQueue()
        self._token = trio.lowlevel.current_trio_token()

    def write(self, row: Row) -> trio.Event:
        self._queue.put((row, written := trio.Event()))
        return written

    def close(self) -> None:
        self._queue.put(None)

    def serve(self, path: Path) -> None:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "CREATE TABLE calls (task, reply)"
            )
            taken: list[tuple[Row, trio.Event] | None] = []
            while None not in taken:
                taken = [self._queue.get()]
                taken += [self._queue.get() for _ in range(self._queue.qsize())]
                if group := [each for each in taken if each]:
                    values = ",".join(["(?, ?)"] * len(group))
                    cells = [cell for row, _ in group for cell in row]
                    database.execute(f"INSERT INTO calls VALUES {values}", cells)
                    self._token.run_sync_soon(_set, [written for _, written in group])


def _set(events: list[trio.Event]) -> None:
    for event in events:
        event.set()


class _Connection:
    def __init__(self, job: Job) -> None:
        self._url, self._cap = urlsplit(job.url), job.max_output
        self._http = h11.Connection(h11.CLIENT)
        self._stream: trio.SocketStream | None = None

    async def ask(self, instructions: str, text: str) -> str:
        url, http = self._url, self._http
        stream = self._stream = self._stream or await trio.open_tcp_stream(url.hostname, url.port)
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        body = json.dumps(
            {"model": MODEL, "messages": messages, "max_completion_tokens": self._cap}
        ).encode()
        headers = [
            ("Host", url.netloc),
            ("Authorization", f"Bearer {KEY}"),
            ("Content-Type", "application/json"),
            ("Content-Length", str(len(body))),
        ]
        head = h11.Request(method="POST", target=f"{url.path}/chat/completions", headers=headers)
        await stream.send_all(b"".join(map(http.send, (head, h11.Data(body), h11.EndOfMessage()))))
        answer = b""
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await stream.receive_some())
            elif isinstance(event, h11.Data):
                answer += event.data
        http.start_next_cycle()
        return json.loads(answer)["choices"][0]["message"]["content"]

    async def aclose(self) -> None:
        if self._stream is not None:
            await self._stream.aclose()
