"""Distances between points, from coordinates or from a matrix."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import borrow_arrays, register_jitable
from lehr.core.types import Array, FloatArray, IndexArray

_IndexT = TypeVar("_IndexT", int, Array)

EARTH_RADIUS_KM = 6371.0088
EUCLIDEAN, MANHATTAN, CHEBYSHEV, GREAT_CIRCLE, MATRIX = range(5)
NO_ROUNDING, ROUND_NEAREST, ROUND_UP, FLOOR_PLUS_ONE = range(4)


class MetricSpec(NamedTuple):
    norm: int
    rounding: int = NO_ROUNDING
    scale: float = 1.0  # multiplies the distance; for EUCLIDEAN, divides its square
    period: float = math.inf  # of the first axis, for CHEBYSHEV


METRICS = {
    "euclidean": MetricSpec(EUCLIDEAN),
    "manhattan": MetricSpec(MANHATTAN),
    "great-circle": MetricSpec(GREAT_CIRCLE, scale=EARTH_RADIUS_KM),
}
TSPLIB_METRICS = {
    "EUC_2D": MetricSpec(EUCLIDEAN, ROUND_NEAREST),
    "EUC_3D": MetricSpec(EUCLIDEAN, ROUND_NEAREST),
    "CEIL_2D": MetricSpec(EUCLIDEAN, ROUND_UP),
    "ATT": MetricSpec(EUCLIDEAN, ROUND_UP, 10.0),
    "MAN_2D": MetricSpec(MANHATTAN, ROUND_NEAREST),
    "MAN_3D": MetricSpec(MANHATTAN, ROUND_NEAREST),
    "MAX_2D": MetricSpec(CHEBYSHEV, ROUND_NEAREST),
    "MAX_3D": MetricSpec(CHEBYSHEV, ROUND_NEAREST),
    "GEO": MetricSpec(GREAT_CIRCLE, FLOOR_PLUS_ONE, 6378.388),
    "XRAY1": MetricSpec(CHEBYSHEV, ROUND_NEAREST, 100.0, 360.0),
    "XRAY2": MetricSpec(CHEBYSHEV, ROUND_NEAREST, 100.0, 360.0 / 1.25),
}
_XRAY2_SPEEDS = (1.25, 1.5, 1.15)
_TSPLIB_PI = 3.141592
_UNDERFLOW_SCALE = 2.0**-300  # smaller coordinates are rescaled, or their squares could underflow


@register_jitable
class Metric(NamedTuple):
    """Its methods take two point indices; when interpreted, also two arrays of indices."""

    data: FloatArray  # one row per point: its coordinates, or its distances for MATRIX
    norm: int
    rounding: int
    scale: float
    period: float
    unit: float = 1.0  # of `data`, for EUCLIDEAN

    def compute_distance(self, a: _IndexT, b: _IndexT) -> Any:
        data = self.data
        if self.norm == MATRIX:
            return data[a, b]
        if self.norm == EUCLIDEAN and data.shape[1] == 2 and self.scale == 1:
            length = np.sqrt((data[a, 0] - data[b, 0]) ** 2 + (data[a, 1] - data[b, 1]) ** 2)
        else:
            length = self.compute_unrounded_distance(a, b)
        if self.rounding == NO_ROUNDING:
            return length * self.unit
        offset = 0.5 if self.rounding == ROUND_NEAREST else 1.0
        return np.ceil(length) if self.rounding == ROUND_UP else np.floor(length + offset)

    def compute_unrounded_distance(self, a: _IndexT, b: _IndexT) -> Any:
        total: Any = 0.0
        for axis in range(self.data.shape[1]):
            gap = abs(self.data[a, axis] - self.data[b, axis])
            if self.norm == CHEBYSHEV:
                total = np.maximum(total, gap if axis else np.minimum(gap, abs(self.period - gap)))
            else:
                total += gap if self.norm == MANHATTAN else gap * gap
        if self.norm == GREAT_CIRCLE:
            return self.scale * 2 * np.arcsin(np.minimum(1.0, np.sqrt(total) / 2))
        return np.sqrt(total / self.scale) if self.norm == EUCLIDEAN else self.scale * total


def create_metric(points: FloatArray, name: str) -> Metric:
    """The metric `name` over `points`, which are in the user's or TSPLIB's units."""
    spec = METRICS.get(name) or TSPLIB_METRICS[name]
    if name == "GEO":
        points = _convert_to_unit_vectors(decode_geo_degrees(points) * _TSPLIB_PI / 180)
    elif spec.norm == GREAT_CIRCLE:
        points = _convert_to_unit_vectors(np.radians(points))
    elif name == "XRAY2":
        points = points / _XRAY2_SPEEDS
    elif name == "euclidean" and np.abs(points).max() < _UNDERFLOW_SCALE:
        return Metric(points / _UNDERFLOW_SCALE**2, *spec, _UNDERFLOW_SCALE**2)
    return Metric(np.ascontiguousarray(points), *spec)


def create_matrix_metric(distances: FloatArray) -> Metric:
    return Metric(np.ascontiguousarray(distances), *MetricSpec(MATRIX))


def decode_geo_degrees(points: FloatArray) -> FloatArray:
    """Decimal degrees from TSPLIB's degrees and minutes, DDD.MM."""
    degrees = np.trunc(points)
    return degrees + 5 * (points - degrees) / 3


def _convert_to_unit_vectors(radians: FloatArray) -> FloatArray:
    latitude, longitude = radians.T
    radius = np.cos(latitude)
    return np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    )


def _fill_lengths(
    owned_metric: Metric, tails: IndexArray, heads: IndexArray, lengths: FloatArray
) -> None:
    metric = borrow_arrays(owned_metric)
    for edge in range(len(lengths)):
        lengths[edge] = metric.compute_distance(tails[edge], heads[edge])


_FILL_LENGTHS = Kernel(_fill_lengths)


def compute_edge_lengths(metric: Metric, tails: Array, heads: Array) -> FloatArray:
    """The distance from `tails[k]` to `heads[k]`, for each k."""
    lengths = np.empty(len(tails))
    _FILL_LENGTHS(metric, tails.astype(np.uint32), heads.astype(np.uint32), lengths)
    return lengths
