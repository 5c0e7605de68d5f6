"""The gradient of a `Plateau`.

If it is the whole objective, the search solves a sequence of feasibility problems: limits on its
amounts describe a better value, and are tightened whenever one is found. Otherwise the term is
smoothed, by less and less as the chain cools.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, Record
from lehr.methods.multipliers import Multipliers

UNLIMITED = 1e200
_ELEMENTS_PER_MOVE = 50  # that tightening may scan, amortised

PLATEAU_STATUS = np.dtype(
    [
        ("bound", np.float64),  # the cost at which the limits were last tightened
        ("mean_amount", np.float64),  # of the positive ones, at the last update
        ("countdown", np.int64),  # moves until the limits may be tightened again
        ("padding", np.int64, 13),  # so that two threads never write to one cache line
    ]
)


@register_jitable
class PlateauTerm(NamedTuple):
    start: int  # its elements are the last, and `factors` is empty if the model has no plateau
    factors: FloatArray
    margin: float
    uses_limits: bool  # rather than smoothing

    def update_guidance(
        self,
        status: Record,
        multipliers: Multipliers,
        all_amounts: FloatArray,
        feasible_cost: float,
    ) -> None:
        """`feasible_cost` is inf in an infeasible state."""
        start, stop = self.start, len(multipliers.limits)
        amounts, limits = all_amounts[start:stop], multipliers.limits[start:]
        if not self.uses_limits:
            status["mean_amount"] = _compute_mean_amount(amounts)
        elif feasible_cost < status["bound"]:
            _tighten_limits(amounts, limits, self.margin)
            status["countdown"] = len(limits) // _ELEMENTS_PER_MOVE
        elif not self.margin:
            _exchange_closed_bin(amounts, limits, multipliers.weights[start:])
        status["bound"] = min(status["bound"], feasible_cost)
        for element in range(np.uint64(start), np.uint64(stop)):
            multipliers.list_if_violated(element, all_amounts)

    def compute_correction(
        self, status: Record, element: np.uint64, amount: float, smoothing: float
    ) -> float:
        """What an element adds to the cost, which is nothing once `smoothing` is 0."""
        factor, mean = self.factors[element - np.uint64(self.start)], status["mean_amount"]
        if self.margin:  # convex, so that the amounts level
            return smoothing * factor * amount**2 / (2 * mean * len(self.factors))
        # The step at 0 becomes a concave curve, so that a bin opens and empties gradually.
        return factor * (amount / (amount + smoothing * mean) - 1) if amount > 0 else 0.0


@register_jitable
def _compute_mean_amount(amounts: FloatArray) -> float:
    total, count = 0.0, 0
    for amount in amounts:
        total, count = total + max(amount, 0.0), count + (amount > 0)
    return total / count if count else 1.0


@register_jitable
def _tighten_limits(amounts: FloatArray, limits: FloatArray, margin: float) -> None:
    """Lower the maximum by `margin`; or keep the empty bins empty, and close the smallest other."""
    highest, smallest = -inf, 0
    for index, amount in enumerate(amounts):
        highest = max(highest, amount)
        if amount > 0 and not 0 < amounts[smallest] <= amount:
            smallest = index
    for index, amount in enumerate(amounts):
        is_open = amount > 0 and index != smallest
        limits[index] = highest - margin if margin else UNLIMITED * is_open


@register_jitable
def _exchange_closed_bin(amounts: FloatArray, limits: FloatArray, weights: FloatArray) -> None:
    """Open the closed bin with the highest penalty, if an open one would have a lower one."""
    closed = opened = 0
    highest, lowest = 0.0, inf
    for index, amount in enumerate(amounts):
        penalty = weights[index] * amount
        if limits[index] == 0 and penalty > highest:
            closed, highest = index, penalty
        elif limits[index] > 0 and penalty < lowest:
            opened, lowest = index, penalty
    if lowest < highest:
        limits[closed], limits[opened] = UNLIMITED, 0.0
