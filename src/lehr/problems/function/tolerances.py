"""The tolerance of a constraint: how far rounding errors in the point can move its value.

That is the sum over the variables of slope times rounding error, so it follows any scaling or
shift of the variables and of the constraint. The slopes cost a call of the constraints for each
variable, and are only measured for a value that is near its bound.
"""

import sys
from math import inf
from typing import Protocol

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, Record
from lehr.problems.function.box import INVERSE_GOLDEN_RATIO, Box
from lehr.problems.function.constraints import HIGH, LOW, STRICT_MARGIN, THRESHOLD
from lehr.problems.function.frames import NEGLIGIBLE_MAGNITUDE

_ROUNDING_ERROR = 2 * sys.float_info.epsilon
# The error with which the search resolves a real variable, relative to its scale.
_SEARCH_ERROR = 1e-13
# The step of a slope's finite difference, and the threshold, as multiples of the error.
_STEP_RATIO, _THRESHOLD_RATIO = 1e3, 1e2
_SAMPLE_COUNT = 3
# The sum over all variables, and over the real ones that are not at a bound.
_TOTAL, _MOVABLE = range(2)
# Caps the tolerance of an inequality that such a variable can satisfy exactly, by moving inwards.
_MAX_AVOIDABLE_VIOLATION = 1e-12


class ConstraintCaller(Protocol):
    def call_constraints(self, x: FloatArray, values: FloatArray) -> None:
        """Write the constraints' values to `values[1:]`."""


@register_jitable
def get_variable_error(axis: Record, value: float) -> float:
    error = _ROUNDING_ERROR * abs(value)
    if axis["integer"]:
        return error
    scale = min(axis["high"] - axis["low"], 1.0)
    return error + _SEARCH_ERROR * min(abs(value), scale) + NEGLIGIBLE_MAGNITUDE * scale


@register_jitable
def apply_tolerances(
    caller: ConstraintCaller, box: Box, table: FloatArray, x: FloatArray, values: FloatArray
) -> None:
    """Move each value that misses its bound by no more than its tolerance onto the bound.

    Under a strict inequality, move each value outwards by its tolerance instead.
    """
    tolerances = np.empty((0, 2))
    for row in range(len(table)):
        value, low, high = values[1 + row], table[row, LOW], table[row, HIGH]
        bound = low if high == inf or value < low else high
        is_strict = abs(bound) == STRICT_MARGIN
        if (is_strict or value < low or value > high) and abs(value - bound) <= table[
            row, THRESHOLD
        ]:
            if len(tolerances) == 0:
                tolerances = _measure_tolerances(caller, box, x, values)
            tolerance = tolerances[1 + row, _TOTAL] + _ROUNDING_ERROR * abs(bound)
            if is_strict:
                values[1 + row] += tolerance if bound < 0 else -tolerance
                continue
            if low < high and tolerances[1 + row, _MOVABLE] > 0:
                tolerance = min(tolerance, _MAX_AVOIDABLE_VIOLATION)
            if abs(value - bound) <= tolerance:
                values[1 + row] = bound


@register_jitable
def _measure_tolerances(
    caller: ConstraintCaller, box: Box, x: FloatArray, values: FloatArray
) -> FloatArray:
    """A row of _TOTAL and _MOVABLE for each value. Probes respect bounds and integrality."""
    tolerances, probe_values, probe = np.zeros((len(values), 2)), values.copy(), x.copy()
    for k in range(len(box.axes)):
        axis = box.axes[k]
        value = float(x[axis["index"]])
        error = get_variable_error(axis, value)
        step = max(np.rint(_STEP_RATIO * error), 1.0) if axis["integer"] else _STEP_RATIO * error
        step = step if axis["high"] - value > value - axis["low"] else -step
        probe_coordinate = min(max(value + step, axis["low"]), axis["high"])
        if error == 0 or probe_coordinate == value:
            continue
        probe[axis["index"]] = probe_coordinate
        caller.call_constraints(probe, probe_values)
        probe[axis["index"]] = value
        is_movable = not axis["integer"] and axis["low"] < value < axis["high"]
        for row in range(1, len(values)):
            if abs(probe_values[row]) < inf and abs(values[row]) < inf:
                term = abs((probe_values[row] - values[row]) * (error / (probe_coordinate - value)))
                tolerances[row, _TOTAL] += term
                tolerances[row, _MOVABLE] += term if is_movable else 0.0
    return tolerances


def estimate_thresholds(
    caller: ConstraintCaller, box: Box, table: FloatArray, x: FloatArray
) -> FloatArray:
    """For each constraint value, a distance from its bound that is well above rounding errors.

    The sample points are fixed, so that feasibility depends on neither the seed nor `x0`.
    """
    size, point = len(box.axes), x.copy()
    samples = np.zeros((_SAMPLE_COUNT, 1 + len(table)))
    units = np.arange(1, _SAMPLE_COUNT * size + 1, dtype=np.float64) * INVERSE_GOLDEN_RATIO % 1
    relative_errors = (
        get_variable_error(axis, max(-axis["low"], axis["high"]))
        / (axis["high"] / 2 - axis["low"] / 2)
        for axis in box.axes
    )
    bounds = np.nan_to_num(table[:, [LOW, HIGH]], posinf=0.0, neginf=0.0)
    with np.errstate(all="ignore"):
        for sample, row in zip(samples, units.reshape(_SAMPLE_COUNT, size), strict=True):
            box.decode(row, point)
            caller.call_constraints(point, sample)
        scales = np.maximum(np.abs(samples[:, 1:]).max(axis=0), np.abs(bounds).max(axis=1))
        thresholds = scales * _THRESHOLD_RATIO * max([_SEARCH_ERROR, *relative_errors])
    return np.nan_to_num(thresholds, nan=sys.float_info.max)


def create_band_edges(table: FloatArray) -> list[list[float]]:
    """For each value, the ends of the two intervals in which `apply_tolerances` can change it."""
    low, high, thresholds = table[:, LOW], table[:, HIGH], table[:, THRESHOLD].clip(0)
    above = np.nextafter(high, inf)
    with np.errstate(over="ignore"):
        edges = np.column_stack([low - thresholds, low, above, above + thresholds])
    edges[:, 1] += np.where(low == STRICT_MARGIN, thresholds, 0.0)
    edges[:, 2] -= np.where(high == -STRICT_MARGIN, thresholds, 0.0)
    return edges.tolist()
