"""A pool of processes that each hold a copy of the user's problem."""

import signal
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from math import inf

import loky

from lehr.runtime.parallel.serialization import (
    ReturnT,
    deserialize_value,
    run_job,
    serialize_payload,
    serialize_value,
)

_KEY = "payload"  # a worker serves one run


class ProcessPool:
    """Serves one run, so that no worker has stale data or outlives the call."""

    def __init__(self, payload: object, workers: int, is_nonblocking: bool) -> None:
        """If `is_nonblocking`, `count_workers` returns 0 until all workers have started."""
        pickled = serialize_payload(payload)
        # One executor per worker, so that each can be sent the payload asynchronously.
        # A terminal sends SIGINT to every process, but only the parent should handle it.
        ignore_sigint = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        self._executors = [loky.ProcessPoolExecutor(1, **ignore_sigint) for _ in range(workers)]
        self._load_futures = [
            executor.submit(run_job, _KEY, pickled, _do_nothing, serialize_value(()))
            for executor in self._executors
        ]
        self._is_nonblocking = is_nonblocking

    def count_workers(self) -> int:
        if self._is_nonblocking and not all(future.done() for future in self._load_futures):
            return 0
        while self._load_futures:
            self._load_futures.pop().result()
        return len(self._executors)

    def map(
        self,
        task: Callable[..., ReturnT],
        jobs: Iterable[tuple[object, ...]],
        timeout: float = inf,
    ) -> list[ReturnT | None]:
        """Takes at most one job per worker. Local workers are reliable, so `timeout` is ignored."""
        futures = [
            executor.submit(run_job, _KEY, None, task, serialize_value(job))
            for executor, job in zip(self._executors, jobs, strict=False)
        ]
        return [deserialize_value(future.result()) for future in futures]

    def close(self) -> None:
        with ThreadPoolExecutor(len(self._executors)) as threads:
            list(threads.map(lambda pool: pool.shutdown(kill_workers=True), self._executors))


def _do_nothing(payload: object) -> None:
    """The task of the first job, which only delivers the payload."""
