"""Projections of a metric's points onto the unit square, and a space-filling curve through it."""

import numpy as np

from lehr.core.types import FloatArray, IntArray
from lehr.geometry.metrics import MATRIX, Metric

_LANDMARK_COUNT, _SAMPLE_SIZE = 32, 500
_RESOLUTION = 1e-4  # in units of the square's side
_CURVE_DEPTH = 16


def choose_landmarks(point_count: int) -> IntArray:
    return np.linspace(0, point_count - 1, _LANDMARK_COUNT).astype(int)


def embed_distances(distances: FloatArray) -> FloatArray:
    """Landmark multidimensional scaling, from each point's distances to the landmarks."""
    landmarks = choose_landmarks(len(distances))
    squares = (distances / (np.abs(distances).max() or 1)) ** 2
    squares -= squares.mean(axis=1, keepdims=True)
    eigenvalues, axes = np.linalg.eigh(squares[landmarks] - squares[landmarks].mean(axis=0))
    return _scale_to_unit_square(squares @ axes[:, :2] / np.sqrt(np.abs(eigenvalues[:2]) + 1e-12))


def _scale_to_unit_square(points: FloatArray) -> FloatArray:
    points = points - points.min(axis=0)
    return points / (points.max() or 1)


def project_to_plane(metric: Metric) -> FloatArray:
    """The points in the unit square, with distances preserved as well as two axes allow."""
    points = metric.data
    if metric.norm == MATRIX:
        landmarks = choose_landmarks(len(points))
        return embed_distances(points[:, landmarks] + points[landmarks].T)
    if points.shape[1] == 1:
        points = np.hstack([points, 0 * points])
    elif points.shape[1] > 2:
        points = points - points.mean(axis=0)
        points = points @ np.linalg.eigh(points.T @ points)[1][:, -2:]
    return _scale_to_unit_square(points)


def project_resolving_clusters(metric: Metric) -> FloatArray:
    """As `project_to_plane`, but of coordinate ranks if a cluster is below `_RESOLUTION`."""
    projection = project_to_plane(metric)
    if metric.norm == MATRIX:
        return projection
    stride = 1 + len(projection) // _SAMPLE_SIZE
    order = np.lexsort(metric.data[::stride].T)
    is_distinct = np.diff(metric.data[::stride][order], axis=0).any(axis=1)
    gaps = np.abs(np.diff(projection[::stride][order], axis=0)).max(axis=1)
    if np.count_nonzero(is_distinct & (gaps < _RESOLUTION)) <= len(order) // 10:
        return projection
    ranks = np.column_stack([np.unique(axis, return_inverse=True)[1] for axis in metric.data.T])
    return project_to_plane(metric._replace(data=ranks.astype(float)))


def sort_along_curve(projection: FloatArray) -> IntArray:
    """The indices of points in the unit square, in the order of Sierpinski's curve."""
    x, y = projection.T.astype(np.float32)
    keys = (is_below_diagonal := x > y).astype(np.int64)
    x, y = np.where(is_below_diagonal, 1 - x, x), np.where(is_below_diagonal, 1 - y, y)
    for _ in range(_CURVE_DEPTH):
        high_bit = x + y > 1
        x, y = 2 * np.where(high_bit, 1 - y, x), 2 * np.where(high_bit, x, y)
        low_bit = y > 1
        x, y = np.where(low_bit, y - 1, x), np.where(low_bit, 1 - x, y)
        keys = 4 * keys + 2 * high_bit + low_bit
    return np.argsort(keys)
