"""Advancing chains in the calling thread, or on a thread pool."""

import os
from collections.abc import Sequence
from concurrent import futures
from time import perf_counter

from lehr.core.chain import Chain, has_reached_target
from lehr.core.search import Search
from lehr.core.types import Record

# Compiled code cannot read the clock, so a call gets the evaluations expected to fit in this time.
_KERNEL_SECONDS = 0.004
# Shorter work is complete before another thread has been scheduled.
_MIN_THREADED_SECONDS = 0.0003


def count_available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def count_pending_evals(stats: Record) -> int:
    return 0 if has_reached_target(stats) else int(stats["quota"] - stats["evals"])


def advance_chain(search: Search, index: int, chain: Chain, seconds: float) -> None:
    """Run a chain to its quota, or for about `seconds`."""
    stats, now = chain.stats, perf_counter()
    deadline = now + seconds
    while remaining := count_pending_evals(stats):
        start_evals, start_time, speed = stats["evals"], now, stats["evals_per_second"]
        count = min(remaining, 1 + int(speed * min(_KERNEL_SECONDS, deadline - now)))
        search.step(index, chain, count, deadline)
        now = perf_counter()
        completed = stats["evals"] - start_evals
        if completed < remaining or speed == 0:
            stats["evals_per_second"] = completed / max(now - start_time, 1e-6)
        if now >= deadline:
            return


def advance_sequentially(search: Search, jobs: Sequence[tuple[int, Chain]], seconds: float) -> None:
    """Divide `seconds` among chains, starting with the one that has the fewest evaluations."""
    deadline = perf_counter() + seconds
    for position, (index, chain) in enumerate(sorted(jobs, key=lambda job: job[1].stats["evals"])):
        advance_chain(search, index, chain, seconds / (len(jobs) - position))
        seconds = deadline - perf_counter()
        if seconds <= 0:
            return


class InlineRunner:
    """Runs chains in the calling thread."""

    slice_seconds = 0.05
    latency = 0.0  # seconds that a slice takes in addition to its work
    min_round_seconds = 0.0  # the round length that amortises the latency

    def __init__(self, search: Search, workers: int = 1) -> None:
        self._search = search
        self._workers = workers

    def advance_chains(self, chains: list[Chain], seconds: float) -> None:
        advance_sequentially(self._search, list(enumerate(chains)), seconds)

    def close(self) -> None:
        """Return once no chain is running."""


class ThreadRunner(InlineRunner):
    """Runs compiled chains in parallel, since their kernels release the GIL."""

    _pool: futures.ThreadPoolExecutor | None = None

    def advance_chains(self, chains: list[Chain], seconds: float) -> None:
        stats = chains[0].stats
        is_short = (
            count_pending_evals(stats) * len(chains)
            < _MIN_THREADED_SECONDS * stats["evals_per_second"]
        )
        if is_short or len(chains) == 1:
            super().advance_chains(chains, seconds)
            return
        self._pool = self._pool or futures.ThreadPoolExecutor(self._workers - 1, "lehr")
        jobs = list(enumerate(chains))
        submitted = [
            self._pool.submit(
                advance_sequentially, self._search, jobs[worker :: self._workers], seconds
            )
            for worker in range(1, self._workers)
        ]
        advance_sequentially(self._search, jobs[:: self._workers], seconds)
        for future in submitted:
            future.result()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
