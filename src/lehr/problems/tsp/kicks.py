"""The move of chained Lin-Kernighan: a double-bridge kick, then local search from its endpoints."""

from math import inf
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import BoolArray, IndexArray, IntArray, RandomStream
from lehr.problems.tsp.costs import Costs
from lehr.problems.tsp.lin_kernighan import LinKernighan, create_lin_kernighan
from lehr.problems.tsp.tour import Tour, are_tours_equal, to_signed

_UNDO_LOG_ROWS = 4096
# The first moves on a new tour make no kick: they sweep its cities with local search.
_SWEEP_MOVES, _MIN_CITIES_PER_SWEEP_MOVE = 1000, 16
# Random walks select a kick's edges. Most are short; the long ones reach other clusters.
_SHORT_WALK_STEPS, _LONG_WALK_STEPS, _MAX_WALKS = 8.0, 500.0, 12
_STACK, _UNDO_LOG = 0, 1


@register_jitable
class Kicks(NamedTuple):
    costs: Costs
    local_search: LinKernighan
    sizes: IntArray  # of `stack` and of `undo_log`
    stack: IndexArray  # the cities that local search has yet to start from
    is_on_stack: BoolArray
    undo_log: IntArray  # per change: the inverse segments, (anchor, count), and both directions
    kick_segments: IntArray
    buffer: IndexArray

    def try_move(self, tour: Tour, rng: RandomStream, cost: float) -> tuple[int, float, float]:
        sizes, tolerance = self.sizes, self.costs.tolerance
        sizes[_UNDO_LOG] = 0
        is_sweep = tour.unexamined[0] > 0
        for _ in range(min(tour.unexamined[0], count_cities_per_sweep_move(len(tour.order)))):
            tour.unexamined[0] -= 1
            self.push_city(tour.unexamined[0])
        delta = 0.0 if is_sweep else self.apply_kick(tour, rng)
        while sizes[_STACK]:
            sizes[_STACK] -= 1
            city = to_signed(self.stack[sizes[_STACK]])
            self.is_on_stack[city] = False
            # A delta of zero almost always means that local search has reverted the kick.
            is_reverted = not is_sweep and abs(delta) <= tolerance
            max_log_size = sizes[_UNDO_LOG] + len(self.local_search.best_segments) + 2
            if not is_reverted and max_log_size < _UNDO_LOG_ROWS:
                delta -= self.improve_tour(tour, city)
        return 0, cost + delta if abs(delta) > tolerance else cost, 0.0

    def apply_kick(self, tour: Tour, rng: RandomStream) -> float:
        """A double bridge, which no single sequential exchange can revert. Returns the delta."""
        size, segments = len(tour.order), self.kick_segments
        anchor = city = int(rng.next() * size)
        max_steps = min(
            _SHORT_WALK_STEPS * (_LONG_WALK_STEPS / _SHORT_WALK_STEPS) ** (rng.next() ** 3), size
        )
        a = b = c = 0  # the offsets of the three cuts
        for _ in range(_MAX_WALKS):
            city = self.walk_candidates(city, 1 + int(rng.next() * max_steps), rng)
            offset = tour.get_offset(tour.get_position(anchor), 1, city)
            if offset in (0, a, b):
                city = tour.get_neighbour(city, 1)
                continue
            a, b, c = offset, a, b
            if c:
                break
        low, high = min(a, b, c), max(a, b, c)
        middle = a + b + c - low - high
        segments[0, 0], segments[0, 1] = 0, low - 1
        segments[1, 0], segments[1, 1] = high, size - 1
        segments[2, 0], segments[2, 1] = middle, high - 1
        segments[3, 0], segments[3, 1] = low, middle - 1
        delta = self.costs.compute_delta(tour, anchor, segments) if c else inf
        if delta == inf:
            return 0.0
        self.apply_and_log(tour, anchor, 1, segments)
        return delta

    def walk_candidates(self, city: int, step_count: int, rng: RandomStream) -> int:
        candidates, dummy = self.costs.candidates, len(self.costs.metric.data)
        for _ in range(step_count):
            candidate = to_signed(candidates[city, int(rng.next() * candidates.shape[1])])
            city = city if candidate == dummy else candidate
        return city

    def improve_tour(self, tour: Tour, city: int) -> float:
        for direction in range(1, 0 if self.costs.directed else -2, -2):
            gain, count = self.local_search.find_move(self.costs, tour, city, direction)
            if count:
                anchor = tour.get_neighbour(city, direction)
                self.apply_and_log(tour, anchor, direction, self.local_search.best_segments[:count])
                return gain
        return 0.0

    def apply_and_log(self, tour: Tour, anchor: int, direction: int, segments: IntArray) -> None:
        origin, log, log_size = tour.get_position(anchor), self.undo_log, self.sizes[_UNDO_LOG]
        offset = 0
        for k in range(len(segments)):
            first, last = segments[k, 0], segments[k, 1]
            self.push_city(tour.get_city(origin + direction * first))
            self.push_city(tour.get_city(origin + direction * last))
            row = log_size
            for other in range(len(segments)):
                row += segments[other, 0] < first
            log[row, int(first > last)] = offset
            offset += abs(last - first) + 1
            log[row, int(first <= last)] = offset - 1
        log_size += len(segments)
        log[log_size, 0], log[log_size, 1] = anchor, len(segments)
        log[log_size + 1, 0] = direction
        log[log_size + 1, 1] = tour.apply_segments(anchor, direction, segments, self.buffer)
        self.sizes[_UNDO_LOG] = log_size + 2

    def push_city(self, city: int) -> None:
        if not self.is_on_stack[city]:
            self.is_on_stack[city] = True
            self.stack[self.sizes[_STACK]] = city
            self.sizes[_STACK] += 1

    def revert_move(self, tour: Tour, move: int) -> Tour:
        log, row = self.undo_log, self.sizes[_UNDO_LOG]
        orientation = 1  # -1 while the tour is reversed relative to the log entry
        while row:
            anchor, count = log[row - 2, 0], log[row - 2, 1]
            old_direction, new_direction = log[row - 1, 0], log[row - 1, 1]
            row -= count + 2
            orientation = old_direction * tour.apply_segments(
                anchor, orientation * new_direction, log[row : row + count], self.buffer
            )
        return tour

    def accept_move(self, tour: Tour, move: int) -> None:
        pass

    def replay_move(self, tour: Tour, move: int) -> None:
        """Never called: this move does not fit the chain's log, so a new best is copied."""

    def same(self, first: Tour, second: Tour) -> bool:
        return are_tours_equal(first, second, self.costs.directed)


@register_jitable
def count_cities_per_sweep_move(city_count: int) -> int:
    return max(_MIN_CITIES_PER_SWEEP_MOVE, city_count // _SWEEP_MOVES)


def create_kicks(costs: Costs) -> Kicks:
    city_count, candidate_count = costs.candidates.shape
    return Kicks(
        costs,
        create_lin_kernighan(candidate_count),
        sizes=np.zeros(16, np.int64),  # padded against false sharing between threads
        stack=np.zeros(city_count, np.uint32),
        is_on_stack=np.zeros(city_count, bool),
        undo_log=np.zeros((_UNDO_LOG_ROWS, 2), np.int64),
        kick_segments=np.zeros((4, 2), np.int64),
        buffer=np.zeros(city_count, np.uint32),
    )
