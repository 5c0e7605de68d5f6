"""Greedy edge construction of an initial path."""

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.types import FloatArray, IndexArray, IntArray
from lehr.geometry.metrics import Metric
from lehr.geometry.neighbours import Graph, build_graph, find_nearest_edges
from lehr.problems.tsp.union_find import find_root

_UNLINKED = -1
_NEIGHBOUR_COUNT = 6


def _add_edges(
    tails: IndexArray, heads: IndexArray, links: IntArray, parents: IndexArray, directed: bool
) -> None:
    """`links` holds each city's successor and predecessor, or its two neighbours."""
    for edge in range(len(tails)):
        tail, head = tails[edge], heads[edge]
        tail_side = 0 if directed or links[tail, 0] == _UNLINKED else 1
        head_side = 1 if directed or links[head, 0] != _UNLINKED else 0
        if links[tail, tail_side] == _UNLINKED and links[head, head_side] == _UNLINKED:
            first, second = find_root(parents, tail), find_root(parents, head)
            if first != second:
                parents[first] = second
                links[tail, tail_side], links[head, head_side] = head, tail


def _traverse_links(links: IntArray, city: int, path: IndexArray) -> None:
    previous = _UNLINKED
    for position in range(len(path)):
        path[position] = city
        previous, city = city, links[city, 0] + links[city, 1] - previous


_ADD_EDGES, _TRAVERSE_LINKS = Kernel(_add_edges), Kernel(_traverse_links)


def build_greedy_path(metric: Metric, directed: bool, graph: Graph, keys: FloatArray) -> IndexArray:
    """Add edges in ascending order of `keys`, then join the fragments' endpoints by length."""
    size, endpoint_count = len(metric.data), 0
    links, parents = np.full((size, 2), _UNLINKED), np.arange(size, dtype=np.uint32)
    while True:
        edge_order = np.argsort(keys)
        _ADD_EDGES(graph.tails[edge_order], graph.heads[edge_order], links, parents, directed)
        heads = np.flatnonzero(links[:, 1] == _UNLINKED)
        tails = np.flatnonzero(links[:, 0] == _UNLINKED) if directed else heads
        if (links == _UNLINKED).sum() == 2:
            break
        if len(heads) > 0.9 * endpoint_count > 0:  # ties give many endpoints the same neighbours
            edges = np.array([tails, np.random.default_rng(len(heads)).permutation(heads)])
        else:
            edges = find_nearest_edges(metric, tails, heads, _NEIGHBOUR_COUNT)
        graph = build_graph(metric, directed, edges)
        keys, endpoint_count = graph.lengths, len(heads)
    path = np.empty(size, np.uint32)
    _TRAVERSE_LINKS(links, int(heads[0]), path)
    return path
