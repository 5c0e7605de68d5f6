"""Edge costs with node penalties, and each city's candidate list."""

from math import inf
from typing import NamedTuple

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, IndexArray, IntArray
from lehr.geometry.metrics import Metric
from lehr.geometry.neighbours import Graph
from lehr.problems.tsp.tour import Tour

# No move that removes an edge of this cost is accepted.
FIXED_EDGE_COST = -1e300


@register_jitable
class Costs(NamedTuple):
    """An open path is a closed tour through a dummy city, which has the last index."""

    metric: Metric
    penalties: FloatArray  # per city: on its outgoing edge, and on its incoming edge
    dummy_lengths: FloatArray  # per city: to the dummy city, and from it; empty for a closed tour
    candidates: IndexArray
    candidate_costs: FloatArray  # ascending in each row; infinite where there is no candidate
    directed: bool
    tolerance: float  # the largest gain that rounding error could cause

    def get_cost(self, tail: int, head: int) -> float:
        dummy = len(self.metric.data)
        if max(tail, head) < dummy:
            length = self.metric.compute_distance(tail, head)
        else:
            length = self.dummy_lengths[tail, 0] if head == dummy else self.dummy_lengths[head, 1]
        return length + self.penalties[tail, 0] + self.penalties[head, 1]

    def compute_delta(self, tour: Tour, anchor: int, segments: IntArray) -> float:
        """The cost change of applying `segments`; infinite if that removes a fixed edge."""
        origin, delta = tour.get_position(anchor), 0.0
        for k in range(len(segments)):
            first, last = segments[k, 0], segments[k, 1]
            tail = tour.get_city(origin + max(first, last))
            removed_cost = self.get_cost(tail, tour.get_neighbour(tail, 1))
            if removed_cost < FIXED_EDGE_COST / 2:
                return inf
            successor = tour.get_city(origin + segments[k + 1 - len(segments), 0])
            delta += self.get_cost(tour.get_city(origin + last), successor) - removed_cost
        return delta


def _insert_candidates(
    tails: IndexArray,
    heads: IndexArray,
    keys: FloatArray,
    candidates: IndexArray,
    candidate_keys: FloatArray,
    column_count: int,
) -> None:
    for edge in range(len(tails)):
        city, slot = tails[edge], column_count - 1
        if keys[edge] < candidate_keys[city, slot] and heads[edge] not in candidates[city]:
            while slot and keys[edge] < candidate_keys[city, slot - 1]:
                candidates[city, slot] = candidates[city, slot - 1]
                candidate_keys[city, slot] = candidate_keys[city, slot - 1]
                slot -= 1
            candidates[city, slot], candidate_keys[city, slot] = heads[edge], keys[edge]


_INSERT_CANDIDATES = Kernel(_insert_candidates)


def select_candidates(
    graph: Graph, directed: bool, city_count: int, *criteria: tuple[FloatArray, int]
) -> IndexArray:
    """For each (keys, count), add to each city's list its `count` unlisted edges of lowest key.

    A city with too few edges lists itself as padding.
    """
    tails, heads = graph.tails, graph.heads
    if not directed:
        tails, heads = np.concatenate([tails, heads]), np.concatenate([heads, tails])
    total_count = sum(count for _, count in criteria)
    candidates = np.repeat(np.arange(city_count, dtype=np.uint32)[:, None], total_count, axis=1)
    candidate_keys, column_count = np.full(candidates.shape, inf), 0
    for keys, count in criteria:
        column_count += count
        _INSERT_CANDIDATES(
            tails, heads, np.resize(keys, len(tails)), candidates, candidate_keys, column_count
        )
        candidate_keys[:, :column_count] = -inf
    return candidates


def _sort_candidates(costs: Costs) -> None:
    """Fill in `candidate_costs`, and sort each candidate list by cost."""
    candidates, candidate_costs = costs.candidates, costs.candidate_costs
    for city in range(len(candidates)):
        for column in range(candidates.shape[1]):
            head, slot = candidates[city, column], column
            cost = inf if head == city else costs.get_cost(city, head)
            cost = cost if cost > FIXED_EDGE_COST / 2 else inf
            while slot and cost < candidate_costs[city, slot - 1]:
                candidates[city, slot] = candidates[city, slot - 1]
                candidate_costs[city, slot] = candidate_costs[city, slot - 1]
                slot -= 1
            candidates[city, slot], candidate_costs[city, slot] = head, cost


SORT_CANDIDATES = Kernel(_sort_candidates)
