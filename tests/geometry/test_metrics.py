"""Compiled and interpreted distances, against SciPy and known values."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lehr.geometry.metrics import compute_edge_lengths, create_matrix_metric, create_metric


@pytest.mark.parametrize("dimension", [1, 2, 3])
@pytest.mark.parametrize(
    ("name", "scipy_name"), [("euclidean", "euclidean"), ("manhattan", "cityblock")]
)
def test_compiled_and_interpreted_distances_match_scipy(name, scipy_name, dimension):
    points = np.random.default_rng(0).random((7, dimension))
    metric, (tails, heads) = create_metric(points, name), np.indices((7, 7)).reshape(2, -1)
    expected = cdist(points, points, scipy_name).ravel()
    assert compute_edge_lengths(metric, tails, heads) == pytest.approx(expected)
    assert metric.compute_distance(tails, heads) == pytest.approx(expected)


def test_great_circle_distance_is_in_kilometres():
    paris, new_york = (48.8566, 2.3522), (40.7128, -74.006)
    metric = create_metric(np.array([paris, new_york]), "great-circle")
    assert metric.compute_distance(0, 1) == pytest.approx(5837, abs=1)


def test_tiny_coordinates_do_not_underflow():
    metric = create_metric(np.array([[0, 0], [3e-200, 4e-200]]), "euclidean")
    assert metric.compute_distance(0, 1) == pytest.approx(5e-200, rel=1e-12, abs=0)


def test_matrix_metric_is_directed():
    metric = create_matrix_metric(np.array([[0.0, 4.0], [9.0, 0.0]]))
    assert compute_edge_lengths(metric, np.array([0, 1]), np.array([1, 0])).tolist() == [4, 9]
