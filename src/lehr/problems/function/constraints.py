"""Constraints in SciPy's forms, and their violation at a point."""

from collections.abc import Callable, Mapping
from math import inf, ulp
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.compilation import register_jitable
from lehr.core.ranking import sanitize_score
from lehr.core.types import FloatArray
from lehr.formats.arrays import check_unmasked

# The columns of `ConstraintBounds.table`. A tolerance is measured only within THRESHOLD of a bound.
LOW, HIGH, THRESHOLD = range(3)
# The threshold of a value with keep_feasible=True, which has no tolerance.
KEEP_FEASIBLE = -1.0
# The bound of a strict inequality with 0: `lb=STRICT_MARGIN` or `ub=-STRICT_MARGIN`.
STRICT_MARGIN = ulp(0.0)


class Constraint(NamedTuple):
    """lb <= fun(x, *args) <= ub, for each value that `fun` returns."""

    fun: Callable[..., object]
    lb: ArrayLike
    ub: ArrayLike
    args: tuple[object, ...] = ()


def normalize_args(args: object) -> tuple[object, ...]:
    """As in SciPy, one argument need not be in a tuple."""
    return args if isinstance(args, tuple) else (args,)


def parse_constraints(
    constraints: object, variable_count: int
) -> tuple[list[Constraint], list[ArrayLike]]:
    """The constraints, and the `keep_feasible` of each."""
    if constraints is None:
        return [], []
    items = [constraints]
    if isinstance(constraints, list | tuple) and not isinstance(constraints, Constraint):
        items = list(constraints)
    for index, item in enumerate(items):
        for name in ("A", "lb", "ub", "keep_feasible"):
            check_unmasked(getattr(item, name, None), f"constraints[{index}].{name}")
    keep_feasible = [getattr(item, "keep_feasible", False) for item in items]
    return [_parse_constraint(item, variable_count) for item in items], keep_feasible


def _parse_constraint(item: Any, variable_count: int) -> Constraint:
    if isinstance(item, Constraint):
        return item
    if isinstance(item, Mapping):
        kind = str(item.get("type")).lower()
        if kind not in ("eq", "ineq") or not callable(item.get("fun")):
            raise ValueError(
                "a constraint dict requires 'type' ('eq' or 'ineq') and a callable 'fun'"
            )
        args = item.get("args", ())
        args = tuple(args) if isinstance(args, list) else normalize_args(args)
        return Constraint(item["fun"], 0.0, 0.0 if kind == "eq" else inf, args)
    if not hasattr(item, "lb"):
        raise TypeError(
            "a constraint must be SciPy's LinearConstraint or NonlinearConstraint, or a dict such "
            f"as {{'type': 'ineq', 'fun': g}} for g(x) >= 0, not {item!r}"
        )
    if hasattr(item, "fun"):
        return Constraint(item.fun, item.lb, item.ub)
    matrix = getattr(item, "A", np.eye(variable_count))  # SciPy's `Bounds` has none
    matrix = np.array(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float, order="C")
    if matrix.shape[1] != variable_count:
        raise ValueError(
            f"a LinearConstraint has {matrix.shape[1]} columns for {variable_count} variables"
        )
    return Constraint(_multiply_matrix, item.lb, item.ub, (matrix,))


def _multiply_matrix(x: FloatArray, matrix: FloatArray) -> FloatArray:
    return matrix @ x


@register_jitable
class ConstraintBounds(NamedTuple):
    """Scores a row of values: the objective's first, then every constraint's."""

    sign: float
    table: FloatArray  # for each constraint value: LOW, HIGH and THRESHOLD

    def measure_violation(self, values: FloatArray, index: int) -> float:
        value = values[1 + index]
        if value != value:
            return inf
        if value < self.table[index, LOW]:
            return self.table[index, LOW] - value
        return value - self.table[index, HIGH] if value > self.table[index, HIGH] else 0.0

    def sum_violations(self, values: FloatArray) -> float:
        violation = 0.0
        for index in range(len(self.table)):
            violation += self.measure_violation(values, index)
        return violation

    def sum_keep_feasible_violations(self, values: FloatArray) -> float:
        """The objective may be called only where this is 0."""
        violation = 0.0
        for index in range(len(self.table)):
            if self.table[index, THRESHOLD] == KEEP_FEASIBLE:
                violation += self.measure_violation(values, index)
        return violation

    def score_row(self, values: FloatArray) -> tuple[float, float]:
        return sanitize_score(self.sign * values[0], self.sum_violations(values))


def create_bounds_table(
    constraints: list[Constraint], keep_feasible: list[ArrayLike], counts: list[int]
) -> FloatArray:
    """`ConstraintBounds.table` without thresholds. `counts` has each constraint's value count."""
    table = [np.empty((0, 3))]
    for index, (constraint, count) in enumerate(zip(constraints, counts, strict=True)):
        rows, flags = np.zeros((count, 3)), np.zeros(count, bool)
        try:
            rows[:, LOW], rows[:, HIGH] = constraint.lb, constraint.ub
            flags[:] = keep_feasible[index]
        except ValueError:
            raise ValueError(
                f"constraints[{index}] returns {count} values, "
                "which its lb, ub and keep_feasible do not match"
            ) from None
        if not (rows[:, LOW] <= rows[:, HIGH]).all():
            raise ValueError(f"constraints[{index}] must have lb <= ub, with no NaN")
        # As in SciPy, keep_feasible has no effect on an equality.
        rows[flags & (rows[:, LOW] < rows[:, HIGH]), THRESHOLD] = KEEP_FEASIBLE
        table.append(rows)
    return np.concatenate(table)
