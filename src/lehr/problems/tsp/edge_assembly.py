"""Edge assembly crossover (EAX).

The edges in which two parents differ form AB-cycles, which alternate between the parents. Applying
one AB-cycle to the first parent splits it into subtours, which the cheapest 2-exchanges reconnect.
The child is the best of up to `_MAX_TRIALS` such trials.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from lehr.core.chain import CURRENT
from lehr.core.compilation import register_jitable
from lehr.core.states import get_state
from lehr.core.types import BoolArray, IndexArray, IntArray, RandomStream
from lehr.numerics.linalg import sort_in_place
from lehr.problems.tsp.costs import FIXED_EDGE_COST, Costs
from lehr.problems.tsp.tour import Tour, are_tours_equal, to_signed
from lehr.problems.tsp.union_find import find_root

_MAX_TRIALS = 20


@register_jitable
class EdgeAssembly(NamedTuple):
    """Side 0 of a city is the edge to its successor, and side 1 the edge to its predecessor."""

    costs: Costs
    links: IntArray  # each city's neighbour on each side, in the current trial
    is_flipped: IntArray  # 1 where a city's side is paired with the opposite side in the mate
    cycle_starts: IndexArray  # cities whose side 0 is not in the mate
    is_used: BoolArray
    edits: IntArray  # of the current trial and of the best: (city, side, new neighbour)
    edit_count: IntArray  # of the current trial, in element 0
    segment_ends: IntArray  # the last position of each segment of the parent
    subtours: IntArray  # a union-find forest over the segments
    subtour_sizes: IntArray

    def cross(
        self, state_buffer: Tour, mate: Tour, rng: RandomStream, cost: float
    ) -> tuple[float, float]:
        tour, starts = get_state(state_buffer, CURRENT), self.cycle_starts
        start_count, trial_count = self.pair_edges(tour, mate, rng), 0
        best_delta, best_edit_count = -self.costs.tolerance, 0
        while start_count and trial_count < _MAX_TRIALS:
            index, start_count = int(rng.next() * start_count), start_count - 1
            start, starts[index] = to_signed(starts[index]), starts[start_count]
            if not self.is_used[start]:
                trial_count += 1
                delta = self.apply_cycle(tour, mate, start)
                if delta < best_delta:  # joining subtours rarely lowers the delta
                    delta += self.join_subtours(tour)
                is_best = delta < best_delta
                if is_best:
                    best_delta, best_edit_count = delta, self.edit_count[0]
                for edit in range(self.edit_count[0]):
                    city, side = self.edits[0, edit, 0], self.edits[0, edit, 1]
                    for column in range(3 * is_best):
                        self.edits[1, edit, column] = self.edits[0, edit, column]
                    self.links[city, side] = tour.get_neighbour(city, 1 - 2 * side)
        if best_edit_count:
            self.apply_best_edits(tour, best_edit_count)
        return cost + best_delta if best_edit_count else cost, 0.0

    def pair_edges(self, tour: Tour, mate: Tour, rng: RandomStream) -> int:
        """Pair each city's sides with the mate's: a common edge with itself, others at random.

        Returns the number of `cycle_starts`.
        """
        count = 0
        for city in range(len(tour.order)):
            after, before = tour.get_neighbour(city, 1), tour.get_neighbour(city, -1)
            mate_after, mate_before = mate.get_neighbour(city, 1), mate.get_neighbour(city, -1)
            self.links[city, 0], self.links[city, 1], self.is_used[city] = after, before, False
            is_flipped = False
            if not (self.costs.directed or after == mate_after or before == mate_before):
                is_flipped = after == mate_before or before == mate_after or rng.next() < 0.5
            self.is_flipped[city], self.cycle_starts[count] = is_flipped, city
            count += after != (mate_before if is_flipped else mate_after)
        return count

    def set_link(self, city: int, side: int, neighbour: int) -> None:
        edit = self.edits[0, self.edit_count[0]]
        edit[0], edit[1], edit[2], self.links[city, side] = city, side, neighbour, neighbour
        self.edit_count[0] += 1

    def apply_cycle(self, tour: Tour, mate: Tour, start: int) -> float:
        self.edit_count[0], delta, city, side = 0, 0.0, start, 0
        while True:
            neighbour = tour.get_neighbour(city, 1 - 2 * side)
            tail = neighbour if side else city
            self.is_used[tail] = True
            self.segment_ends[self.edit_count[0] // 2] = tour.get_position(tail)
            mate_side = (1 - side) ^ self.is_flipped[neighbour]
            successor = mate.get_neighbour(neighbour, 1 - 2 * mate_side)
            delta += self.costs.get_cost(successor, neighbour) - self.costs.get_cost(
                city, neighbour
            )
            self.set_link(neighbour, 1 - side, successor)
            city, side = successor, (1 - mate_side) ^ self.is_flipped[successor]
            self.set_link(city, side, neighbour)
            if city == start and side == 0:
                return delta

    def find_subtour(self, tour: Tour, ends: IntArray, city: int) -> int:
        return find_root(
            self.subtours, int(np.searchsorted(ends, tour.get_position(city))) % len(ends)
        )

    def join_subtours(self, tour: Tour) -> float:
        """Join the smallest subtour to another until one remains. The delta, or inf on failure."""
        ends = self.segment_ends[: self.edit_count[0] // 2]
        subtours, sizes = self.subtours, self.subtour_sizes
        sort_in_place(ends)
        for segment in range(len(ends)):
            subtours[segment] = segment
            sizes[segment] = (ends[segment] - ends[segment - 1] - 1) % len(tour.order) + 1
        for edit in range(0, 2 * len(ends), 2):
            self.unite_subtours(tour, ends, self.edits[0, edit, 0], self.edits[0, edit, 2])
        delta = 0.0
        while delta < inf:
            smallest = find_root(subtours, 0)
            for segment in range(len(ends)):
                if subtours[segment] == segment and sizes[segment] < sizes[smallest]:
                    smallest = segment
            if sizes[smallest] == len(tour.order):
                break
            delta += self.exchange_edges(tour, ends, smallest)
        return delta

    def unite_subtours(self, tour: Tour, ends: IntArray, city: int, other: int) -> None:
        first, second = self.find_subtour(tour, ends, city), self.find_subtour(tour, ends, other)
        if first != second:
            self.subtours[first] = second
            self.subtour_sizes[second] += self.subtour_sizes[first]

    def exchange_edges(self, tour: Tour, ends: IntArray, subtour: int) -> float:
        """Apply the cheapest 2-exchange between an edge of `subtour` and an edge outside it."""
        costs, links, side_count = self.costs, self.links, 1 if self.costs.directed else 2
        best_delta, best_exchange = inf, (0, 0, 0, 0)
        for segment in range(len(ends)):
            if find_root(self.subtours, segment) != subtour:
                continue
            first = ends[segment - 1] + 1 - (len(tour.order) if segment == 0 else 0)
            for position in range(first, ends[segment] + 1):
                a = tour.get_city(position)
                for k in range(costs.candidates.shape[1]):
                    b, added_cost = to_signed(costs.candidates[a, k]), costs.candidate_costs[a, k]
                    if added_cost == inf or self.find_subtour(tour, ends, b) == subtour:
                        continue
                    for side_pair in range(side_count * side_count):
                        a_side, b_side = side_pair // 2, 1 - side_pair % 2
                        after, before = links[a, a_side], links[b, b_side]
                        removed_cost = costs.get_cost(a, after) + costs.get_cost(before, b)
                        delta = added_cost + costs.get_cost(before, after) - removed_cost
                        if delta < best_delta and removed_cost > FIXED_EDGE_COST / 2:
                            best_delta, best_exchange = delta, (a, a_side, b, b_side)
        if best_delta < inf:
            a, a_side, b, b_side = best_exchange
            after, before = links[a, a_side], links[b, b_side]
            self.set_link(after, int(links[after, 1] == a), before)
            self.set_link(before, int(links[before, 0] != b), after)
            self.set_link(a, a_side, b)
            self.set_link(b, b_side, a)
            self.unite_subtours(tour, ends, a, b)
        return best_delta

    def apply_best_edits(self, tour: Tour, edit_count: int) -> None:
        for edit in self.edits[1, :edit_count]:
            self.links[edit[0], edit[1]] = edit[2]
        previous, city = self.links[0, 1], 0
        for position in range(len(tour.order)):
            tour.order[position], tour.positions[city] = city, position
            previous, city = city, self.links[city, 0] + self.links[city, 1] - previous

    def same(self, first: Tour, second: Tour) -> bool:
        return are_tours_equal(first, second, self.costs.directed)


def create_edge_assembly(costs: Costs) -> EdgeAssembly:
    size = len(costs.candidates)
    return EdgeAssembly(
        costs,
        links=np.zeros((size, 2), np.int64),
        is_flipped=np.zeros(size, np.int64),
        cycle_starts=np.zeros(size + 1, np.uint32),
        is_used=np.zeros(size, bool),
        edits=np.zeros((2, 4 * size + 4, 3), np.int64),
        edit_count=np.zeros(16, np.int64),  # padded against false sharing between threads
        segment_ends=np.zeros(size, np.int64),
        subtours=np.zeros(size, np.int64),
        subtour_sizes=np.zeros(size, np.int64),
    )
