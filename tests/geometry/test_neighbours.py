"""Neighbour graphs, against dense distance matrices."""

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph
from scipy.spatial.distance import cdist

from lehr.geometry.metrics import create_matrix_metric, create_metric
from lehr.geometry.neighbours import build_graph, build_neighbour_graph, find_nearest_edges

POINTS = np.random.default_rng(0).random((60, 2))
DISTANCES = cdist(POINTS, POINTS)


@pytest.mark.parametrize(
    "metric",
    [create_metric(POINTS, "euclidean"), create_matrix_metric(DISTANCES)],
    ids=["coordinates", "matrix"],
)
def test_nearest_edges_match_sorted_distances(metric):
    _, heads = find_nearest_edges(metric, np.arange(60), np.arange(60), 3)
    assert np.array_equal(np.sort(heads.reshape(60, 4)), np.sort(np.argsort(DISTANCES)[:, :4]))


@pytest.mark.parametrize(("directed", "expected"), [(False, [(0, 1)]), (True, [(0, 1), (1, 0)])])
def test_graph_omits_duplicate_edges_and_self_loops(directed, expected):
    edges = np.array([[0, 1, 0, 2], [1, 0, 1, 2]])
    graph = build_graph(create_matrix_metric(DISTANCES), directed, edges)
    assert list(zip(graph.tails, graph.heads, strict=True)) == expected


def test_small_graph_is_complete():
    assert (
        len(build_neighbour_graph(create_metric(POINTS[:10], "euclidean"), False, 2, None).tails)
        == 45
    )


def test_triangulation_connects_clusters():
    points = np.vstack([POINTS, POINTS + 100])
    for projection, expected_count in ((None, 2), (points / 101, 1)):
        graph = build_neighbour_graph(create_metric(points, "euclidean"), False, 10, projection)
        adjacency = coo_array((graph.lengths, (graph.tails, graph.heads)), shape=(120, 120))
        assert csgraph.connected_components(adjacency, directed=False)[0] == expected_count
