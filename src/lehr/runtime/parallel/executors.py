"""Pools on the user's `concurrent.futures.Executor` or Dask client."""

import logging
import uuid
from collections.abc import Callable, Iterable
from concurrent import futures
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import TYPE_CHECKING

from lehr.runtime.parallel.serialization import (
    ReturnT,
    deserialize_value,
    evict_payload,
    run_job,
    serialize_payload,
    serialize_value,
)
from lehr.runtime.parallel.threads import count_available_cores

if TYPE_CHECKING:
    from distributed import Client


_POLL_SECONDS = 1  # between queries for the cluster's workers
# By default, adaptive scaling adds a thread for each 5 s of pending work, at 0.5 s for each task.
_PLACEHOLDERS_PER_THREAD, _MAX_PLACEHOLDERS = 10, 1000
_MAX_TASK_BYTES = 5 * 2**20  # Dask warns about larger tasks


def estimate_capacity(executor: "futures.Executor | Client") -> int:
    """The number of concurrent tasks; if unknown or 0, the local core count."""
    if isinstance(executor, futures.Executor):
        return getattr(executor, "_max_workers", None) or count_available_cores()
    return sum(executor.nthreads().values()) or count_available_cores()


class ExecutorPool:
    """The payload is sent with the first tasks, and again with any whose worker lacks it."""

    def __init__(
        self, executor: "futures.Executor | Client", payload: object, workers: int
    ) -> None:
        self._executor, self._workers, self._is_payload_sent = executor, workers, False
        self._key, self._pickled_payload = uuid.uuid4().hex, serialize_payload(payload)

    def count_workers(self) -> int:
        return min(self._workers, estimate_capacity(self._executor))

    def map(
        self,
        task: Callable[..., ReturnT],
        jobs: Iterable[tuple[object, ...]],
        timeout: float = inf,
    ) -> list[ReturnT | None]:
        pending, deadline = dict(enumerate(map(serialize_value, jobs))), perf_counter() + timeout
        results: dict[int, bytes | None] = dict.fromkeys(pending)
        sends_payload, self._is_payload_sent = not self._is_payload_sent, True
        while pending and self.count_workers():
            results |= self._run_jobs(task, pending, sends_payload, deadline)
            pending, sends_payload = (
                {k: job for k, job in pending.items() if results[k] == b""},
                True,
            )
        return [deserialize_value(result) if result else None for result in results.values()]

    def _run_jobs(
        self,
        task: Callable[..., object],
        jobs: dict[int, bytes],
        sends_payload: bool,
        deadline: float,
    ) -> dict[int, bytes | None]:
        payload, submitted = self._pickled_payload if sends_payload else None, {}
        try:
            for index, job in jobs.items():
                submitted[index] = self._executor.submit(run_job, self._key, payload, task, job)
            futures.wait(
                submitted.values(), None if deadline == inf else max(deadline - perf_counter(), 0)
            )
            return {
                k: future.result() if future.done() else None for k, future in submitted.items()
            }
        except futures.BrokenExecutor as error:
            logging.getLogger("lehr").warning(
                "the executor is broken; continuing locally: %s", error
            )
            self._workers = 0
            return dict.fromkeys(jobs)
        finally:
            for future in submitted.values():
                future.cancel()

    def close(self) -> None:
        evict_payload(self._key)


class DaskPool(ExecutorPool):
    """A task whose worker is gone counts as lost. Dask cancels it once no future refers to it."""

    _executor: "Client"

    def __init__(self, client: "Client", payload: object, workers: int) -> None:
        super().__init__(client, payload, workers)
        self._slots: list[str] = []  # a worker's address for each of its threads
        self._next_poll_time = 0.0
        self._placeholders = [] if self.count_workers() else self._request_workers()

    def _request_workers(self) -> list[object]:
        """Submit tasks that no worker can run, since an adaptive cluster grows only on demand."""
        logging.getLogger("lehr").warning(
            "the Dask cluster has no workers: the run uses this process until one joins"
        )
        count = min(_PLACEHOLDERS_PER_THREAD * self._workers, _MAX_PLACEHOLDERS)
        return self._executor.map(abs, range(count), key=self._key, resources={self._key: 1})

    def count_workers(self) -> int:
        if perf_counter() >= self._next_poll_time:
            threads: dict[str, int] = {}
            with suppress(OSError):
                threads = self._executor.nthreads() if self._executor.status == "running" else {}
            max_threads = max(threads.values(), default=0)
            self._slots = [
                address for k in range(max_threads) for address in threads if threads[address] > k
            ]
            self._next_poll_time = perf_counter() + _POLL_SECONDS
        return min(len(self._slots), self._workers)

    def _run_jobs(
        self,
        task: Callable[..., object],
        jobs: dict[int, bytes],
        sends_payload: bool,
        deadline: float,
    ) -> dict[int, bytes | None]:
        client, submitted, results = self._executor, {}, {}
        with suppress(OSError, futures.CancelledError):
            payload = (
                client.scatter([self._pickled_payload], hash=False)[0] if sends_payload else None
            )
            # Without a placement, Dask may queue two short tasks on one worker while another idles.
            addresses = {index: self._slots[index % len(self._slots)] for index in jobs}
            for index, job in jobs.items():
                placement = {"workers": [addresses[index]]}
                if len(job) > _MAX_TASK_BYTES:
                    (job,) = client.scatter([job], hash=False, **placement)
                submitted[index] = client.submit(
                    run_job, self._key, payload, task, job, pure=False, **placement
                )
            for index, future in submitted.items():
                while (
                    not future.done()
                    and perf_counter() < deadline
                    and self.count_workers()
                    and addresses[index] in self._slots
                ):
                    with suppress(TimeoutError):
                        future.exception(min(_POLL_SECONDS, deadline - perf_counter()))
            results = client.gather({k: f for k, f in submitted.items() if f.status == "finished"})
        for future in submitted.values():
            if future.status == "error":
                future.result()  # raises the user's own exception
        if len(results) < len(jobs):
            self._next_poll_time = 0.0
        return {index: results.get(index) for index in jobs}

    def close(self) -> None:
        from distributed import fire_and_forget

        self._next_poll_time, self._placeholders = 0.0, []
        for worker in set(self._slots) if self.count_workers() else ():
            fire_and_forget(
                self._executor.submit(evict_payload, self._key, pure=False, workers=[worker])
            )
