"""Rounding tolerances for comparing a user's methods."""

import math
from bisect import insort
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lehr.core.states import match_states

_SINGLE_TOLERANCE, _DOUBLE_TOLERANCE = 1e-5, 1e-13  # relative, for each precision
_MAX_ERROR_PER_CHANGE = 0.05
_MAX_EXACT_SINGLE = 2**23


class DeltaTolerance:
    """Scales by the medians of the observed costs and deltas, which are robust to outliers."""

    def __init__(self) -> None:
        self.cost_magnitudes: list[float] = []  # both are sorted
        self.delta_magnitudes: list[float] = []
        self.are_deltas_integers = True

    def is_exact(self, magnitude: float, change: float) -> bool:
        """Whether costs of this `magnitude` are integers that even single precision holds."""
        return self.are_deltas_integers and magnitude < _MAX_EXACT_SINGLE and change.is_integer()

    def accepts(self, deltas: Sequence[float], before: float, after: float) -> bool:
        """Whether `deltas` lead from the cost `before` to the cost `after`."""
        change, delta_magnitude = after - before, sum(map(abs, deltas))
        if not math.isfinite(change):
            return True
        insort(self.cost_magnitudes, max(abs(before), abs(after)))
        for delta in filter(None, deltas):
            insort(self.delta_magnitudes, abs(delta))
        magnitude = max(abs(before), abs(after), delta_magnitude, _get_median(self.cost_magnitudes))
        error = abs(math.fsum(deltas) - change)
        if self.is_exact(magnitude, change):
            return error == 0
        if error > _SINGLE_TOLERANCE * magnitude:
            return False
        # An offset in the cost must not hide an error as large as the changes themselves.
        change_magnitude = max(abs(change), _get_median(self.delta_magnitudes))
        is_small = error <= max(
            _MAX_ERROR_PER_CHANGE * change_magnitude, _DOUBLE_TOLERANCE * magnitude
        )
        return is_small or (_is_single_precision(before) and _is_single_precision(after))


def _get_median(sorted_values: list[float]) -> float:
    return sorted_values[len(sorted_values) // 2] if sorted_values else 0.0


def _is_single_precision(value: float) -> bool:
    return math.ldexp(math.frexp(value)[0], 24).is_integer()


def measure_float_change(before: object, after: object) -> float:
    """The largest finite change of a float between two states."""
    changes = [0.0]

    def record_change(a: ArrayLike, b: ArrayLike) -> bool:
        with np.errstate(invalid="ignore"):
            change = np.abs(np.subtract(a, b))
        changes.append(float(np.max(change, initial=0, where=np.isfinite(change))))
        return True

    match_states(before, after, record_change, exhaustive=True)
    return max(changes)


def is_restored(state: object, original: object, change: float) -> bool:
    """Whether `state` is `original`, up to the rounding of a `change` that was reverted."""

    def are_close(a: ArrayLike, b: ArrayLike) -> bool:
        relative_tolerance = float(np.finfo(np.asarray(a).dtype).eps) ** 0.75
        return np.allclose(a, b, relative_tolerance, _SINGLE_TOLERANCE * change, equal_nan=True)

    return match_states(state, original, are_close)
