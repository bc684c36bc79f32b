"""The seam to other processes and machines: any `concurrent.futures.Executor`, awaited on trio."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

import trio

from fanout.documents.parcels import pack, unpack_and_call
from fanout.records.errors import FanoutError, InputError, Stopped
from fanout.records.spelling import option

T = TypeVar("T")

CONNECT_SECONDS = 10.0
FIRST_WORKER_SECONDS = 120.0  # clusters that scale from nothing take a while
_CHECK_SECONDS = 1.0
# These print a traceback for each job in flight when a scheduler goes. `Stopped` says it once.
_NOISY_LOGGERS = ("distributed.client", "distributed.batched", "tornado.application")


class Killed(FanoutError):
    """Every cluster worker that tried this job died."""


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Executor | None]:
    """An executor on the Dask scheduler at `address`. Entering and leaving both block.

    The address "none" lets a run that began on a cluster be resumed without it.
    """
    if address == "none":
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask; install the extra: fanout-llm[dask]") from None
    dask: Any = Client
    try:
        client = dask(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise Stopped(
            f"no Dask scheduler answers at {address}; start it, "
            f"or work here with {option('cluster', 'none')}"
        ) from None
    except (ValueError, TypeError) as error:
        raise InputError(
            f"bad cluster address {address!r} ({error}); give tcp://HOST:PORT"
        ) from None
    with _hushed(), contextlib.closing(client):
        _await_worker(client, address)
        yield client.get_executor(pure=False)


@contextlib.contextmanager
def _hushed() -> Iterator[None]:
    def drop(_: logging.LogRecord) -> bool:
        return False

    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, _NOISY_LOGGERS):
            logger.addFilter(drop)
            stack.callback(logger.removeFilter, drop)
        yield


def _await_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except OSError:  # which a time-out is
        raise Stopped(f"the Dask scheduler at {address} has no workers; start some") from None


async def submit(executor: Executor, fn: Callable[..., T], *args: Any) -> T:
    """Await one job. What it raises is raised here; `Stopped` if the executor itself is gone."""
    token, done = trio.lowlevel.current_trio_token(), trio.Event()

    def wake(_: Future[T]) -> None:
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    try:
        # Dask pickles the job as it takes it, which is too slow for the event loop.
        future = await trio.to_thread.run_sync(_send, executor, fn, args)
    except Exception as error:
        if isinstance(error, RuntimeError) or _is_dask(error, "ClosedClientError"):
            raise _gone() from error
        raise
    future.add_done_callback(wake)
    try:
        while not done.is_set():
            if _disconnected(executor):
                raise _gone()
            with trio.move_on_after(_CHECK_SECONDS):
                await done.wait()
    finally:
        future.cancel()
    try:
        return future.result()
    except (CancelledError, BrokenExecutor) as error:
        raise _gone() from error
    except Exception as error:
        if _is_dask(error, "KilledWorker"):
            raise Killed("it kept killing the cluster's workers") from None
        if _is_dask(error, "CommClosedError"):
            raise _gone() from error
        raise


def _send(executor: Executor, fn: Callable[..., T], args: tuple[Any, ...]) -> Future[T]:
    if isinstance(executor, ThreadPoolExecutor):
        return executor.submit(fn, *args)
    return executor.submit(unpack_and_call, pack(fn), *args)


def _disconnected(executor: Executor) -> bool:
    """Dask never resolves a job whose result it was fetching when the scheduler went."""
    status = getattr(getattr(executor, "_client", None), "status", None)
    return status in ("connecting", "closing", "closed")


def _is_dask(error: Exception, name: str) -> bool:
    """By name, because Dask is optional and slow to import."""
    return type(error).__name__ == name and type(error).__module__.startswith("distributed")


def _gone() -> Stopped:
    return Stopped("the cluster's scheduler was lost or shut down; bring it back")
