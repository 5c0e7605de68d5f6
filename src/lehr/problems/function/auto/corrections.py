"""Steps of the polish that apply only under constraints. Numba prunes them without a program."""

from math import inf, sqrt

from lehr.core.compilation import register_jitable
from lehr.numerics.linalg import compute_dot, compute_max_norm
from lehr.problems.function.auto.batch import Batch
from lehr.problems.function.auto.polish_state import (
    DIRECTION,
    ENTERING,
    MAX_TRIALS,
    OPTIMIZING,
    ROUNDING_ERROR,
    VALUES,
    PolishView,
)
from lehr.problems.function.auto.quadratic import QuadraticProgram
from lehr.problems.function.constraints import HIGH, LOW

# A difference must be this many rounding errors, or its step grows by the ratio, up to the limit.
_MIN_DIFFERENCE, _STEP_RATIO, _MAX_DIFFERENCE_STEP = 1e3, 100, 5e-4
_OVERCORRECTION = 1.2  # of a constraint's curvature, so that the corrected trial is inside


@register_jitable
def adjust_differences(program: QuadraticProgram | None, polish: PolishView, batch: Batch) -> bool:
    """Returns whether the differences must be taken again, under constraints.

    That is on both sides if the objective was undefined at a probe, and with a longer step if a
    large offset in a value left only rounding errors.
    """
    if program is None:
        return False
    state, base_values = polish.state, polish.rows[VALUES]
    for row in range(batch.cursor["size"] if state["goal"] == OPTIMIZING else 0):
        if batch.costs[row] == inf and batch.violations[row] < inf:
            state["is_interior"] = 1
            if not state["central"]:
                state["central"] = 1
                return True
    if state["iterations"] == 1 and _STEP_RATIO * state["difference_step"] < _MAX_DIFFERENCE_STEP:
        for j in range(len(base_values)):
            difference = compute_max_norm(polish.slopes[j]) * state["difference_step"]
            if difference < _MIN_DIFFERENCE * ROUNDING_ERROR * abs(base_values[j]):
                state["central"] = 1
                state["difference_step"] *= _STEP_RATIO
                return True
    return False


@register_jitable
def correct_trial(program: QuadraticProgram | None, polish: PolishView, batch: Batch) -> bool:
    """Handle a trial that crosses the edge of the region where the objective is defined.

    Returns whether it set a new direction, which is a second-order correction.
    """
    if program is None:
        return False
    state, values, direction = polish.state, batch.values[0], polish.vectors[DIRECTION]
    is_outside = batch.costs[0] == inf and batch.violations[0] < inf
    if state["goal"] == ENTERING and not is_outside:
        polish.restart(OPTIMIZING)
    if not is_outside or state["goal"] != OPTIMIZING:
        return False
    state["is_interior"] = 1
    if state["iterations"] == 0:
        polish.restart(ENTERING)
        return False
    state["trials"] += 1
    if state["best_length"] > 0 or state["trials"] >= MAX_TRIALS:
        return False
    ratio = 1.0 if state["trials"] == 1 else 0.5
    base_values = polish.rows[VALUES]
    step_length = state["length"] * sqrt(compute_dot(direction, direction))
    for j in range(1, len(values)):
        slope, violation = (
            polish.slopes[j],
            polish.constraint_bounds.measure_violation(values, j - 1),
        )
        # This leaves the second-order term.
        values[j] -= base_values[j] + state["length"] * compute_dot(slope, direction)
        if violation > 0:
            # Shorten the step until its correction is comparatively short, or its slack suffices.
            max_ratio = 0.25 * step_length * sqrt(compute_dot(slope, slope)) / abs(values[j])
            low, high = (
                polish.constraint_bounds.table[j - 1, LOW],
                polish.constraint_bounds.table[j - 1, HIGH],
            )
            slack = max(min(base_values[j] - low, high - base_values[j]), 0.0)
            ratio = min(ratio, max(max_ratio, 0.5 * sqrt(slack / abs(values[j]))))
    for j in range(1, len(values)):
        values[j] = base_values[j] + _OVERCORRECTION * ratio * ratio * values[j]
    state["slope"] *= ratio * state["length"]
    for k in range(len(direction)):
        direction[k] *= ratio * state["length"]
    state["length"], state["has_active_constraints"] = 1.0, 1
    polish.constrain_direction(values, batch.values[1])  # a scratch row, to keep the multipliers
    return True
