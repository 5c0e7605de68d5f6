"""Distances of very different magnitudes, as tiers with weights that a running cost can sum.

An offset is a distance minus `origin`. The smallest offsets are inliers and keep their values. Each
tier above them gets the minimum weight that exceeds the cost of any route in the tiers below. This
preserves the order of routes, and 1e9, 1e100 and inf for a missing edge give the same search.
"""

from dataclasses import dataclass
from math import floor, inf, log, ulp
from typing import NamedTuple

import numpy as np

from lehr.core.ranking import Solution
from lehr.core.transform import CostTransform
from lehr.core.types import BoolArray, FloatArray, IntArray
from lehr.problems.tsp.instance import RouteInstance

# The maximum ratio of a weight to the inlier offsets, which keep six digits in a sum with it.
MAX_RANGE = 1e10
_MIN_GAP_RATIO = 4.0


class Tier(NamedTuple):
    """Offsets of magnitude `anchor` and above, which are mapped to `weight` and above."""

    anchor: float
    weight: float
    is_constant: bool  # up to inlier-sized differences, which are kept; any other tier is scaled


def merge_intervals(lows: FloatArray, highs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Join intervals of magnitudes, sorted by `lows`, that no wide gap separates."""
    highs = np.maximum.accumulate(highs)
    gaps = np.flatnonzero(lows[1:] / _MIN_GAP_RATIO > highs[:-1])
    return lows[np.append(0, gaps + 1)], highs[np.append(gaps, -1)]


def fit_tiers(
    lows: FloatArray, highs: FloatArray, is_constant: BoolArray, unit: float, dominance: float
) -> list[Tier]:
    """Tiers for intervals above the inlier offsets, whose maximum is `unit`.

    A gap shrinks to the ratio `dominance`, or further if MAX_RANGE requires it. The gap below a
    scaled tier takes the remaining range, since differences within that tier matter too.
    """
    log_highs = np.log(np.append(unit, highs))
    log_gaps = np.log(lows) - log_highs[:-1]
    log_extents = np.log(np.divide(highs, lows, where=~is_constant, out=np.ones(len(lows))))
    log_slack = float(np.log(MAX_RANGE) - log_extents.sum())
    log_ratio = min(log(dominance), max(log_slack / len(lows), log(2)))
    log_slack = max(0.0, log_slack - float(np.minimum(log_gaps, log_ratio).sum()))
    log_limits = log_ratio + ~is_constant * log_slack / max(1, int((~is_constant).sum()))
    tiers, mapped_high = [], unit
    for index, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True)):
        previous_high = float(highs[index - 1]) if index else unit
        limit = float(np.ceil(np.exp(log_limits[index]) - 1e-6))
        weight = (
            low
            if mapped_high == previous_high and low / mapped_high <= limit
            else mapped_high * min(low / previous_high, limit)
        )
        tiers.append(Tier(low, weight, bool(is_constant[index])))
        mapped_high = weight if is_constant[index] else high / low * weight
    return tiers


def map_magnitudes(magnitudes: FloatArray, tiers: list[Tier]) -> FloatArray:
    mapped, is_pending = magnitudes.copy(), np.ones(magnitudes.shape, bool)
    for anchor, weight, is_constant in reversed(tiers):
        is_member = is_pending & (magnitudes >= anchor)
        is_pending &= ~is_member
        if not is_constant:
            mapped[is_member] = magnitudes[is_member] / anchor * weight
        else:
            mapped[is_member] = weight + (magnitudes[is_member] - anchor if anchor < inf else 0)
    return mapped


@dataclass(frozen=True)
class TierTransform(CostTransform):
    instance: RouteInstance  # before conditioning
    tiers: list[Tier]
    origin: float = 0.0
    search_origin: float = 0.0
    is_signed: bool = False  # whether any offset is negative

    def map_distances(self, distances: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            offsets = distances - self.origin
        return self.search_origin + np.copysign(
            map_magnitudes(np.abs(offsets), self.tiers), offsets
        )

    def encode_target(self, target: float) -> float:
        leg_count = self.instance.leg_count
        total = target - leg_count * self.origin + ulp(target) / 2
        cost = self._convert_total(total, self.tiers, ulp(target) / 2)
        target_tolerance = 1e-14 * self.tiers[-1].weight if self.tiers else 0.0
        return cost + leg_count * self.search_origin + target_tolerance

    def decode_cost(self, cost: float) -> float:
        leg_count = self.instance.leg_count
        inverse = [Tier(tier.weight, tier.anchor, tier.is_constant) for tier in self.tiers]
        total = self._convert_total(cost - leg_count * self.search_origin, inverse, 0.0)
        return total + leg_count * self.origin

    def _convert_total(self, total: float, tiers: list[Tier], rounding: float) -> float:
        """A route's sum of offsets, from anchors to weights. Infinite legs are excluded."""
        if not tiers:
            return total
        *lower_tiers, (anchor, weight, is_constant) = tiers
        leg_count = self.instance.leg_count
        # The lower tiers add between -margin and 1 - margin of this one.
        margin = 0.5 if self.is_signed else 0.5 / (leg_count + 1)
        if not is_constant and abs(total) >= (1 - margin) * anchor:
            return total / anchor * weight
        quotient = total / anchor if anchor < inf else 0.0
        count = floor(min(max(quotient + margin, -leg_count - 1), leg_count + 1))
        if count:
            total, rounding = total - count * anchor + rounding, 0.0
        remainder = self._convert_total(total, lower_tiers, rounding)
        if weight == inf:
            return remainder - count * self.origin
        return count * weight + min(max(remainder, -margin * weight), (1 - margin) * weight)

    def score_solution(self, x: IntArray) -> Solution:
        return self.instance.score_order(x)
