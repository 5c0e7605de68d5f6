"""Exact costs for weights whose magnitudes float64 cannot add, such as 1e15 beside 0.37.

Such weights are split into levels, from coarse to fine. In each level but the last, weights are
multiples of a power of two that is large enough for every sum to be exact. A cost is the sum of
its levels' costs, so a huge term that is added and later subtracted leaves no rounding error.
"""

from math import frexp, ldexp

import numpy as np

from lehr.core.types import FloatArray
from lehr.problems.bqm.graph import FLOAT32_RANGE, Terms

# A penalty's 53 bits can span two levels, which leaves the third for the small weights.
_LEVEL_COUNT = 3
_LEVEL_BITS = 50  # converting to spins takes two more, and summing fields takes one
_MIN_EXPONENT = -1070
_LARGE_PENALTY, _LARGE_CONSTANT_RATIO = 2.0**24, 2.0**10
_RUNNING_DRIFT, _ROUNDING_DRIFT = 1e-11, 2.0**-51


def split_levels(weights: Terms) -> tuple[Terms, ...]:
    """Terms that sum to `weights`. Weights of a moderate range are their own single level."""
    if not _has_wide_range(weights) or has_exact_sums(weights):
        return (weights,)
    levels, remainder = [], _flatten_weights(weights)
    for _ in range(_LEVEL_COUNT - 1):
        levels.append(_round_to_level(remainder))
        remainder -= levels[-1]
    linear_end = 1 + len(weights.linear)
    return tuple(
        Terms(float(level[0]), level[1:linear_end], *weights[2:4], level[linear_end:])
        for level in (*levels, remainder)
    )


def estimate_drift(weights: Terms, level_count: int, max_decrease: float) -> float:
    """The relative error of a running cost near the optimum, which a target must allow for.

    `max_decrease` bounds how far the cost can fall below the constant.
    """
    if level_count == 1:
        return 0.0 if has_exact_sums(weights) else _RUNNING_DRIFT
    max_weight = np.abs(_flatten_weights(weights)).max()
    # If the optimum may include huge terms, `_RUNNING_DRIFT` would exceed the small terms.
    is_optimum_small = abs(weights.constant) + max_decrease < max_weight / FLOAT32_RANGE
    return _RUNNING_DRIFT if is_optimum_small else _ROUNDING_DRIFT


def has_huge_constant(weights: Terms) -> bool:
    """Whether adding the constant to a cost would round away significant bits of other terms."""
    total = np.abs(weights.linear).sum() + np.abs(weights.couplings).sum()
    return abs(weights.constant) > _LARGE_CONSTANT_RATIO * total and not has_exact_sums(weights)


def has_exact_sums(weights: Terms) -> bool:
    values = _flatten_weights(weights)
    return np.array_equal(_round_to_level(values), values)


def _flatten_weights(weights: Terms) -> FloatArray:
    return np.concatenate([[weights.constant], weights.linear, weights.couplings])


def _round_to_level(values: FloatArray) -> FloatArray:
    step = ldexp(1.0, max(frexp(np.abs(values).sum())[1] - _LEVEL_BITS, _MIN_EXPONENT))
    return np.rint(values / step) * step


def _has_wide_range(weights: Terms) -> bool:
    """Whether differences that matter may be far smaller than the largest term."""
    linear, couplings = np.abs(weights.linear), np.abs(weights.couplings)
    max_weight = max(linear.max(initial=0), couplings.max(initial=0))
    # Small weights may have been added to a penalty's linear terms, where they look large.
    if max_weight > _LARGE_PENALTY and 2 * np.count_nonzero(couplings % 1) <= len(couplings):
        return True
    for group in (linear, couplings):
        nonzero_count = np.count_nonzero(group)
        small_count = nonzero_count - np.count_nonzero(group > max_weight / FLOAT32_RANGE)
        if 20 * small_count > nonzero_count:
            return True
    return False
