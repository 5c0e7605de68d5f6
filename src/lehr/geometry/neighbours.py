"""Sparse neighbour graphs: O(n) short edges out of the n squared of a complete graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import spatial

from lehr.core.interrupts import call_interruptibly
from lehr.core.types import Array, BoolArray, FloatArray, IndexArray
from lehr.geometry.metrics import CHEBYSHEV, MANHATTAN, MATRIX, Metric, compute_edge_lengths

MAX_COMPLETE_GRAPH_POINTS = 24
_ROWS_PER_BLOCK = 256
_MIN_INTERRUPTIBLE_POINTS = 20_000


class Graph(NamedTuple):
    """An edge list. An undirected graph lists each edge once."""

    tails: IndexArray
    heads: IndexArray
    lengths: FloatArray

    def select_edges(self, mask: BoolArray) -> "Graph":
        return Graph(self.tails[mask], self.heads[mask], self.lengths[mask])


def _call_spatial(points: FloatArray, function: Callable[[], Array]) -> Array:
    """SciPy does not check for Ctrl-C, and takes seconds for a million points."""
    return function() if len(points) < _MIN_INTERRUPTIBLE_POINTS else call_interruptibly(function)


def find_nearest_edges(metric: Metric, sources: Array, targets: Array, count: int) -> Array:
    """Edges from each source to its nearest targets, as a row of tails and a row of heads."""
    count = min(count + 1, len(targets))  # one target may be the source itself
    if metric.norm == MATRIX:
        row_blocks = np.array_split(sources, 1 + len(sources) // _ROWS_PER_BLOCK)
        blocks = (metric.data[rows][:, targets] for rows in row_blocks)
        nearest = np.vstack([np.argpartition(b, count - 1)[:, :count].copy() for b in blocks])
    else:
        power = {MANHATTAN: 1, CHEBYSHEV: np.inf}.get(metric.norm, 2)
        points, queries = metric.data[targets], metric.data[sources]
        # In high dimensions an exact search would visit every point.
        epsilon = 0.0 if metric.data.shape[1] <= 4 else 1.0
        nearest = _call_spatial(
            points, lambda: spatial.KDTree(points).query(queries, count, epsilon, power)[1]
        )
    return np.array([np.repeat(sources, count), targets[nearest.ravel()]])


def build_neighbour_graph(
    metric: Metric, directed: bool, neighbour_count: int, projection: FloatArray | None
) -> Graph:
    """Nearest neighbours, plus a Delaunay triangulation of `projection` to connect clusters."""
    indices = np.arange(len(metric.data))
    if len(indices) <= MAX_COMPLETE_GRAPH_POINTS:
        return build_graph(metric, directed, np.indices((len(indices),) * 2).reshape(2, -1))
    edges = [find_nearest_edges(metric, indices, indices, neighbour_count)]
    if directed:
        transposed = metric._replace(data=metric.data.T)
        edges.append(find_nearest_edges(transposed, indices, indices, neighbour_count)[::-1])
    if projection is not None:
        # The triangulation needs distinct points that are not all collinear or cocircular.
        jittered = projection + np.random.default_rng(0).uniform(0, 1e-6, projection.shape)
        triangles = _call_spatial(jittered, lambda: spatial.Delaunay(jittered).simplices)
        sides = np.array([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])
        edges += [sides, sides[::-1]] if directed else [sides]
    return build_graph(metric, directed, np.hstack(edges))


def build_graph(metric: Metric, directed: bool, edges: Array) -> Graph:
    """From a row of tails and a row of heads, without duplicate edges or self-loops."""
    tails, heads = edges if directed else (edges.min(axis=0), edges.max(axis=0))
    keys = np.sort((tails.astype(np.int64) << 32 | heads)[tails != heads])
    keys = keys[np.diff(keys, prepend=-1) != 0]
    tails, heads = (keys >> 32).astype(np.uint32), keys.astype(np.uint32)
    return Graph(tails, heads, compute_edge_lengths(metric, tails, heads))
