"""The data of a `TSP`: its metric, and the constraints on the route's endpoints."""

from math import fsum, inf
from typing import NamedTuple

import numpy as np

from lehr.core.ranking import Solution
from lehr.core.types import Array, FloatArray, IntArray
from lehr.geometry.metrics import MATRIX, Metric

_OVERFLOW_SCALE = 2.0**16


class RouteInstance(NamedTuple):
    metric: Metric
    directed: bool
    closed: bool
    start: int | None
    end: int | None

    @property
    def leg_count(self) -> int:
        return len(self.metric.data) - (not self.closed)

    def compute_legs(self, order: Array) -> FloatArray:
        """The length of each leg, including the return leg of a closed route."""
        if self.closed and len(order) > 1:
            order = np.append(order, order[0])
        return self.metric.compute_distance(order[:-1], order[1:])

    def score_order(self, order: Array) -> Solution:
        """The cost is the sum of the finite legs, and the violation the count of infinite ones."""
        legs = self.compute_legs(order)
        if self.metric.norm != MATRIX:
            return Solution(order, float(legs.sum()), 0.0)
        # Huge entries of both signs may cancel, and no partial sum may overflow.
        finite_legs = legs[legs < inf] / _OVERFLOW_SCALE
        length = fsum(finite_legs.tolist()) * _OVERFLOW_SCALE
        return Solution(order, length, float(len(legs) - len(finite_legs)))

    def validate_order(self, name: str, value: object) -> IntArray:
        order, stops = np.asarray(value), np.arange(len(self.metric.data))
        if (
            order.dtype.kind not in "iuf"
            or order.ndim != 1
            or not np.array_equal(np.sort(order), stops)
        ):
            raise ValueError(f"{name} must be a permutation of the stop indices 0 to {stops[-1]}")
        return order.astype(np.int64)

    def validate_x0(self, x0: object) -> IntArray:
        order = self.validate_order("x0", x0)
        for name, stop, actual in (("start", self.start, order[0]), ("end", self.end, order[-1])):
            if not self.closed and stop not in (None, actual):
                raise ValueError(f"x0 must {name} at stop {stop}, not at {actual}")
        return order

    def apply_endpoints(self, path: Array) -> Array:
        """`path`, with the `start` of an open route first and its `end` last."""
        if self.closed:
            return path
        first = [] if self.start is None else [self.start]
        last = [] if self.end is None or self.end == self.start else [self.end]
        if first:
            path = np.roll(path, -int(np.argmax(path == self.start)))
        return np.concatenate([first, path[~np.isin(path, first + last)], last]).astype(int)

    def normalize_order(self, order: Array) -> Array:
        """The same route from `start`, in a canonical direction unless `directed`."""
        if self.closed:
            order = np.roll(order, -int(np.argmax(order == (self.start or 0))))
        if self.directed or len(order) < 2:
            return order
        if self.closed:
            return np.roll(order[::-1], 1) if order[1] > order[-1] else order
        is_reversed = order[0] > order[-1]
        if self.start is not None or self.end is not None:
            is_reversed = order[-1] == self.start or order[0] == self.end
        return order[::-1].copy() if is_reversed else order
