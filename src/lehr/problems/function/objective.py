"""Calling the objective and the constraints. Each gets its own copy of the point."""

from bisect import bisect
from collections.abc import Callable
from math import nan
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import borrow_arrays, call_address, iterate_steps, register_jitable
from lehr.core.ranking import convert_to_float
from lehr.core.types import FloatArray, IntArray
from lehr.formats.arrays import has_masked_element
from lehr.problems.function.box import Box, create_interpreted_box
from lehr.problems.function.constraints import (
    KEEP_FEASIBLE,
    THRESHOLD,
    ConstraintBounds,
    create_bounds_table,
)
from lehr.problems.function.definition import FunctionDefinition
from lehr.problems.function.tolerances import (
    apply_tolerances,
    create_band_edges,
    estimate_thresholds,
)

_FLOAT_TYPES = {float, np.float64}
_BAND_INDICES = {1, 3}  # what `bisect` returns for a value within a band


class Objective(Protocol):
    def score(self, x: FloatArray) -> tuple[float, float]:
        """Return the cost and the violation."""


class InterpretedObjective:
    """The user's functions, called by the interpreter."""

    constraint_bounds: ConstraintBounds  # set by the first evaluation

    def __init__(self, problem: FunctionDefinition, sign: float) -> None:
        f, args = problem.f, problem.args
        self._f: Callable[[FloatArray], object] = (lambda x: f(x, *args)) if args else f
        self._constraints, self._keep_feasible = problem.constraints, problem.keep_feasible
        self._sign, self._returns_floats = sign, False
        self.box = create_interpreted_box(problem.box)
        self.keeps_feasible = any(map(np.any, self._keep_feasible))
        self.value_counts: list[int] | None = None
        self._band_edges: list[list[float]] = []

    def _call_objective(self, x: FloatArray) -> float:
        value = self._f(x)
        self._returns_floats = isinstance(value, float)
        return value if isinstance(value, float) else _convert_objective_value(value)

    def _evaluate_row(self, x: FloatArray) -> list[float]:
        """The objective's value, or NaN where it may not be called, then every constraint's."""
        row = self._create_row(x, nan if self.keeps_feasible else self._call_objective(x.copy()))
        if self.keeps_feasible and self._sum_keep_feasible_violations(row) == 0:
            row[0] = self._call_objective(x.copy())
        # This test runs in C, so most points skip the interpreted loop over the values.
        if _BAND_INDICES.isdisjoint(map(bisect, self._band_edges, row[1:])):
            return row
        values = np.array(row)
        apply_tolerances(self, self.box, self.constraint_bounds.table, x, values)
        return values.tolist()

    def _create_row(self, x: FloatArray, value: float) -> list[float]:
        """A list, which takes several microseconds less to build than an array."""
        row, value_counts = [value], []
        for fun, _, _, args in self._constraints:
            values = _convert_constraint_values(fun(x.copy(), *args))
            row += values
            value_counts.append(len(values))
        if self.value_counts is None:
            self._initialize_bounds(x, value_counts)
        elif value_counts != self.value_counts:
            raise ValueError("a constraint must return the same number of values at every point")
        return row

    def _initialize_bounds(self, x: FloatArray, value_counts: list[int]) -> None:
        table = create_bounds_table(self._constraints, self._keep_feasible, value_counts)
        self.value_counts = value_counts
        self.constraint_bounds = ConstraintBounds(self._sign, table)
        if value_counts:
            tolerant = table[:, THRESHOLD] != KEEP_FEASIBLE
            table[tolerant, THRESHOLD] = estimate_thresholds(self, self.box, table, x)[tolerant]
            self._band_edges = create_band_edges(table)

    def call_constraints(self, x: FloatArray, values: FloatArray) -> None:
        values[:] = self._create_row(x, values[0])

    def measure_keep_feasible_violation(self, x: FloatArray) -> float:
        return self._sum_keep_feasible_violations(self._create_row(x, nan))

    def _sum_keep_feasible_violations(self, row: list[float]) -> float:
        return self.constraint_bounds.sum_keep_feasible_violations(np.array(row))

    def score(self, x: FloatArray) -> tuple[float, float]:
        if self._constraints or self.value_counts is None:
            values = np.array(self._evaluate_row(x))
            cost, violation = self.constraint_bounds.score_row(values)
            return float(cost), float(violation)
        return self._sign * float(self._call_objective(x.copy())), 0.0

    def evaluate_batch(self, points: FloatArray, deadline: float, results: list[object]) -> None:
        """Append each point's value, or row of values, until the deadline."""
        call_objective = self._f if self._returns_floats else self._call_objective
        call = self._evaluate_row if self._constraints else call_objective
        # Built of iterators, so that no line of Python runs between two calls.
        before_deadline = zip(iterate_steps(len(points), deadline), points.copy(), strict=False)
        results.extend(map(call, map(itemgetter(1), before_deadline)))

    def write_results(self, results: list[Any], rows: FloatArray) -> None:
        """Write the results of `evaluate_batch` to the first rows."""
        if self._constraints:
            rows[: len(results)] = results
        elif _FLOAT_TYPES.issuperset(map(type, results)):
            rows[: len(results), 0] = results
        else:
            rows[: len(results), 0] = list(map(_convert_objective_value, results))


def _convert_objective_value(returned: object) -> float:
    is_masked = has_masked_element(returned) and np.ma.array(returned).size == 1
    return nan if is_masked else convert_to_float(returned, "the objective")


def _convert_constraint_values(returned: object) -> list[float]:
    """A masked value is NaN, which violates the constraint."""
    if isinstance(returned, float):
        return [float(returned)]
    if isinstance(returned, (tuple, list)) and _FLOAT_TYPES.issuperset(map(type, returned)):
        return list(map(float, returned))
    if type(returned) is not np.ndarray and has_masked_element(returned):
        returned = np.ma.array(returned, dtype=float).filled(nan)
    array = np.asarray(returned)
    if array.dtype.kind not in "iuf":
        raise TypeError(
            f"a constraint must return numbers, such as 4 - x[0] for x[0] <= 4, not {returned!r}"
        )
    return array.astype(float, copy=False).ravel().tolist()


@register_jitable
class NativeObjective(NamedTuple):
    """Compiled functions, called by address so that the calling kernels can be cached.

    Each function takes the point, an output buffer, and its slice of `data`.
    """

    constraint_bounds: ConstraintBounds
    calls: IntArray  # address, then start and end in the values and in `data`
    data: FloatArray
    argument: FloatArray
    row: FloatArray
    box: Box
    constrained_address: int  # the address of `_evaluate_constrained`, or 0 without constraints

    def call_function(self, k: int, x: FloatArray, values: FloatArray) -> None:
        calls = self.calls
        for index in range(len(x)):
            self.argument[index] = x[index]
        output, data = values[calls[k, 1] : calls[k, 2]], self.data[calls[k, 3] : calls[k, 4]]
        call_address(calls[k, 0], self.argument, output, data)

    def call_constraints(self, x: FloatArray, values: FloatArray) -> None:
        for k in range(1, len(self.calls)):
            self.call_function(k, x, values)

    def evaluate_into(self, x: FloatArray, values: FloatArray) -> None:
        if self.constrained_address:
            call_address(self.constrained_address, self, x, values)
        else:
            self.call_function(0, x, values)

    def score(self, x: FloatArray) -> tuple[float, float]:
        self.evaluate_into(x, self.row)
        return self.constraint_bounds.score_row(self.row)


def _evaluate_constrained(
    owned_objective: NativeObjective, x: FloatArray, values: FloatArray
) -> None:
    """A separate kernel, so that only a run with constraints compiles it."""
    objective = borrow_arrays(owned_objective)
    objective.call_constraints(x, values)
    if objective.constraint_bounds.sum_keep_feasible_violations(values) == 0:
        objective.call_function(0, x, values)
    else:
        values[0] = nan
    apply_tolerances(objective, objective.box, objective.constraint_bounds.table, x, values)


_EVALUATE_CONSTRAINED = Kernel(_evaluate_constrained)


class CompiledFunction(NamedTuple):
    """One function for a `NativeObjective`."""

    address: int
    data: FloatArray
    owners: object  # keeps alive what the address and the data point into


def create_native_objective(
    interpreted: InterpretedObjective, functions: list[CompiledFunction], box: Box, size: int
) -> NativeObjective:
    """With no `functions`, the kernels leave the evaluation to the interpreter."""
    value_ends = np.cumsum([0, 1, *(interpreted.value_counts or [])])
    data_ends = np.cumsum([0, *(len(function.data) for function in functions)])
    calls = [
        [function.address, *value_ends[k : k + 2], *data_ends[k : k + 2]]
        for k, function in enumerate(functions)
    ]
    data = np.concatenate([np.empty(0), *(function.data for function in functions)])
    table = np.array(calls, np.int64).reshape(-1, 5)
    x, row = np.empty(size), np.empty(value_ends[-1])
    objective = NativeObjective(interpreted.constraint_bounds, table, data, x, row, box, 0)
    if len(functions) < 2:
        return objective
    return objective._replace(
        constrained_address=_EVALUATE_CONSTRAINED.get_address(objective, x, row)
    )
