"""The 2-opt move, which reverses one segment of the tour."""

from math import inf
from typing import NamedTuple

from lehr.core.compilation import register_jitable
from lehr.core.types import IndexArray, IntArray, RandomStream
from lehr.problems.tsp.costs import FIXED_EDGE_COST, Costs
from lehr.problems.tsp.tour import Tour, are_tours_equal


@register_jitable
class TwoOpt(NamedTuple):
    """A move is the first and the last position of the segment."""

    costs: Costs
    segments: IntArray
    buffer: IndexArray

    def try_move(
        self, tour: Tour, rng: RandomStream, cost: float
    ) -> tuple[tuple[int, int], float, float]:
        costs, size = self.costs, len(tour.order)
        first = int(rng.next() * size)
        last = first + 1 + int(rng.next() * (size - 2))
        before, head = tour.get_city(first - 1), tour.get_city(first)
        tail, after = tour.get_city(last), tour.get_city(last + 1)
        removed_cost = costs.get_cost(before, head) + costs.get_cost(tail, after)
        delta = costs.get_cost(before, tail) + costs.get_cost(head, after) - removed_cost
        for position in range(first, last if costs.directed else first):
            city, successor = tour.get_city(position), tour.get_city(position + 1)
            removed_cost += costs.get_cost(city, successor)
            delta += costs.get_cost(successor, city) - costs.get_cost(city, successor)
        return (first, last), cost + delta if removed_cost > FIXED_EDGE_COST / 2 else inf, 0.0

    def accept_move(self, tour: Tour, move: tuple[int, int]) -> None:
        segments, length = self.segments, move[1] - move[0]
        segments[0, 0], segments[0, 1] = length, 0
        segments[1, 0], segments[1, 1] = length + 1, len(tour.order) - 1
        direction = tour.apply_segments(tour.get_city(move[0]), 1, segments, self.buffer)
        if direction < 0 and self.costs.directed:
            tour.reverse_order(self.buffer)

    def replay_move(self, tour: Tour, move: tuple[int, int]) -> None:
        self.accept_move(tour, move)

    def revert_move(self, tour: Tour, move: tuple[int, int]) -> Tour:
        return tour

    def same(self, first: Tour, second: Tour) -> bool:
        return are_tours_equal(first, second, self.costs.directed)
