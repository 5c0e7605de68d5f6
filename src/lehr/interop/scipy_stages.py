"""The stages of `dual_annealing`: lehr's search, SciPy's minimizer, and SciPy's own annealing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from math import inf

import numpy as np
from scipy import optimize

from lehr.api import solve
from lehr.core.method import Setup
from lehr.core.ranking import Solution
from lehr.core.search import Search
from lehr.core.types import FloatArray
from lehr.interop.scipy_objective import EvaluationLimitReached, TrackedObjective
from lehr.problems.function.auto.search import Auto
from lehr.problems.function.problem import Function

# The values of the callback's `context`.
_ANNEALING, _LOCAL_SEARCH, _LOCAL_SEARCH_AFTER_RESTART = range(3)

# SciPy spends two evaluations per variable on an iteration, in addition to its local search.
_EVALS_PER_VARIABLE = 2
_POLISH_GRADIENT_COUNT = 100

# Without a local search, the last digits come from annealing in ever smaller boxes around the
# best point. These are their radii as fractions of the ranges, and the budget fraction of each.
_REFINEMENT_RADII, _REFINEMENT_FRACTION = (3e-2, 1e-3, 3e-5, 1e-6), 0.05


@dataclass(frozen=True)
class _ObservedAuto(Auto):
    """Reports which part of its search is evaluating, for the callback's `context`."""

    searches: list[Search] = field(default_factory=list)

    def create_search(self, setup: Setup) -> Search:
        self.searches.append(super().create_search(setup))
        return self.searches[-1]

    def get_context(self) -> int:
        explorer = self.searches[-1].chains[0].extension if self.searches else None
        if explorer is None or explorer.active_part != "polish":
            return _ANNEALING
        return _LOCAL_SEARCH_AFTER_RESTART if explorer.strategy == "restarts" else _LOCAL_SEARCH


class Stages:
    """Stages share one `TrackedObjective`, and each continues from its best point."""

    def __init__(
        self, objective: TrackedObjective, maxiter: int, maxfun: float, no_local_search: bool
    ) -> None:
        self._objective, self._maxiter, self._maxfun = objective, maxiter, maxfun
        self._no_local_search = no_local_search
        variable_count = len(objective.bounds)
        self.planned_evals = _EVALS_PER_VARIABLE * variable_count * maxiter
        if not no_local_search:
            self.planned_evals += _POLISH_GRADIENT_COUNT * (variable_count + 1)
        self.reached_maxfun = False

    def run_lehr(self, x0: FloatArray | None, seed: int) -> None:
        if self._no_local_search:
            self._search_and_refine(x0, seed)
        elif self._objective.minimizer_kwargs:
            self._search_and_minimize(x0, seed)
        else:
            self._run_search(self._objective.bounds, x0, seed, self._allocate_evals())

    def run_scipy(
        self, x0: FloatArray | None, options: Mapping[str, object]
    ) -> optimize.OptimizeResult | None:
        """SciPy's result, or None if the limit on evaluations ended its local search early."""
        objective = self._objective
        # Its annealing ignores constraints, so lehr's search must follow and needs a budget.
        limit = self._maxfun / 2 if objective.problem.constraints else self._maxfun
        # It rejects equal bounds. Clipping holds such a variable at its value.
        low, high = objective.bounds.T
        high = np.where(low < high, high, low + np.maximum(1.0, abs(low)))
        with self._limit_evals(limit):
            result = optimize.dual_annealing(
                self._evaluate_for_scipy,
                optimize.Bounds(low, high),
                maxiter=self._maxiter,
                minimizer_kwargs=objective.minimizer_kwargs,
                maxfun=limit,
                no_local_search=self._no_local_search,
                callback=objective.report_minimum,
                x0=x0,
                **options,
            )
            objective.add_estimated_derivatives(result)
            return result
        return None

    def _evaluate_for_scipy(self, x: FloatArray) -> complex:
        """SciPy would keep a NaN at the start as its minimum."""
        value = self._objective.evaluate_clipped(x)
        return value if self._objective.best.cost < inf else inf

    def _search_and_refine(self, x0: FloatArray | None, seed: int) -> None:
        bounds, total_evals = self._objective.bounds, self._allocate_evals()
        low, high = bounds.T
        refinement_evals = int(_REFINEMENT_FRACTION * total_evals)
        radii = _REFINEMENT_RADII if refinement_evals > len(bounds) else ()
        self._run_search(bounds, x0, seed, total_evals - refinement_evals * len(radii))
        for radius in radii:
            centre, distance = self._objective.best.state, radius * (high - low)
            box = np.column_stack([centre - distance, centre + distance])
            self._run_search(box.clip(low[:, None], high[:, None]), None, seed, refinement_evals)

    def _search_and_minimize(self, x0: FloatArray | None, seed: int) -> None:
        objective = self._objective
        start = self._get_start(x0)
        if start is None:
            start = np.random.default_rng(seed).uniform(*objective.bounds.T)
        evals_before = objective.nfev
        self._run_minimizer(start, self._count_remaining_evals() / 2)
        # The second local search should need no more evaluations than the first.
        reserved = min(objective.nfev - evals_before, self._count_remaining_evals() / 4)
        self._run_search(objective.bounds, x0, seed, self._allocate_evals(reserved))
        self._run_minimizer(objective.best.state, self._count_remaining_evals())
        self.reached_maxfun |= self._count_remaining_evals() < 1

    def _run_search(
        self, bounds: FloatArray, x0: FloatArray | None, seed: int, max_evals: int
    ) -> None:
        objective, problem = self._objective, self._objective.problem
        method = _ObservedAuto(frozenset({"polish"} if self._no_local_search else ()))
        # Tracking each call takes time. Under keep_feasible, lehr also counts the points it skips.
        is_tracked = objective.callback is not None or objective.keeps_feasible
        f, args = (
            (objective.evaluate, (method.get_context,)) if is_tracked else (problem.f, problem.args)
        )
        result = solve(
            Function(f, bounds, args=args, constraints=objective.constraints),
            method=method,
            max_evals=max_evals,
            seed=seed,
            x0=self._get_start(x0),
            progress=False,
        )
        objective.nfev += 0 if is_tracked else result.nfev
        objective.update_best(Solution(result.x, result.fun, result.violation))

    def _run_minimizer(self, start: FloatArray, max_evals: float) -> None:
        objective = self._objective
        with self._limit_evals(max_evals):
            if np.isfinite(objective.evaluate_clipped(start, lambda: _ANNEALING)):
                f = partial(objective.evaluate_clipped, get_context=lambda: _LOCAL_SEARCH)
                result = optimize.minimize(f, start.copy(), **objective.minimizer_kwargs)
                objective.add_estimated_derivatives(result)

    def _get_start(self, x0: FloatArray | None) -> FloatArray | None:
        best = self._objective.best.state
        return x0 if best is None else best

    def _count_remaining_evals(self) -> float:
        return self._maxfun - self._objective.nfev

    def _allocate_evals(self, reserved: float = 0.0) -> int:
        """The budget of lehr's search."""
        available = self._count_remaining_evals() - reserved
        self.reached_maxfun = available < self.planned_evals
        return max(1, int(min(self.planned_evals, available)))

    @contextmanager
    def _limit_evals(self, count: float) -> Iterator[None]:
        """Leave the block where it would exceed `count` more evaluations."""
        self._objective.max_nfev = self._objective.nfev + count
        try:
            yield
        except EvaluationLimitReached:
            pass
        finally:
            self._objective.max_nfev = inf
