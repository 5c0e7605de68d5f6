"""A run's time and evaluation budget, and its division into rounds."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from math import inf
from time import perf_counter
from typing import NamedTuple

UNLIMITED = 2**62

_DEFAULT_ROUND_COUNT = 200
_MAX_ROUND_SECONDS = 0.05


_active_budget: ContextVar["Budget | None"] = ContextVar("budget", default=None)


def exclude_compilation() -> AbstractContextManager[None]:
    """Pause the clock of this thread's active budget, if any."""
    budget = _active_budget.get()
    return nullcontext() if budget is None else budget.exclude_compilation()


class Round(NamedTuple):
    """Each chain makes `evals` evaluations, or as many as fit in `seconds`."""

    evals: int
    seconds: float = inf
    recorded: bool = True


class Budget:
    """The limits of a run and their consumption. Compilation time is excluded."""

    def __init__(self, time_limit: float | None, max_evals: int | None) -> None:
        self._start_time = perf_counter()
        self.compile_time = 0.0
        self.time_limit = inf if time_limit is None else time_limit
        self.max_evals = UNLIMITED if max_evals is None else min(max_evals, UNLIMITED)
        self.spent_evals = 0
        self.reserved_evals = 0
        self.reserved_seconds = 0.0
        self.max_round_evals = UNLIMITED

    def add_elapsed_seconds(self, seconds: float) -> None:
        """Add `seconds` that elapsed before this budget was created."""
        self._start_time -= seconds

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this the budget that `exclude_compilation` pauses in this thread."""
        token = _active_budget.set(self)
        try:
            yield
        finally:
            _active_budget.reset(token)

    @contextmanager
    def exclude_compilation(self) -> Iterator[None]:
        start_time, previous_compile_time = perf_counter(), self.compile_time
        try:
            yield
        finally:
            self.compile_time = previous_compile_time + perf_counter() - start_time

    @property
    def elapsed(self) -> float:
        return perf_counter() - self._start_time - self.compile_time

    @property
    def remaining_evals(self) -> int:
        return self.max_evals - self.reserved_evals - self.spent_evals

    @property
    def remaining_seconds(self) -> float:
        return self.time_limit - self.reserved_seconds - self.elapsed

    @property
    def is_timed(self) -> bool:
        """Whether progress is measured in time. Only then may timing change a result."""
        return self.max_evals == UNLIMITED and self.time_limit < inf

    @property
    def remaining(self) -> float:
        """Seconds or evaluations, whichever measures progress."""
        return self.remaining_seconds if self.is_timed else self.remaining_evals

    @property
    def spent_fraction(self) -> float:
        return min(1.0, max(self.spent_evals / self.max_evals, self.elapsed / self.time_limit))

    def plan_default_round(self, chains: int, rounds: int = _DEFAULT_ROUND_COUNT) -> Round:
        """A round short enough for smooth cooling, a smooth plot and a prompt stop."""
        if self.is_timed:
            return Round(self.max_round_evals, min(self.time_limit / rounds, _MAX_ROUND_SECONDS))
        return Round(max(1, min(self.max_evals // (rounds * chains), self.max_round_evals)))
