"""Edges too long to indicate the scale of a route: missing edges, and edges to distant stops."""

import numpy as np

from lehr.geometry.neighbours import Graph
from lehr.problems.tsp.penalties import compute_tree_degrees

_MIN_GAP_RATIO = 8
_MIN_CONNECTED_FRACTION = 0.9


def find_inlier_limit(graph: Graph, stop_count: int) -> float:
    """The magnitude under the first wide gap below which the stops are mostly connected."""
    magnitudes = np.abs(graph.lengths)
    ascending = np.sort(magnitudes[magnitudes > 0])
    for limit in ascending[:-1][ascending[1:] > _MIN_GAP_RATIO * ascending[:-1]].tolist():
        subgraph = graph.select_edges(magnitudes <= limit)
        degrees = compute_tree_degrees(subgraph, np.zeros((1, stop_count)), np.empty(0))
        if degrees.sum() // 2 >= int(_MIN_CONNECTED_FRACTION * (stop_count - 1)):
            return limit
    return float(magnitudes.max())
