"""The ranking of solutions: by violation, then by cost."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable


class Solution(NamedTuple):
    """A state and its score. Costs are minimised: those of a maximisation are negated."""

    state: Any
    cost: float
    violation: float

    @property
    def rank(self) -> tuple[float, float]:
        return self.violation, self.cost


@register_jitable
def is_better(cost: float, violation: float, other_cost: float, other_violation: float) -> bool:
    return violation < other_violation or (violation == other_violation and cost < other_cost)


@register_jitable
def sanitize_score(cost: float, violation: float) -> tuple[float, float]:
    """Map a NaN or infinite score to (inf, inf), which ranks last."""
    if -inf < cost < inf and violation < inf:
        return cost, violation
    return inf, inf


def convert_to_float(value: object, source: str) -> float:
    """Convert the return value of the user function named `source` to a float."""
    array = np.asarray(value)
    if array.size == 1 and array.dtype.kind in "biuf":
        return float(array.item())
    if array.dtype == object and array.ndim == 0 and hasattr(value, "__float__"):
        return float(value)
    found = f"{array.size} values" if array.size != 1 else repr(value)
    hint = ": to fit data, return the sum of the squared residuals" * (array.size > 1)
    raise TypeError(f"{source} must return one real number, but returned {found}{hint}")
