"""The well-scaled problem that the search solves instead of the user's."""

from collections.abc import Iterator
from math import inf

import numpy as np

from lehr.core.types import FloatArray, IntArray
from lehr.geometry.metrics import EUCLIDEAN, MANHATTAN, MATRIX, create_matrix_metric
from lehr.problems.tsp.instance import RouteInstance
from lehr.problems.tsp.tiers import (
    MAX_RANGE,
    Tier,
    TierTransform,
    fit_tiers,
    map_magnitudes,
    merge_intervals,
)

_SAMPLE_ROWS, _SAMPLE_POINTS, _BLOCK_ENTRIES = 32, 1000, 2**16
_MAX_INLIER_RATIO = 1e6
_MAX_INLIER = 1e100  # far enough below overflow for any weights and sums


def condition_instance(instance: RouteInstance) -> tuple[RouteInstance, TierTransform | None]:
    """The instance to search, and its transform; `instance` itself if that is well scaled."""
    data = instance.metric.data
    if instance.metric.norm in (EUCLIDEAN, MANHATTAN):
        return _contract_outliers(instance)
    if instance.metric.norm != MATRIX or len(data) < 2:
        return instance, None
    rows = np.arange(len(data))
    if len(data) > 2 * _SAMPLE_ROWS:  # a sample and the extreme rows rule out most matrices
        extreme_rows = np.array([data.argmin(), data.argmax()]) // len(data)
        if not _fit_matrix(instance, np.append(rows[:: len(data) // _SAMPLE_ROWS], extreme_rows)):
            return instance, None
    transform = _fit_matrix(instance, rows)
    if transform is None:
        return instance, None
    distances = np.empty_like(data)
    for block in _split_rows(data, rows):
        distances[block] = transform.map_distances(_copy_rows(data, block))
    np.fill_diagonal(distances, 0)
    return instance._replace(metric=create_matrix_metric(distances)), transform


def _split_rows(data: FloatArray, rows: IntArray) -> list[IntArray]:
    return np.array_split(rows, 1 + len(rows) * len(data) // _BLOCK_ENTRIES)


def _copy_rows(data: FloatArray, rows: IntArray) -> FloatArray:
    """Each diagonal entry is replaced by another entry of its row."""
    block = data[rows]
    block[np.arange(len(rows)), rows] = data[rows, rows - 1]
    return block


def _iterate_entries(data: FloatArray, rows: IntArray) -> Iterator[FloatArray]:
    return (_copy_rows(data, block).ravel() for block in _split_rows(data, rows))


def _measure_offsets(
    data: FloatArray, rows: IntArray
) -> tuple[float, bool, FloatArray, FloatArray]:
    """The origin, whether any entry is below it, and intervals of the offsets' magnitudes.

    The origin is an entry near zero, so the first interval is zero alone.
    """
    origins = [block[np.abs(block).argmin()] for block in _iterate_entries(data, rows)]
    origin = float(min(origins, key=abs))
    origin = 0.0 if origin == inf else origin
    if origin < 0:  # after a negative shift, the entry nearest to zero may be a missing edge
        blocks = _iterate_entries(data, rows)
        origin = float(min(block.min(where=block >= 2 * origin, initial=0) for block in blocks))
    intervals, is_signed = [np.zeros((2, 1))], False
    for block in _iterate_entries(data, rows):
        with np.errstate(over="ignore"):
            magnitudes = np.sort(np.abs(block - origin))
        intervals.append(np.array(merge_intervals(magnitudes, magnitudes)))
        is_signed = is_signed or bool(block.min() < origin)
    bounds = np.hstack(intervals)
    return origin, is_signed, *merge_intervals(*bounds[:, np.argsort(bounds[0])])


def _fit_matrix(instance: RouteInstance, rows: IntArray) -> TierTransform | None:
    origin, is_signed, lows, highs = _measure_offsets(instance.metric.data, rows)
    dominance = instance.leg_count * (1 + is_signed) + 1
    spreads = np.subtract(highs, lows, where=lows < inf, out=np.zeros(len(lows)))
    # Inlier distances can have gaps too, among their smallest offsets or from rounding noise.
    max_inlier_low = max(_MAX_INLIER_RATIO * float(highs[:2].max()), 10 * abs(origin))
    is_inlier = (spreads >= lows / dominance) & (lows <= max_inlier_low) & (highs < _MAX_INLIER)
    inlier_count = np.flatnonzero(is_inlier)[-1] + 1
    span = float(highs[inlier_count - 1])
    lows, highs, spreads = lows[inlier_count:], highs[inlier_count:], spreads[inlier_count:]
    tiers: list[Tier] = []
    if len(lows):
        is_constant = spreads < min(lows[0] / dominance, _MAX_INLIER)
        span += float(spreads[is_constant].max(initial=0))
        unit = span or min(abs(origin) or 1.0, float(lows[0]), _MAX_INLIER)
        tiers = fit_tiers(lows, highs, is_constant, unit, dominance)
        span = span or tiers[0].weight
    search_origin = 0.0 if abs(origin) > (span or _MAX_INLIER) else origin
    if search_origin == origin and all(tier.weight == tier.anchor for tier in tiers):
        return None
    return TierTransform(instance, tiers, origin, search_origin, is_signed)


def _contract_outliers(instance: RouteInstance) -> tuple[RouteInstance, TierTransform | None]:
    """Scale outliers toward the densest tenth, preserving their directions and local geometry."""
    points = instance.metric.data
    sample = np.sort(points[:: 1 + len(points) // _SAMPLE_POINTS], axis=0)
    window = 2 + len(sample) // 10
    if len(sample) <= window:
        return instance, None
    widths = sample[window:] - sample[:-window]
    offsets = points - sample[widths.argmin(axis=0) + window // 2, np.arange(sample.shape[1])]
    if np.abs(offsets).max() <= MAX_RANGE * widths.min(axis=0).max():
        return instance, None
    radii = np.abs(offsets).max(axis=1)
    outer_radii = np.sort(radii[radii > 0])[2 + len(points) // 10 :]
    if not len(outer_radii) or outer_radii[-1] <= MAX_RANGE * outer_radii[0]:
        return instance, None
    lows, highs = merge_intervals(outer_radii, outer_radii)
    if len(lows) == 1:
        return instance, None
    is_constant = np.zeros(len(lows) - 1, bool)
    tiers = fit_tiers(lows[1:], highs[1:], is_constant, float(highs[0]), len(points))
    directions = offsets / np.where(radii > 0, radii, 1)[:, None]
    metric = instance.metric._replace(data=directions * map_magnitudes(radii, tiers)[:, None])
    return instance._replace(metric=metric), TierTransform(instance, tiers)
