"""From a metric to edge costs, candidate lists and an initial path."""

from collections.abc import Callable
from math import inf, ulp
from typing import NamedTuple

import numpy as np

from lehr.core.types import Array, FloatArray, IndexArray
from lehr.geometry.metrics import MATRIX, compute_edge_lengths
from lehr.geometry.neighbours import MAX_COMPLETE_GRAPH_POINTS, Graph, build_neighbour_graph
from lehr.problems.tsp.costs import FIXED_EDGE_COST, SORT_CANDIDATES, Costs, select_candidates
from lehr.problems.tsp.fallback import build_nearest_neighbour_path
from lehr.problems.tsp.greedy import build_greedy_path
from lehr.problems.tsp.instance import RouteInstance
from lehr.problems.tsp.outliers import find_inlier_limit
from lehr.problems.tsp.penalties import optimize_penalties

_NEIGHBOUR_COUNT, _DIRECTED_NEIGHBOUR_COUNT = 6, 30
# Candidates per city: by alpha, by alpha over length, and by descending length. The long edges
# connect clusters, and cost no time elsewhere, since the gain criterion prunes them.
_ALPHA_COUNT, _DIRECTED_ALPHA_COUNT, _RELATIVE_ALPHA_COUNT, _LONGEST_COUNT = 3, 6, 3, 2
_MISSING_EDGE_FACTOR = 12  # times the longest inlier edge
_ROUNDING_ULPS = 16  # the error in a move's gain, in ulps of its longest edge


class SearchData(NamedTuple):
    costs: Costs
    initial_path: Array  # through every city, ignoring `start` and `end`
    length_scale: float  # the typical difference between the lengths of a city's edges


def build_search_data(
    instance: RouteInstance, projection: FloatArray | None, get_progress: Callable[[int], float]
) -> SearchData:
    """`projection` is triangulated if given, and `get_progress` ends the subgradient ascent."""
    metric, directed, city_count = instance.metric, instance.directed, len(instance.metric.data)
    neighbour_count = _DIRECTED_NEIGHBOUR_COUNT if directed else _NEIGHBOUR_COUNT
    graph = build_neighbour_graph(metric, directed, neighbour_count, projection)
    inlier_limit = find_inlier_limit(graph, city_count)
    is_inlier = np.abs(graph.lengths) <= inlier_limit
    step_scales = scales = _compute_scales(graph.select_edges(is_inlier), city_count)
    if metric.norm == MATRIX and not is_inlier.all():
        # A city of low degree needs large penalties, or the search often ends on a missing edge.
        cap = _MISSING_EDGE_FACTOR * inlier_limit
        step_scales = _compute_scales(
            graph._replace(lengths=graph.lengths.clip(-cap, cap)), city_count
        )
        if city_count > MAX_COMPLETE_GRAPH_POINTS:  # the longest edges would only slow the search
            graph = graph.select_edges(is_inlier | (graph.lengths < graph.lengths.max()))
    length_scale = float(np.median(scales) or scales.mean() or inlier_limit or 1)
    penalties, alphas = optimize_penalties(graph, directed, step_scales, get_progress)
    weights = graph.lengths + penalties[0][graph.tails] + penalties[-1][graph.heads]
    keys = alphas + 1e-3 * weights  # breaks ties: every tree edge has an alpha of zero
    magnitudes = np.abs(graph.lengths) + max(1e-100 * length_scale, ulp(0))
    path = build_greedy_path(metric, directed, graph, keys)
    candidates = select_candidates(
        graph,
        directed,
        city_count,
        (keys, _DIRECTED_ALPHA_COUNT if directed else _ALPHA_COUNT),
        (alphas / magnitudes, _RELATIVE_ALPHA_COUNT),
        (-magnitudes, _LONGEST_COUNT),
    )
    return SearchData(
        _build_costs(instance, penalties, candidates, path, inlier_limit), path, length_scale
    )


def build_minimal_search_data(instance: RouteInstance) -> SearchData:
    """No penalties or neighbour search: the candidates are the nearest cities along the path."""
    metric, positions = instance.metric, np.arange(len(instance.metric.data))
    path = build_nearest_neighbour_path(metric.data) if metric.norm == MATRIX else positions
    candidates = np.empty((len(path), 4), np.uint32)
    candidates[path] = path[(positions[:, None] + np.array([-2, -1, 1, 2])) % len(path)]
    median_leg = float(np.median(np.abs(instance.compute_legs(path)))) if len(path) > 1 else 0.0
    costs = _build_costs(instance, np.zeros((1, len(path))), candidates, path)
    return SearchData(costs, path, median_leg or 1.0)


def _compute_scales(graph: Graph, city_count: int) -> FloatArray:
    """The spread of each city's edge lengths, as a power mean that discounts the longest."""
    cities, lengths = np.concatenate([graph.tails, graph.heads]), np.tile(graph.lengths, 2)
    min_lengths = np.full(city_count, inf)
    np.minimum.at(min_lengths, cities, lengths)
    excess = lengths - min_lengths[cities]
    return (np.bincount(cities, np.sqrt(excess)) / np.bincount(cities, excess > 0).clip(1)) ** 2


def _build_costs(
    instance: RouteInstance,
    penalties: FloatArray,
    candidates: IndexArray,
    path: Array,
    inlier_limit: float = inf,
) -> Costs:
    metric, city_count = instance.metric, len(path)
    legs = np.abs(compute_edge_lengths(metric, path, np.roll(path, -1)))
    # Any move may add the longest edges, which a sample of a matrix's rows estimates.
    sample = metric.data[:: 1 + city_count // 32] if metric.norm == MATRIX else legs
    max_length = max(legs.max(), np.abs(sample).max())
    legs = np.minimum(legs, inlier_limit)
    penalties, dummy_lengths = np.column_stack([penalties[0], penalties[-1]]), np.zeros((0, 2))
    if not instance.closed:
        dummy_lengths = np.zeros((city_count + 1, 2))
        for city, side in ((instance.end, 0), (instance.start, 1)):
            if city is not None:
                dummy_lengths[city, side if instance.directed else slice(None)] = FIXED_EDGE_COST
        endpoints = np.resize(np.argsort(penalties[:, 1]).astype(np.uint32), candidates.shape[1])
        candidates = np.insert(np.vstack([candidates, endpoints]), 0, city_count, axis=1)
        # Without a penalty on the dummy city, every local search would try it first.
        penalties = np.vstack([penalties, np.full(2, np.quantile(legs, 0.95))])
    costs = Costs(
        metric,
        penalties,
        dummy_lengths,
        candidates,
        candidate_costs=np.empty(candidates.shape),
        directed=instance.directed,
        tolerance=float(max(1e-11 * legs.mean(), _ROUNDING_ULPS * ulp(max_length))),
    )
    SORT_CANDIDATES(costs)
    return costs
