"""Removal of a constant term whose rounding error would exceed the differences in cost."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ulp

from lehr.core.ranking import Solution
from lehr.core.transform import CostTransform
from lehr.core.types import IntArray


@dataclass(frozen=True)
class OffsetTransform(CostTransform):
    offset: float
    compute_value: Callable[[IntArray], float]

    def encode_target(self, target: float) -> float:
        """Any cost whose value rounds to `target` meets it."""
        return target - self.offset + ulp(target) / 2

    def decode_cost(self, cost: float) -> float:
        return cost + self.offset

    def score_solution(self, x: IntArray) -> Solution:
        return Solution(x, self.compute_value(x), 0.0)
