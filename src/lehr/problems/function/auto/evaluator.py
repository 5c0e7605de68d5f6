"""Evaluation of a batch by the interpreter, on worker processes if the objective is slow."""

from math import inf
from time import perf_counter

from lehr.core.types import FloatArray
from lehr.problems.function.objective import InterpretedObjective
from lehr.runtime.parallel.remote import Pool

# A faster batch costs more to send to the workers than to evaluate here.
_MIN_DISTRIBUTED_SECONDS = 0.003


class ParallelEvaluator:
    def __init__(self, objective: InterpretedObjective, pool: Pool, worker_count: int) -> None:
        self._objective, self.pool, self._worker_count = objective, pool, worker_count
        self._seconds_per_call = 0.0

    def evaluate_batch(self, points: FloatArray, deadline: float, results: list[object]) -> None:
        """As `InterpretedObjective.evaluate_batch`. It stops at the first lost chunk."""
        is_slow = self._seconds_per_call * len(points) > _MIN_DISTRIBUTED_SECONDS
        start_time = perf_counter()
        if len(points) == 1 or not is_slow or not self.pool.count_workers():
            self._objective.evaluate_batch(points, deadline, results)
            self._seconds_per_call = (perf_counter() - start_time) / len(results)
            return
        chunk_size = max(1, int((deadline - start_time) / self._seconds_per_call))
        chunk_size = min(chunk_size, -(-len(points) // self._worker_count))
        starts = range(0, min(len(points), chunk_size * self._worker_count), chunk_size)
        jobs = [(points[start : start + chunk_size],) for start in starts]
        for values in self.pool.map(_evaluate_chunk, jobs):
            if values is None:
                return
            results += values


def _evaluate_chunk(objective: InterpretedObjective, points: FloatArray) -> list[object]:
    results: list[object] = []
    objective.evaluate_batch(points, inf, results)
    return results
