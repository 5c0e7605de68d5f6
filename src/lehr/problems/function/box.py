"""The variables' ranges, and the map between points and the unit cube that searches work in."""

import math
import sys
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.compilation import register_jitable
from lehr.core.types import Array, BoolArray, FloatArray, Record
from lehr.formats.arrays import check_unmasked, convert_to_array

# Points closer than this fraction of every range are one solution.
_SAME_SOLUTION_DISTANCE = 0.01
# A variable's local range is this multiple of its magnitude, or of 1 if that is larger.
LOCAL_WIDTH = 20.0
# It replaces the bounds only where they span more than this multiple of the same.
WIDE_SPAN = 2e4
# Its multiples modulo 1 are a low-discrepancy sequence.
INVERSE_GOLDEN_RATIO = 0.6180339887498949
_MAX_ENDPOINT = sys.float_info.max / 2

_ZIP_HINT = "; for (lows, highs), as curve_fit takes, write zip(lows, highs)"

AXIS = np.dtype(
    [
        ("index", np.int64),  # of the variable in the user's vector
        ("low", np.float64),
        ("high", np.float64),
        ("origin", np.float64),  # where unit 0 lies, after any logarithm
        ("span", np.float64),
        ("resolution", np.float64),  # the spacing of a real variable's floats, in units
        ("integer", np.bool_),
        ("log", np.bool_),
        ("wide", np.bool_),  # whether a local range can replace the bounds
    ],
    align=True,
)


class BoundsLike(Protocol):
    """SciPy's `Bounds`."""

    lb: ArrayLike
    ub: ArrayLike


@register_jitable
def decode_value(axis: Record, unit: float) -> float:
    """The value at a unit coordinate: always in range, and rounded on an integer axis."""
    value = axis["origin"] + unit * axis["span"]
    if axis["log"]:
        value = math.exp(value)
    if axis["integer"]:
        value = np.rint(value) + 0.0
    if 0 < unit < 1:
        return min(max(value, axis["low"]), axis["high"])
    return axis["high"] if unit >= 1 else axis["low"]


@register_jitable
def encode_value(axis: Record, value: float) -> float:
    return ((math.log(value) if axis["log"] else value) - axis["origin"]) / axis["span"]


@register_jitable
def get_local_span(axis: Record, value: float) -> float:
    """The width of the local range around `value`, on a wide axis."""
    scale = max(abs(value), 1.0)
    is_narrowed = scale < axis["span"] / WIDE_SPAN
    return LOCAL_WIDTH * scale if is_narrowed else axis["span"]


@register_jitable
def step_within_bounds(axis: Record, value: float, step: float) -> float:
    """The value after a step, which is taken backwards if it would leave the range."""
    if not axis["low"] <= value + step <= axis["high"]:
        step = -step
    return min(max(value + step, axis["low"]), axis["high"])


@register_jitable
def reflect_into_unit_interval(unit: float) -> float:
    """Reflection at 0 and 1 keeps a symmetric proposal symmetric."""
    return abs(unit - 2.0 * round(0.5 * unit))


@register_jitable
class Box(NamedTuple):
    axes: Any  # an AXIS for each variable that is not fixed; or dicts, for the interpreter

    def decode(self, units: FloatArray, x: FloatArray) -> None:
        for k in range(len(self.axes)):
            x[self.axes[k]["index"]] = decode_value(self.axes[k], units[k])

    def same(self, first: FloatArray, second: FloatArray) -> bool:
        for k in range(len(self.axes)):
            axis = self.axes[k]
            a, b = first[axis["index"]], second[axis["index"]]
            if a != b and (
                axis["integer"] or _measure_distance(axis, a, b) > _SAME_SOLUTION_DISTANCE
            ):
                return False
        return True


@register_jitable
def _measure_distance(axis: Record, first: float, second: float) -> float:
    """As a fraction of the range, or of the local range on a wide axis."""
    if axis["wide"]:
        return abs(first - second) / get_local_span(axis, max(abs(first), abs(second)))
    return abs(encode_value(axis, first) - encode_value(axis, second))


def create_interpreted_box(box: Box) -> Box:
    """The same box in a form that the interpreter reads ten times as fast."""
    return Box([dict(zip(AXIS.names or (), row, strict=True)) for row in box.axes.tolist()])


def encode_point(box: Box, x: FloatArray) -> FloatArray:
    with np.errstate(over="ignore"):
        return np.array([encode_value(axis, x[axis["index"]]) for axis in box.axes]).clip(0, 1)


def get_grid_steps(box: Box) -> FloatArray:
    """The mean distance between an integer variable's values in the unit cube; 0 for a real one."""
    axes = box.axes
    return np.where(axes["integer"], 0.5 / (axes["high"] / 2 - axes["low"] / 2 + 0.5), 0.0)


def parse_bounds(bounds: Any) -> tuple[FloatArray, FloatArray]:
    """The lows and the highs, from (low, high) pairs or SciPy's `Bounds`."""
    try:
        if hasattr(bounds, "lb"):
            bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
        bounds = bounds if isinstance(bounds, np.ndarray) else list(bounds)
    except (TypeError, ValueError):
        bounds = []
    check_unmasked(bounds, "bounds")
    try:
        pairs = np.array(bounds, dtype=float)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not pairs.size:
        hint = _ZIP_HINT * (pairs.ndim == 2 and len(pairs) == 2)
        raise ValueError(
            f"bounds must have a (low, high) pair for each variable, as in [(0, 10)]{hint}"
        )
    for index, (low, high) in enumerate(zip(*pairs.T.tolist(), strict=True)):
        if not (math.isfinite(low) and math.isfinite(high)):
            raise ValueError(f"bounds[{index}] must be finite, not ({low:g}, {high:g})")
        if low > high:
            message = f"bounds[{index}] is reversed: low {low:g} is above high {high:g}"
            raise ValueError(message + _ZIP_HINT * (len(pairs) == 2))
    return pairs[:, 0].copy(), pairs[:, 1].copy()


def parse_flags(name: str, flags: ArrayLike | None, count: int) -> BoolArray:
    if flags is None:
        return np.zeros(count, bool)
    array = convert_to_array(flags, name)
    if array.shape not in ((), (1,), (count,)) or not ((array == 0) | (array == 1)).all():
        raise ValueError(f"{name} must be True, False, or a boolean for each of {count} variables")
    return np.broadcast_to(array.astype(bool), count)


def create_box(low: FloatArray, high: FloatArray, is_integer: BoolArray, log: BoolArray) -> Box:
    """`low` and `high` must already be rounded for integer variables."""
    for index in np.flatnonzero(low > high):
        raise ValueError(f"bounds[{index}] contains no integer")
    for index in np.flatnonzero(log & (low <= 0)):
        raise ValueError(f"bounds[{index}] must be positive where log is True")
    axes = np.zeros(len(low), AXIS)
    axes["index"], axes["low"], axes["high"] = np.arange(len(low)), low, high
    axes["integer"], axes["log"] = is_integer, log
    update_unit_mapping(axes)
    return Box(axes[(low < high) & (axes["span"] > 0)])


def update_unit_mapping(axes: Array) -> None:
    """Set the fields that derive from `low` and `high`."""
    # Half a step on either side gives the end values intervals as wide as the others'.
    endpoints = np.array([axes["low"] - axes["integer"] / 2, axes["high"] + axes["integer"] / 2])
    np.log(endpoints, out=endpoints, where=axes["log"])
    overflowing = endpoints[1] / 2 - endpoints[0] / 2 > _MAX_ENDPOINT
    np.clip(endpoints, -_MAX_ENDPOINT, _MAX_ENDPOINT, out=endpoints, where=overflowing)
    axes["origin"], axes["span"] = endpoints[0], endpoints[1] - endpoints[0]
    is_real = ~axes["integer"] & (axes["span"] > 0)
    spacings = sys.float_info.epsilon * abs(endpoints).max(axis=0)
    np.divide(spacings, axes["span"], out=axes["resolution"], where=is_real)
    axes["wide"] = axes["span"] > WIDE_SPAN
