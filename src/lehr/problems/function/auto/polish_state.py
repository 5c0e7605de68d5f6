"""The layout of the polish's data, shared by `polish` and `corrections`."""

from typing import Protocol

import numpy as np

from lehr.core.types import FloatArray, Record
from lehr.problems.function.constraints import ConstraintBounds

STARTING, DIFFERENCING, LINE_SEARCH = range(3)
# What the polish minimises: the cost; the violation until the objective is defined, and then the
# cost; or the violation until it is 0.
OPTIMIZING, ENTERING, RESTORING = range(3)
# The rows of `Polish.vectors`, and of `Polish.rows`.
POINT, NEXT_POINT, DIRECTION, GRADIENT, STEP, GRADIENT_CHANGE, PREDICTED_STEP, FREE_MASK = range(8)
VALUES, MULTIPLIERS, PENALTIES = range(3)
MAX_TRIALS = 8
ROUNDING_ERROR = 4e-16  # the relative rounding error of a value

STATE = np.dtype(
    [
        ("phase", np.int64),
        ("iterations", np.int64),
        ("max_iterations", np.int64),
        ("central", np.int64),  # 1 once differences are taken on both sides
        ("difference_step", np.float64),
        ("min_difference_step", np.float64),  # the shortest step that spans enough floats
        ("updates", np.int64),  # of `inverse` since it was reset; -1 to reset it
        ("trials", np.int64),  # along this direction
        ("length", np.float64),  # of the current trial, in units of `direction`
        ("best_length", np.float64),  # the length of the best trial, or 0
        ("slope", np.float64),
        ("merit", np.float64),  # at `point`
        ("best_merit", np.float64),
        ("reference_merit", np.float64),  # the merit up to 5 iterations ago
        ("has_active_constraints", np.int64),  # 1 if constraints set the length of `direction`
        ("stalls", np.int64),
        ("goal", np.int64),
        ("is_interior", np.int64),  # 1 once the objective was undefined at an infeasible point
    ]
)


class PolishView(Protocol):
    """The members of `Polish` that `corrections` uses."""

    @property
    def state(self) -> Record: ...

    @property
    def constraint_bounds(self) -> ConstraintBounds: ...

    @property
    def slopes(self) -> FloatArray: ...

    @property
    def vectors(self) -> FloatArray: ...

    @property
    def rows(self) -> FloatArray: ...

    def restart(self, goal: int) -> None: ...

    def constrain_direction(self, values: FloatArray, multipliers: FloatArray) -> float: ...
