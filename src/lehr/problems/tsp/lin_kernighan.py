"""Lin-Kernighan search with Or-opt steps, which finds an improving move without editing the tour.

Removing one edge leaves a path from an anchor to a free end. Each step adds an edge from the free
end to a candidate and removes one of the candidate's edges, which gives a new free end. The path is
a short list of segments of the tour, so a step reverses no cities and backtracking is free.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import Array, IntArray
from lehr.problems.tsp.costs import Costs
from lehr.problems.tsp.tour import Tour, to_signed

# Removing the edge after the candidate reverses the rest of the path. Removing the edge before it
# splits off a subtour, which the next step must reconnect: the two steps form an Or-opt move.
_AFTER, _BEFORE = 1, -1
_NO_SUBTOUR = 0
_BREADTH = (3, 2) + (1,) * 38

_LEVEL = np.dtype([(name, np.int64) for name in ("subtour_start", "step_count", "tries_left")])
_STEP = np.dtype(
    [("gain", np.float64), *((name, np.int32) for name in ("end", "segment", "offset", "side"))]
)


@register_jitable
class LinKernighan(NamedTuple):
    """The path at depth k has k + 1 segments. Those from a nonzero `subtour_start` form a cycle."""

    breadth: IntArray  # the maximum number of steps to try at each depth
    levels: Array
    steps: Array  # the feasible steps at each depth
    paths: IntArray  # one per depth
    best_segments: IntArray

    def find_move(self, costs: Costs, tour: Tour, end: int, direction: int) -> tuple[float, int]:
        """Start at the edge from `end`. Returns the gain and the number of `best_segments`."""
        anchor = tour.get_neighbour(end, direction)
        origin, gain = tour.get_position(anchor), costs.get_cost(end, anchor)
        best_gain, segment_count, depth = costs.tolerance, 0, 0
        self.paths[0, 0, 0], self.paths[0, 0, 1] = 0, len(tour.order) - 1
        self.levels[0]["subtour_start"] = _NO_SUBTOUR
        while True:
            self.list_steps(costs, tour, origin, direction, depth, end, gain, best_gain)
            level, closing_step = self.levels[depth], -1
            for k in range(level["step_count"]):
                step = self.steps[depth, k]
                if step["side"] == _AFTER or level["subtour_start"] != _NO_SUBTOUR:
                    closed_gain = step["gain"] - costs.get_cost(step["end"], anchor)
                    if closed_gain > best_gain:
                        best_gain, closing_step = closed_gain, k
            if closing_step >= 0:
                self.apply_step(depth, closing_step, self.best_segments)
                segment_count = depth + 2
            choice = self.select_step(costs, depth, best_gain)
            while choice < 0:
                if depth == 0 or segment_count:
                    return best_gain, segment_count
                depth -= 1
                choice = self.select_step(costs, depth, best_gain)
            step = self.steps[depth, choice]
            end, gain, step["gain"] = to_signed(step["end"]), step["gain"], -inf
            self.levels[depth + 1]["subtour_start"] = self.apply_step(
                depth, choice, self.paths[depth + 1]
            )
            depth += 1

    def list_steps(
        self,
        costs: Costs,
        tour: Tour,
        origin: int,
        direction: int,
        depth: int,
        end: int,
        gain: float,
        min_gain: float,
    ) -> None:
        level, path, count = self.levels[depth], self.paths[depth], 0
        subtour_start = level["subtour_start"]
        for k in range(costs.candidates.shape[1]):
            partial_gain = gain - costs.candidate_costs[end, k]
            if partial_gain <= min_gain:
                break
            city = costs.candidates[end, k]
            offset, segment = tour.get_offset(origin, direction, city), -1
            for other in range(subtour_start, depth + 1):
                if (offset - path[other, 0]) * (offset - path[other, 1]) <= 0:
                    segment = other
            if segment < 0:
                continue
            forward = direction if path[segment, 0] <= path[segment, 1] else -direction
            after = tour.get_neighbour(city, forward)
            if after == end and not costs.directed:
                continue
            # The edges between segments were added by this search, and are never removed.
            if offset != path[segment, 1] and not costs.directed:
                step_gain = partial_gain + costs.get_cost(after, city)
                self.store_step(depth, count, step_gain, after, segment, offset, _AFTER)
                count += 1
            if offset != path[segment, 0]:
                before = tour.get_neighbour(city, -forward)
                step_gain = partial_gain + costs.get_cost(before, city)
                self.store_step(depth, count, step_gain, before, segment, offset, _BEFORE)
                count += 1
        level["step_count"], level["tries_left"] = count, self.breadth[depth]

    def store_step(
        self, depth: int, index: int, gain: float, end: int, segment: int, offset: int, side: int
    ) -> None:
        step = self.steps[depth, index]
        step["gain"], step["end"], step["segment"] = gain, end, segment
        step["offset"], step["side"] = offset, side

    def select_step(self, costs: Costs, depth: int, min_gain: float) -> int:
        """The index of the untried step of highest gain that another step can follow, or -1."""
        level, choice, max_gain = self.levels[depth], -1, -inf
        if level["tries_left"] > 0:
            level["tries_left"] -= 1
            for k in range(level["step_count"]):
                step = self.steps[depth, k]
                if (
                    step["gain"] > max_gain
                    and step["gain"] - costs.candidate_costs[step["end"], 0] > min_gain
                ):
                    choice, max_gain = k, step["gain"]
        return choice

    def apply_step(self, depth: int, choice: int, output: IntArray) -> int:
        """Write the path after a step to `output`, and return its `subtour_start`."""
        step, path = self.steps[depth, choice], self.paths[depth]
        subtour_start, count = self.levels[depth]["subtour_start"], depth + 1
        segment, offset, side = step["segment"], step["offset"], step["side"]
        first, last = path[segment, 0], path[segment, 1]
        cut = offset + (side if first <= last else -side)
        if subtour_start == _NO_SUBTOUR:
            row = _copy_segments(output, 0, path, 0, segment, 1)
            if side == _BEFORE:
                row = _write_segment(output, _write_segment(output, row, first, cut), offset, last)
                _copy_segments(output, row, path, segment + 1, count, 1)
                return segment + 1
            row = _write_segment(output, row, first, offset)
            row = _copy_segments(output, row, path, count - 1, segment, -1)
        else:
            row = _copy_segments(output, 0, path, 0, subtour_start, 1)
            row = _write_segment(output, row, offset, last if side == _BEFORE else first)
            if side == _BEFORE:
                row = _copy_segments(output, row, path, segment + 1, count, 1)
                row = _copy_segments(output, row, path, subtour_start, segment, 1)
            else:
                row = _copy_segments(output, row, path, segment - 1, subtour_start - 1, -1)
                row = _copy_segments(output, row, path, count - 1, segment, -1)
        _write_segment(output, row, first if side == _BEFORE else last, cut)
        return _NO_SUBTOUR


@register_jitable
def _write_segment(output: IntArray, row: int, first: int, last: int) -> int:
    output[np.uint64(row), 0], output[np.uint64(row), 1] = first, last
    return row + 1


@register_jitable
def _copy_segments(
    output: IntArray, row: int, path: IntArray, start: int, stop: int, stride: int
) -> int:
    """A `stride` of -1 also reverses each segment. Returns the next row of `output`."""
    while start != stop:
        row = _write_segment(
            output,
            row,
            path[np.uint64(start), int(stride < 0)],
            path[np.uint64(start), int(stride > 0)],
        )
        start += stride
    return row


def create_lin_kernighan(candidate_count: int) -> LinKernighan:
    return LinKernighan(
        breadth=np.array([*_BREADTH, 0]),
        levels=np.zeros(len(_BREADTH) + 1, _LEVEL),
        steps=np.zeros((len(_BREADTH) + 1, 2 * candidate_count), _STEP),
        paths=np.zeros((len(_BREADTH) + 1, len(_BREADTH) + 1, 2), np.int64),
        best_segments=np.zeros((len(_BREADTH) + 2, 2), np.int64),
    )
