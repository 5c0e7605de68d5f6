"""Chains on other processes or machines. The problem is sent once, and chains for each slice."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import replace
from math import inf
from threading import Lock, get_ident
from time import perf_counter
from typing import Protocol, TypeVar

from lehr.core.budget import exclude_compilation
from lehr.core.chain import Chain
from lehr.core.method import Method, Setup
from lehr.core.search import Search
from lehr.runtime.parallel.threads import InlineRunner, advance_sequentially

_MIN_SLICE_SECONDS, _MAX_SLICE_SECONDS = 0.2, 2.0
_SLICE_TO_LATENCY_RATIO = 50  # the ratio of a slice's duration to its round-trip latency
_GRACE_SECONDS = 2.0  # a worker's timeout expires this long after the time limit


ReturnT = TypeVar("ReturnT")

_creation_lock = Lock()


class Pool(Protocol):
    def count_workers(self) -> int:
        """The number of jobs that can run concurrently now. At 0, the caller must run them."""

    def map(
        self, task: Callable[..., ReturnT], jobs: Iterable[tuple[object, ...]], timeout: float = inf
    ) -> list[ReturnT | None]:
        """`task(payload, *job)` for each job; None if it was lost or exceeded `timeout` seconds."""

    def close(self) -> None: ...


def open_pool(setup: Setup, payload: object, workers: int) -> Pool:
    if setup.executor is None:
        from lehr.runtime.parallel.processes import ProcessPool

        return ProcessPool(payload, workers, is_nonblocking=setup.budget.time_limit < inf)
    from lehr.runtime.parallel.executors import DaskPool, ExecutorPool

    pool_class = ExecutorPool if isinstance(setup.executor, Executor) else DaskPool
    return pool_class(setup.executor, payload, workers)


class _SearchFactory:
    """Machine code cannot be pickled, so each worker thread creates its own search."""

    def __init__(self, method: Method, setup: Setup) -> None:
        self._method = method
        self._setup = replace(setup, starts=setup.starts[:1], generators=setup.generators[:1])
        self._setup.workers, self._setup.executor, self._setup.is_resuming = 1, None, True
        self._searches: dict[int, Search] = {}

    def get_search(self) -> Search:
        with _creation_lock:
            if get_ident() not in self._searches:
                self._searches[get_ident()] = self._method.create_search(self._setup)
            return self._searches[get_ident()]


def _advance_partition(factory: _SearchFactory, chains: list[Chain], seconds: float) -> list[Chain]:
    advance_sequentially(factory.get_search(), [(0, chain) for chain in chains], seconds)
    return chains


class RemoteRunner(InlineRunner):
    slice_seconds = _MIN_SLICE_SECONDS

    def __init__(self, search: Search, workers: int, method: Method, setup: Setup) -> None:
        super().__init__(search, workers)
        self._budget = setup.budget
        self._pool = open_pool(setup, _SearchFactory(method, setup), workers)
        self._needs_warmup = setup.executor is not None

    def advance_chains(self, chains: list[Chain], seconds: float) -> None:
        if not (workers := self._pool.count_workers()):
            super().advance_chains(chains, min(seconds, InlineRunner.slice_seconds))
            return
        if self._needs_warmup:
            self._needs_warmup = False
            with exclude_compilation():
                self._pool.map(_advance_partition, [([], 0.0)] * workers)
            return
        start_time = perf_counter()
        partitions = [slice(k, None, workers) for k in range(min(workers, len(chains)))]
        jobs = [(chains[partition], seconds) for partition in partitions]
        results = self._pool.map(
            _advance_partition, jobs, self._budget.remaining_seconds + _GRACE_SECONDS
        )
        for partition, advanced in zip(partitions, results, strict=True):
            chains[partition] = advanced or chains[partition]
        overhead = max(0.0, perf_counter() - start_time - seconds)
        self.latency += (min(overhead, _MIN_SLICE_SECONDS) - self.latency) / 4
        self.min_round_seconds = min(_SLICE_TO_LATENCY_RATIO * self.latency, _MAX_SLICE_SECONDS)
        self.slice_seconds = max(self.min_round_seconds, _MIN_SLICE_SECONDS)

    def close(self) -> None:
        self._pool.close()
