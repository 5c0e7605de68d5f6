"""The array representation of a closed tour.

A move describes the new tour as a sequence of segments of the old one. A segment is a first and a
last offset from an anchor city, in a direction of 1 or -1. It is reversed if `last < first`.
"""

from typing import Any, NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import Array, IndexArray, IntArray

# Cities are stored unsigned, which avoids Numba's negative-index check, but arithmetic is signed.
to_signed: Any = np.int64


@register_jitable
class Tour(NamedTuple):
    order: IndexArray
    positions: IndexArray  # of each city in `order`
    unexamined: IntArray  # one element: the count of cities that local search has not started from

    def get_position(self, city: int) -> int:
        return to_signed(self.positions[city])

    def get_city(self, position: int) -> int:
        """`position` may be out of range by up to the tour's size."""
        size = len(self.order)
        return to_signed(self.order[position - size if position >= size else position])

    def get_neighbour(self, city: int, direction: int) -> int:
        return self.get_city(self.get_position(city) + direction)

    def get_offset(self, origin: int, direction: int, city: int) -> int:
        """The number of steps in `direction` from the position `origin` to `city`."""
        offset = (self.get_position(city) - origin) * direction
        return offset + len(self.order) if offset < 0 else offset

    def has_edge(self, tail: int, head: int, directed: bool) -> bool:
        return self.get_neighbour(tail, 1) == head or (
            not directed and self.get_neighbour(tail, -1) == head
        )

    def apply_segments(
        self, anchor: int, direction: int, segments: IntArray, buffer: IndexArray
    ) -> int:
        """Rewrite all but the longest of `segments`. Returns the direction that they now have."""
        origin, size, longest = self.get_position(anchor), len(self.order), 0
        for k in range(len(segments)):
            if abs(segments[k, 1] - segments[k, 0]) > abs(
                segments[longest, 1] - segments[longest, 0]
            ):
                longest = k
        new_direction = direction if segments[longest, 0] <= segments[longest, 1] else -direction
        # Positions are written in ascending order, which may traverse the segments backwards.
        entry_column, exit_column = (0, 1) if new_direction > 0 else (1, 0)
        count = 0
        for step in range(1, len(segments)):
            k = (longest + new_direction * step) % len(segments)
            first = segments[k, entry_column] * direction
            last = segments[k, exit_column] * direction
            start, length = (origin + min(first, last)) % size, abs(last - first) + 1
            _read_cities(self.order, start, buffer[count:], length, first > last)
            count += length
        start = (origin + segments[longest, exit_column] * direction + 1) % size
        unwrapped_count = min(count, size - start)
        self.write_cities(start, buffer[:unwrapped_count])
        self.write_cities(0, buffer[unwrapped_count:count])
        return new_direction

    def reverse_order(self, buffer: IndexArray) -> None:
        _read_cities(self.order, 0, buffer, len(self.order), True)
        self.write_cities(0, buffer)

    def write_cities(self, start: int, cities: IndexArray) -> None:
        order, positions = self.order[start:], self.positions
        for k in range(len(cities)):
            order[k] = cities[k]
        for k in range(len(cities)):
            positions[cities[k]] = start + k


@register_jitable
def _read_cities(
    order: IndexArray, start: int, output: IndexArray, length: int, is_reversed: bool
) -> None:
    copied_count = 0
    while copied_count < length:
        source = order[start : start + length - copied_count]
        count = len(source)
        if is_reversed:
            target = output[length - copied_count - count :]
            for k in range(count):
                target[k] = source[np.uint64(count - 1 - k)]
        else:
            target = output[copied_count:]
            for k in range(count):
                target[k] = source[k]
        copied_count, start = copied_count + count, 0


def create_tour(order: Array, unexamined_count: int) -> Tour:
    positions = np.empty(len(order), np.uint32)
    positions[order] = np.arange(len(order))
    return Tour(order.astype(np.uint32), positions, np.array([unexamined_count]))


@register_jitable
def are_tours_equal(first: Tour, second: Tour, directed: bool) -> bool:
    """Equality up to rotation and, unless `directed`, reversal."""
    for city in range(len(first.order)):
        if not second.has_edge(city, first.get_neighbour(city, 1), directed):
            return False
    return True
