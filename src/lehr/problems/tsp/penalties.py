"""Held-Karp node penalties, and the alpha-nearness of edges under them.

A city's penalty is added to each of its edges. That shifts the cost of every tour equally, but
moves the minimum spanning tree towards a tour. An edge's alpha is the increase in the tree's cost
if it must contain the edge, and predicts the edges of an optimal tour far better than length does.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import borrow_arrays
from lehr.core.types import FloatArray
from lehr.geometry.neighbours import Graph
from lehr.problems.tsp.union_find import find_root

_INITIAL_STEP, _FINAL_STEP = 0.5, 0.002  # in units of each city's scale
_MOMENTUM = 0.3


def _build_spanning_tree(
    owned_graph: Graph,
    out_penalties: FloatArray,
    in_penalties: FloatArray,
    out_degrees: FloatArray,
    in_degrees: FloatArray,
    alphas: FloatArray,
) -> None:
    """Count each city's edges in the minimum spanning tree, by Boruvka's algorithm.

    A non-empty `alphas` is filled too: the heaviest edge on the tree's path between two cities is
    the heaviest that either one's component selected before they were joined.
    """
    graph = borrow_arrays(owned_graph)
    component_count, edge_count = len(out_penalties), len(graph.tails)
    edges = np.empty((edge_count, 3), np.uint32)  # an edge's index, and the components it connects
    weights, min_weights = np.empty(edge_count), np.empty(component_count)
    lightest, parents = np.empty(component_count, np.uint32), np.empty(component_count, np.uint32)
    labels = np.empty(component_count, np.uint32)
    for edge in range(edge_count):
        tail, head = graph.tails[edge], graph.heads[edge]
        edges[edge, 0], edges[edge, 1], edges[edge, 2] = edge, tail, head
        weights[edge] = graph.lengths[edge] + out_penalties[tail] + in_penalties[head]
    while edge_count:
        for component in range(component_count):
            min_weights[component], parents[component] = inf, component
        for k in range(edge_count):
            for side in range(1, 3):
                component = edges[k, side]
                is_lighter = weights[k] < min_weights[component]
                lightest[component] = k if is_lighter else lightest[component]
                min_weights[component] = min(min_weights[component], weights[k])
        for k in range(edge_count if len(alphas) else 0):
            replaced_weight = max(min_weights[edges[k, 1]], min_weights[edges[k, 2]])
            alphas[edges[k, 0]] = min(alphas[edges[k, 0]], weights[k] - replaced_weight)
        for component in range(component_count):
            if min_weights[component] < inf:
                k = lightest[component]
                first, second = find_root(parents, edges[k, 1]), find_root(parents, edges[k, 2])
                if first != second:
                    parents[max(first, second)] = min(first, second)
                    out_degrees[graph.tails[edges[k, 0]]] += 1
                    in_degrees[graph.heads[edges[k, 0]]] += 1
        root_count = kept_count = 0
        for component in range(component_count):
            labels[component] = (
                root_count if parents[component] == component else labels[parents[component]]
            )
            root_count += parents[component] == component
        for k in range(edge_count):
            first, second = labels[edges[k, 1]], labels[edges[k, 2]]
            edges[kept_count, 0], weights[kept_count] = edges[k, 0], weights[k]
            edges[kept_count, 1], edges[kept_count, 2] = first, second
            kept_count += first != second
        component_count, edge_count = root_count, kept_count


_BUILD_SPANNING_TREE = Kernel(_build_spanning_tree)


def compute_tree_degrees(graph: Graph, penalties: FloatArray, alphas: FloatArray) -> FloatArray:
    degrees = np.zeros_like(penalties)
    _BUILD_SPANNING_TREE(graph, penalties[0], penalties[-1], degrees[0], degrees[-1], alphas)
    return degrees


def optimize_penalties(
    graph: Graph, directed: bool, scales: FloatArray, get_progress: Callable[[int], float]
) -> tuple[FloatArray, FloatArray]:
    """Subgradient ascent until `get_progress(iteration)` reaches 1. Returns penalties and alphas.

    The penalties have one row, or if `directed` one for outgoing and one for incoming edges.
    """
    penalties = np.zeros((1 + directed, len(scales)))
    velocity, iteration = np.zeros_like(penalties), 0
    while (progress := get_progress(iteration)) < 1:
        excess = compute_tree_degrees(graph, penalties, np.empty(0)) - 2 // len(penalties)
        velocity += (1 - _MOMENTUM) * (np.minimum(excess, 3) - velocity)
        penalties += _INITIAL_STEP * (_FINAL_STEP / _INITIAL_STEP) ** progress * scales * velocity
        iteration += 1
    alphas = np.full(len(graph.tails), inf)
    compute_tree_degrees(graph, penalties, alphas)
    return penalties, alphas
