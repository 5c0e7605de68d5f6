"""Partition crossover: merge into a tour each part of a donor tour that shortens it.

The edges in which two good tours differ form many connected components, and each tour is the
shorter in some of them.
"""

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import borrow_arrays, register_jitable
from lehr.core.types import IndexArray, IntArray
from lehr.numerics.linalg import sort_in_place
from lehr.problems.tsp.costs import Costs
from lehr.problems.tsp.tour import Tour
from lehr.problems.tsp.union_find import find_root

# A component that would split the tour into subtours is fused with the nearest such component.
_MAX_FUSIONS = 8
_NONE = -1


def _merge_tours(owned_costs: Costs, owned_tour: Tour, owned_donor: Tour) -> float:
    """Returns the decrease in the tour's cost."""
    costs = borrow_arrays(owned_costs)
    tour, donor = borrow_arrays(owned_tour), borrow_arrays(owned_donor)
    size, directed, gain = len(tour.order), costs.directed, 0.0
    parents, buffer = np.empty(size, np.uint32), np.empty(size, np.uint32)
    # The cities of each component, as a linked list.
    list_heads, next_cities = np.empty(size, np.int64), np.empty(size, np.int64)
    ends, segments = np.empty(size, np.int64), np.empty((size, 2), np.int64)
    pending = np.empty(size, np.int64)
    count = _find_components(tour, donor, directed, parents, pending)
    for _ in range(_MAX_FUSIONS + 1):
        for city in pending[:count]:
            list_heads[city] = _NONE
        for city in pending[:count]:
            root = find_root(parents, city)
            next_cities[city], list_heads[root] = list_heads[root], city
        for root in pending[:count]:
            if list_heads[root] != _NONE:
                anchor, cut_count = _find_cuts(
                    tour, donor, directed, list_heads[root], next_cities, ends
                )
                if _connect_segments(tour, donor, directed, anchor, ends[:cut_count], segments):
                    list_heads[root] = _NONE
                    delta = costs.compute_delta(tour, anchor, segments[:cut_count])
                    if delta < -costs.tolerance:
                        tour.apply_segments(anchor, 1, segments[:cut_count], buffer)
                        gain -= delta
        remaining_count = 0
        for city in pending[:count]:
            pending[remaining_count] = city
            remaining_count += list_heads[find_root(parents, city)] != _NONE
        count = remaining_count
        _fuse_components(tour, pending[:count], parents, list_heads, next_cities, ends)
    return gain


MERGE_TOURS = Kernel(_merge_tours)


@register_jitable
def _find_components(
    tour: Tour, donor: Tour, directed: bool, parents: IndexArray, cities: IntArray
) -> int:
    """List in tour order the `cities` whose neighbours differ, and unite them in `parents`."""
    for city in range(len(parents)):
        parents[city] = city
    count = 0
    for position in range(len(parents)):
        city = tour.get_city(position)
        before, after = tour.get_city(position - 1), tour.get_city(position + 1)
        if not (donor.has_edge(before, city, directed) and donor.has_edge(city, after, directed)):
            cities[count] = city
            count += 1
            if not donor.has_edge(city, after, directed):
                parents[find_root(parents, city)] = find_root(parents, after)
            if not tour.has_edge(city, donor.get_neighbour(city, 1), directed):
                parents[find_root(parents, city)] = find_root(parents, donor.get_neighbour(city, 1))
    return count


@register_jitable
def _find_cuts(
    tour: Tour, donor: Tour, directed: bool, city: int, next_cities: IntArray, ends: IntArray
) -> tuple[int, int]:
    """Cut a component's edges that `donor` lacks. Returns an anchor and the number of `ends`."""
    anchor, count = _NONE, 0
    while city != _NONE:
        if not donor.has_edge(city, tour.get_neighbour(city, 1), directed):
            anchor = tour.get_neighbour(city, 1) if anchor == _NONE else anchor
            ends[count] = tour.get_offset(tour.get_position(anchor), 1, city)
            count += 1
        city = next_cities[city]
    sort_in_place(ends[:count])
    return anchor, count


@register_jitable
def _connect_segments(
    tour: Tour, donor: Tour, directed: bool, anchor: int, ends: IntArray, segments: IntArray
) -> bool:
    """Order `segments` by the edges of `donor`. Returns whether they form a single tour."""
    origin, offset, previous = tour.get_position(anchor), 0, donor.get_neighbour(anchor, -1)
    for count in range(len(ends)):
        segment = np.searchsorted(ends, offset)
        if count and segment == 0:
            return False
        last = ends[segment] + (ends[segment - 1] + 1 if segment else 0) - offset
        segments[count, 0], segments[count, 1] = offset, last
        city = tour.get_city(origin + last)
        if last != offset:
            previous = tour.get_neighbour(city, -1 if last > offset else 1)
        direction = -1 if donor.get_neighbour(city, 1) == previous and not directed else 1
        offset, previous = tour.get_offset(origin, 1, donor.get_neighbour(city, direction)), city
    return True


@register_jitable
def _fuse_components(
    tour: Tour,
    cities: IntArray,
    parents: IndexArray,
    gaps: IntArray,
    nearest: IntArray,
    is_fused: IntArray,
) -> None:
    """Unite each component with the nearest by tour position. The last three arrays are scratch."""
    for city in cities:
        gaps[city], nearest[city], is_fused[city] = len(tour.order), city, 0
    for k in range(len(cities)):
        first, second = find_root(parents, cities[k - 1]), find_root(parents, cities[k])
        gap = abs(tour.get_position(cities[k]) - tour.get_position(cities[k - 1]))
        for root, other in ((first, second), (second, first)):
            if first != second and gap < gaps[root]:
                gaps[root], nearest[root] = gap, other
    for root in cities:
        other = nearest[root]
        if other != root and not is_fused[root] and not is_fused[other]:
            parents[root], is_fused[root], is_fused[other] = other, 1, 1
