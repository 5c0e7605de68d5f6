"""The user's functions as every stage of `dual_annealing` calls them, and the best point so far."""

from collections.abc import Callable, Mapping
from math import inf, isfinite
from typing import Any

import numpy as np

from lehr.core.budget import Budget
from lehr.core.ranking import Solution, convert_to_float
from lehr.core.types import Array, FloatArray
from lehr.problems.function.problem import Function

Callback = Callable[[FloatArray, float, int], object]

_COUNTERS = {"jac": "njev", "hess": "nhev", "hessp": "nhev"}


class StoppedByCallback(Exception):
    """The user's callback returned a true value."""


class EvaluationLimitReached(Exception):
    """One more call of the objective would exceed `TrackedObjective.max_nfev`."""


class TrackedObjective:
    """Counts calls, keeps them within the bounds, and reports each new feasible minimum."""

    def __init__(
        self, problem: Function, callback: Callback | None, minimizer_kwargs: Mapping[str, Any]
    ) -> None:
        self.problem, self.callback = problem, callback
        self.bounds = np.column_stack([problem.low, problem.high])
        self.best = Solution(None, inf, inf)
        self.nfev, self.max_nfev = 0, inf
        self.derivative_counts = {"njev": 0, "nhev": 0}
        self.minimizer_kwargs = self._adapt_minimizer_kwargs(minimizer_kwargs)
        self.constraints = minimizer_kwargs.get("constraints")
        self.keeps_feasible = any(map(np.any, problem.keep_feasible))
        feasibility = Function(lambda x: 0.0, self.bounds, constraints=self.constraints)
        self._feasibility = feasibility._create_space(False, Budget(None, None))

    def evaluate(self, x: FloatArray, get_context: Callable[[], int] | None = None) -> float:
        """The value at a point within the bounds. The callback needs `get_context`."""
        value = self._call_objective(x.copy())
        value = value if isinstance(value, float) else convert_to_float(value, "the objective")
        if (value < self.best.cost or self.best.violation) and isfinite(value):
            improved = self.update_best(Solution(x.copy(), value, self.measure_violation(x)))
            # As in SciPy, the starting point is not reported.
            if (
                improved
                and get_context
                and self.nfev > 1
                and self.report_minimum(x, value, get_context())
            ):
                raise StoppedByCallback
        return value

    def evaluate_clipped(self, x: Array, get_context: Callable[[], int] | None = None) -> complex:
        """For SciPy's searches, most of which disregard the bounds and `keep_feasible`."""
        point = self.clip_point(x.real)
        if self.keeps_feasible and self._feasibility.score(point).cost == inf:
            # A finite value above the best, since minimizers fail on any that is not finite.
            return self.best.cost + max(1.0, abs(self.best.cost))
        if np.iscomplexobj(x):  # a complex-step derivative
            return self._call_objective(point + 1j * x.imag)
        return self.evaluate(point, get_context)

    def update_best(self, candidate: Solution) -> bool:
        """Returns whether it is the new best."""
        improved = candidate.rank < self.best.rank
        if improved:
            self.best = candidate
        return improved

    def report_minimum(self, x: FloatArray, value: float, context: int) -> bool:
        """Pass a minimum to the callback if it is feasible. Returns whether to stop."""
        x = self.clip_point(x)
        if self.callback is None or self.measure_violation(x):
            return False
        return bool(self.callback(x, value, context))

    def clip_point(self, x: FloatArray) -> FloatArray:
        """Unlike `np.clip`, this also replaces NaN, which SciPy proposes when `visit` is 3."""
        return np.fmin(np.fmax(x, self.problem.low), self.problem.high)

    def measure_violation(self, x: FloatArray) -> float:
        return self._feasibility.score(x).violation if self.problem.constraints else 0.0

    def add_estimated_derivatives(self, result: Mapping[str, int]) -> None:
        """Count the finite-difference derivatives in a result of SciPy's."""
        counted = {_COUNTERS[n] for n in _COUNTERS if callable(self.minimizer_kwargs.get(n))}
        for counter in self.derivative_counts.keys() - counted:
            self.derivative_counts[counter] += result.get(counter, 0)

    def _call_objective(self, x: Array) -> Any:
        if self.nfev + 1 > self.max_nfev:
            raise EvaluationLimitReached
        self.nfev += 1
        return self.problem.f(x, *self.problem.args)

    def _adapt_minimizer_kwargs(self, kwargs: Mapping[str, object]) -> dict[str, object]:
        if kwargs.get("jac") is True:
            raise ValueError(
                "minimizer_kwargs['jac'] cannot be True, since func must return one number: "
                "pass the gradient as a function"
            )
        # SciPy documents that the `args` of `dual_annealing` replace those given here.
        adapted = {name: value for name, value in kwargs.items() if name != "args"}
        for name in _COUNTERS:
            if callable(derivative := kwargs.get(name)):
                adapted[name] = self._wrap_derivative(name, derivative)
        if self.problem.constraints:
            # Keeps their functions within the bounds. Every constrained method accepts bounds.
            adapted.setdefault("bounds", self.bounds)
        return adapted

    def _wrap_derivative(self, name: str, derivative: Callable[..., Array]) -> Callable[..., Array]:
        def call_derivative(x: FloatArray, *direction: FloatArray) -> Array:
            self.derivative_counts[_COUNTERS[name]] += 1
            clipped = self.clip_point(x)
            is_free = (clipped == x) & (self.problem.low < self.problem.high)
            value = derivative(clipped, *direction, *self.problem.args)
            # The clipped objective is constant along the other variables.
            return np.where(is_free, value, 0.0) if name == "jac" else value

        return call_derivative
