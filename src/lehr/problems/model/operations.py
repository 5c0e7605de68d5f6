"""The elementwise operations, each with its NumPy function and its interval bounds.

Every value is a float64, and a boolean is 0 or 1. An operation's name is stored in checkpoints, and
selects its LLVM instructions in `lehr.backends.numba.loop_compiler`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import partial, reduce
from itertools import product
from typing import TypeAlias

import numpy as np

from lehr.core.types import Array, FloatArray

Bound: TypeAlias = FloatArray | float
Bounds: TypeAlias = tuple[Bound, Bound]


class Kind(IntEnum):
    BOOLEAN, INTEGER, REAL = range(3)


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    function: Callable[..., Array]
    min_kind: Kind = Kind.INTEGER  # the result has the widest operand kind, clipped to these two
    max_kind: Kind = Kind.REAL
    is_commutative: bool = False
    bounds_rule: Callable[..., Bounds] | None = None  # needed unless the extrema are at corners

    def __reduce__(self) -> tuple[object, ...]:
        return _get_operation, (self.name,)

    def compute_bounds(self, *operands: Bounds) -> Bounds:
        if self.bounds_rule:
            return self.bounds_rule(*operands)
        endpoints = (pair[:1] if pair[0] is pair[1] else pair for pair in operands)
        corners = [self.function(*corner) + 0.0 for corner in product(*endpoints)]
        return reduce(np.minimum, corners), reduce(np.maximum, corners)


def _get_operation(name: str) -> Operation:
    return OPERATIONS[name]


def _bound_remainder(gap: float, dividend: Bounds, divisor: Bounds) -> Bounds:
    return np.minimum(divisor[0] + gap, 0), np.maximum(divisor[1] - gap, 0)


def _bound_even_function(function: np.ufunc, a: Bounds) -> Bounds:
    return function(np.clip(0, *a)), function(np.maximum(-a[0], a[1]))


def _bound_selection(condition: Bounds, a: Bounds, b: Bounds) -> Bounds:
    return np.minimum(a[0], b[0]), np.maximum(a[1], b[1])


def _raise_positive(a: FloatArray, minimum: FloatArray) -> FloatArray:
    return np.where(a > 0, np.maximum(a, minimum), a)


_define_predicate = partial(Operation, min_kind=Kind.BOOLEAN, max_kind=Kind.BOOLEAN)
_define_equality = partial(
    _define_predicate, is_commutative=True, bounds_rule=lambda a, b: (0.0, 1.0)
)

ADD = Operation("+", np.add, is_commutative=True)
SUBTRACT = Operation("-", np.subtract)
MULTIPLY = Operation("*", np.multiply, is_commutative=True)
DIVIDE = Operation("/", np.divide, Kind.REAL)
INTEGER_REMAINDER = Operation("%", np.mod, bounds_rule=partial(_bound_remainder, 1))
REAL_REMAINDER = Operation("%.", np.mod, bounds_rule=partial(_bound_remainder, 0))
FLOOR = Operation("floor", np.floor, max_kind=Kind.INTEGER)
SQRT = Operation("sqrt", np.sqrt, Kind.REAL)
ABS = Operation("abs", np.abs, bounds_rule=partial(_bound_even_function, np.abs))
SQUARE = Operation("square", np.square, bounds_rule=partial(_bound_even_function, np.square))
MINIMUM = Operation("min", np.minimum, Kind.BOOLEAN, is_commutative=True)
MAXIMUM = Operation("max", np.maximum, Kind.BOOLEAN, is_commutative=True)
WHERE = Operation("where", np.where, Kind.BOOLEAN, bounds_rule=_bound_selection)
LESS = _define_predicate("<", np.less)
LESS_EQUAL = _define_predicate("<=", np.less_equal)
EQUAL = _define_equality("==", np.equal)
NOT_EQUAL = _define_equality("!=", np.not_equal)
NOT = _define_predicate("~", np.logical_not)
# For fixed-point sums. As single operations, these two read the cells of their operand only once.
RESIDUAL = Operation("residual", lambda a, shift: a - (a + shift - shift))
RAISE_POSITIVE = Operation("raise", _raise_positive)

COMPARISONS = LESS, LESS_EQUAL, EQUAL, NOT_EQUAL
OPERATIONS = {
    value.name: value for value in list(globals().values()) if isinstance(value, Operation)
}
