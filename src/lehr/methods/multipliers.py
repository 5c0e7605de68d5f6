"""A penalty multiplier for each constraint element, which grows while the element is violated."""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import BoolArray, FloatArray, IndexArray, RandomStream, Record

_MAX_MULTIPLIER = 1e12  # relative to the floor
_MIN_LEVEL, _MAX_LEVEL, _GROUP_GAIN, _MAX_LEVEL_STEP = -1.0, 2.0, 50, 0.2
# The growth of a violated element's logarithm: per cycle while cooling, and per update in a repair.
_COOLING_GROWTH, _REPAIR_GROWTH = 45, 0.15
_COOLING_DECAY_RATIO, _REPAIR_DECAY_RATIO = 0.1, 0.03  # to the growth
_SWEEPS_PER_INTERVAL, _MOVES_PER_VIOLATION, _MIN_INTERVAL = 2, 500, 50
_ELEMENTS_PER_MOVE = 20  # that an update may scan, amortised
_REPAIR_FOCUS = 0.6
_MIN_VIOLATION_SCALE, _MAX_VIOLATION_SCALE = 0.3, 4

_STATUS = np.dtype(
    [
        ("growth", np.float64),  # the factor per update for a violated element
        ("decay", np.float64),  # the factor per update for every element
        ("focus", np.float64),  # the minimum fraction of moves that start from a violated element
        ("smoothing", np.float64),  # the weight of any surrogate that smooths the cost
        ("interval", np.int64),  # moves per update
        ("countdown", np.int64),
        ("listed_count", np.int64),
        ("violated_count", np.int64),  # at the last update
        ("padding", np.int64, 8),  # so that two threads never write to one cache line
    ]
)


@register_jitable
class Multipliers(NamedTuple):
    """Element `k` is violated by the excess of `amounts[k]` over `limits[k]`.

    The problem owns `amounts`. `listed` includes every violated element, and some that no longer
    are.
    """

    status: Record
    weights: FloatArray
    floors: FloatArray
    limits: FloatArray
    listed: IndexArray
    is_listed: BoolArray
    groups: IndexArray  # of each element
    group_levels: FloatArray  # the logarithm of the factor that `floors` includes

    def count_move(self, amounts: FloatArray) -> bool:
        """Call this before each move. Returns whether it has updated the weights."""
        status = self.status
        status["countdown"] -= 1
        if status["countdown"] > 0:
            return False
        status["countdown"], growth, decay = status["interval"], status["growth"], status["decay"]
        violated_count = 0
        for element in range(np.uint64(len(self.weights))):
            is_violated, floor = amounts[element] > self.limits[element], self.floors[element]
            weight = self.weights[element] * (growth * decay if is_violated else decay)
            self.weights[element] = min(max(weight, floor), _MAX_MULTIPLIER * floor)
            self.list_if_violated(element, amounts)
            violated_count += is_violated
        status["violated_count"] = violated_count
        return True

    def list_if_violated(self, element: int | np.uint64, amounts: FloatArray) -> None:
        count = self.status["listed_count"]
        if amounts[element] > self.limits[element] and not self.is_listed[element]:
            self.is_listed[element], self.listed[count] = True, element
            self.status["listed_count"] = count + 1

    def draw_violated(self, amounts: FloatArray, rng: RandomStream) -> int:
        """A uniformly random violated element, or -1 if there is none."""
        while self.status["listed_count"] > 0:
            count = self.status["listed_count"]
            index = int(rng.next() * count)
            element = self.listed[index]
            if amounts[element] > self.limits[element]:
                return int(np.int64(element))
            self.is_listed[element], self.listed[index] = False, self.listed[count - 1]
            self.status["listed_count"] = count - 1
        return -1


def create_multipliers(floors: FloatArray, limits: FloatArray, groups: IndexArray) -> Multipliers:
    status, count = np.zeros(1, _STATUS)[0], len(floors)
    status["growth"] = status["decay"] = 1.0
    status["interval"] = status["countdown"] = max(count, _MIN_INTERVAL)
    listed, is_listed = np.zeros(count, np.uint32), np.zeros(count, bool)
    return Multipliers(
        status,
        floors.copy(),
        floors.copy(),
        limits.copy(),
        listed,
        is_listed,
        groups,
        np.zeros(groups.max(initial=0) + 1),
    )


def estimate_violation_scale(multipliers: Multipliers, variable_count: int) -> float:
    """The relative size of a normal violation: a sum fluctuates by the root of its term count."""
    ratio = variable_count / max(len(multipliers.weights), 1)
    return min(max(sqrt(ratio), _MIN_VIOLATION_SCALE), _MAX_VIOLATION_SCALE)


def set_rates(
    multipliers: Multipliers, variable_count: int, cycles_per_move: float, repair_fraction: float
) -> None:
    """Set how fast the weights adapt: slowly at a `repair_fraction` of 0, and fast at 1."""
    status, element_count = multipliers.status, max(len(multipliers.weights), 1)
    interval = _SWEEPS_PER_INTERVAL * variable_count
    if repair_fraction:
        interval = min(interval, _MOVES_PER_VIOLATION * status["violated_count"])
    interval = max(interval, element_count // _ELEMENTS_PER_MOVE, _MIN_INTERVAL)
    status["interval"], status["countdown"] = interval, min(interval, status["countdown"])
    violation_scale = estimate_violation_scale(multipliers, variable_count)
    cooling_growth = min(
        _COOLING_GROWTH / violation_scale * interval * cycles_per_move, _REPAIR_GROWTH
    )
    growth = cooling_growth ** (1 - repair_fraction) * _REPAIR_GROWTH**repair_fraction
    # While cooling, the weights only shift the penalty between elements.
    cooling_ratio = max(status["violated_count"] / element_count, _COOLING_DECAY_RATIO)
    decay = growth * (_REPAIR_DECAY_RATIO if repair_fraction else cooling_ratio)
    status["growth"], status["decay"] = exp(growth), exp(-decay)
    status["focus"] = _REPAIR_FOCUS * repair_fraction


def balance_groups(multipliers: Multipliers, position_delta: float) -> None:
    """Shift weight to the groups that have most of the violated elements.

    A constraint of many elements thus learns its weight much sooner than each element could.
    """
    levels, gain = multipliers.group_levels, min(_GROUP_GAIN * position_delta, _MAX_LEVEL_STEP)
    listed = multipliers.listed[: multipliers.status["listed_count"]]
    if len(levels) == 1 or not len(listed):
        return
    shares = np.bincount(multipliers.groups[listed], minlength=len(levels)) / len(listed)
    new_levels = np.clip(levels + gain * (shares - 1 / len(levels)), _MIN_LEVEL, _MAX_LEVEL)
    factors, levels[:] = np.exp(new_levels - levels)[multipliers.groups], new_levels
    multipliers.floors[:] *= factors
    multipliers.weights[:] *= factors


def extract_common_factor(multipliers: Multipliers) -> float:
    """Divide the weights by the factor by which all exceed their floors, and return it."""
    ratios = multipliers.weights / multipliers.floors
    factor = float(ratios.min()) if len(ratios) else 1.0
    multipliers.weights[:] /= factor
    return factor
